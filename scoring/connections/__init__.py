"""The user's other databases: reaching them, reading a query, and replacing a table's rows."""
