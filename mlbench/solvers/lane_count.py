"""The number of labels that share a vector, which is known here without importing Numba."""

# A feature's weights for so many labels fill two cache lines. Stored label trees depend on it.
LANES = 32
