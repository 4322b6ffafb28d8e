"""The catalog of sources: how each kind of data is read, cut at a day, and corrected by a later load."""
