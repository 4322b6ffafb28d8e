"""Who is scored on a day and what counts as leaving, for each sort of data that a business may have."""
