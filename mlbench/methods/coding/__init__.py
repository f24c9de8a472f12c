"""Methods that learn codes, of the labels or of the features."""
