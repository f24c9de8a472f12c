from mlbench.runs.locations import data_changes, find_entry, remember_locations, with_source  # noqa: F401  # forward
