"""Notes on the papers' tables and figures."""
