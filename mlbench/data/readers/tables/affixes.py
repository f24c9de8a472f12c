from mlbench.data.readers.tables.columns import shared_ends, without_shared_ends  # noqa: F401  # forward
