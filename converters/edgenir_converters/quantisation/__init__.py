"""Networks at lower precisions, and the gate that chooses among them."""
