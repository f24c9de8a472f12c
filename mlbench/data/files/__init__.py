"""Files as bytes, text and arrays, whether they lie on disk or in an archive."""
