"""Work on whole ONNX graphs."""
