from mlbench.data.storage import features_path as path_of  # noqa: F401  # forward
from mlbench.data.storage import (
    save_features,  # noqa: F401  # forward
    stored_features,  # noqa: F401  # forward
)
