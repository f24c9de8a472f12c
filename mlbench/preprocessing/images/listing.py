from mlbench.preprocessing.images.pictures import read_listing  # noqa: F401  # forward
