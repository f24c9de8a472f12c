from mlbench.data.readers.formats.named_arrays import read_npz  # noqa: F401  # forward
