"""Where a method fails: by label, by row and by feature."""
