from mlbench.data.splits import stratified_folds  # noqa: F401  # forward
