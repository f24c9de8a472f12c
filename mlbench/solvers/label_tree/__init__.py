"""Label trees: clustering the labels, training the nodes, and scoring rows."""
