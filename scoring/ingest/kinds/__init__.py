"""What each kind of data makes of a sheet."""
