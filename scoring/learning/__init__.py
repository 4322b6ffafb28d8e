"""What the churn and purchase models share. Nothing here knows of the database."""
