"""Loading: files and databases are read as text, understood, and appended to the raw tables."""
