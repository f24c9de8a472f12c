"""From photographs and their tags to a dataset of a network's features."""
