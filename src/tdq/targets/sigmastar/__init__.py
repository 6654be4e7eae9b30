"""SigmaStar boards."""
