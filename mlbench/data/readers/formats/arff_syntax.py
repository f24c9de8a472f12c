from mlbench.data.readers.formats.arff import unescape  # noqa: F401  # forward
