"""The `.enir` model file: what it holds, and how it is stored."""
