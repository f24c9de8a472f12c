from mlbench.data.readers.tables.columns import clean_name  # noqa: F401  # forward
