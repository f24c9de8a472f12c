"""The datasets that have names, and fetching them."""
