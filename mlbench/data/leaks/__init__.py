"""Finding the columns that would give a table's labels away, by their content."""
