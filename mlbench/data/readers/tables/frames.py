from mlbench.data.readers.tables.datasets import read_frames  # noqa: F401  # forward
from mlbench.data.readers.tables.table import in_order_of, is_sparse_dtype  # noqa: F401  # forward
