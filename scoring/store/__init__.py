"""The warehouse, its lock and its published copy."""
