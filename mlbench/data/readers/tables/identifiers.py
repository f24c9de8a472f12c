from mlbench.data.readers.tables.roles import choose_ids  # noqa: F401  # forward
