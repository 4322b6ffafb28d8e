"""Feature SQL written from the tables that a workspace has."""
