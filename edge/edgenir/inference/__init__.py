"""From a scan to a checked result."""
