"""The functions that join a source of tensors to a dump."""
