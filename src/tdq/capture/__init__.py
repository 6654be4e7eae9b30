"""Sources of named tensors. They know nothing of files or quantization."""
