"""Finds the first wrong tensor of a board or another dump, and says why it is wrong."""
