"""Tensors from PyTorch models. Importing any of these modules imports torch."""
