"""A station's link to its fleet: records go to the hub, and signed models come back."""
