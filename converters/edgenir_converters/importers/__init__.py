"""Models trained elsewhere, as operators."""
