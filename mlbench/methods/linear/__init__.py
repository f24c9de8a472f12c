"""Methods whose scores are XW + b, on the features or on a kernel's."""
