"""Weights from files, mapped so that a checkpoint of any size streams."""

from tdq.capture.checkpoints.files import read_checkpoint, read_weights

__all__ = ["read_checkpoint", "read_weights"]
