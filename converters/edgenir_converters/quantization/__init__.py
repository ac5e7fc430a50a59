"""Networks at lower precisions, and the gate that chooses among them."""

PRECISIONS = ("float32", "int8", "int8-mixed", "int16-activations", "int8-weights", "float16")
DRIFT_TOLERANCE = 0.2  # of the float RMSE, which adds 2 % in quadrature
