"""Horizon (D-Robotics) boards, and their tool hrt_model_exec."""
