"""From files and DataFrames to datasets, new rows and predictions."""
