"""From typed columns to a matrix, learnt from training rows alone."""
