"""Calibration, fixed-point models, and running them in integers."""
