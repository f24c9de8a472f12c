"""Run records, and the files that are stored with them."""
