"""Loading a file or a query into a source, whole or not at all, and withdrawing a load."""
