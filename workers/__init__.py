"""Jobs that run outside the serving process."""
