"""A dump as C, as memory files, or as an archive of arrays."""
