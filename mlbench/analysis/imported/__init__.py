"""Score tables made elsewhere: CSV, TSV or JSON, long or wide."""
