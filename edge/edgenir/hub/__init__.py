"""The hub: it gathers the stations' records, shows how each is doing, and sends them models."""
