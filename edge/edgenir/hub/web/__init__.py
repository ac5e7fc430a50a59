"""The hub's page, and the JSON API behind it."""
