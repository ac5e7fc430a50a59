"""Every feature at many sizes, to find what is slow."""
