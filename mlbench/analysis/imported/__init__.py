"""Others' tables of scores. A file and a DataFrame take one path:

1. `files` finds a file's header and rows, which become a `table.RawTable`, as a DataFrame does.
2. `layout` decides which part each column plays, from its `headings` and any `roles` of the user's.
3. `reading` melts the table into a row for each score, reads the numbers and averages the repeats.
"""
