from mlbench.data.storage import data_folder  # noqa: F401  # forward
