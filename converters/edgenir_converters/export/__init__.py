"""A whole model as one plain ONNX or TFLite graph."""
