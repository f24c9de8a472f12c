from mlbench.data.readers.tables.attributes import (  # noqa: F401  # forward
    Attribute,
    AttributeTable,
    sparse_column,
    typed_features,
    with_columns,
)
from mlbench.data.readers.tables.values import MISSING  # noqa: F401  # forward
