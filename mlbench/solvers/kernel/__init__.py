"""The RBF kernel, and ridge regression in the dual."""
