"""Tensors from ONNX models, run by ONNX Runtime."""
