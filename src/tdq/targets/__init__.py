"""Boards: their layouts, schemes and file names."""
