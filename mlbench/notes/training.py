"""Notes on training and on a trained model."""
