"""Tables, for a terminal, a file or a notebook."""
