"""What every other package uses: errors, days, progress, and text that is safe to print or to put in SQL."""
