"""The published copy of the results, and the sessions that keep it up to date."""
