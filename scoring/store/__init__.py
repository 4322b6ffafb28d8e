"""The warehouse: its connection, lock, schema and migrations, and the records of loads and runs."""
