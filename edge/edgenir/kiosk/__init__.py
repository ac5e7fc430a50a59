"""The touch screen: a local page, the JSON API behind it, and what a counter needs besides."""
