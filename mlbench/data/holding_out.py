from mlbench.data.loading import with_third_held_out  # noqa: F401  # forward
