"""Box layouts and overlaps, on bare arrays."""
