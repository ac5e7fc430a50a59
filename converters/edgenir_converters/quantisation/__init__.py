"""Networks at lower precisions, and the gate that chooses among them."""

PRECISIONS = ("float32", "int8", "int8-mixed", "int16-activations", "int8-weights", "float16")
