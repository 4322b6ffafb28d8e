"""Reading files and databases as text cells, and those cells as ids, numbers and dates."""
