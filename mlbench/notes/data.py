"""Notes on a dataset: its files, its split and the columns that would leak."""
