"""Dumps on disk: one manifest format, one writer and one reader."""
