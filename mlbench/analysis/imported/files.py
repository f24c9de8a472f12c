"""Reading a score file of any kind into a tidy table."""

from pathlib import Path

from mlbench._utils.files.sources import Source
from mlbench.analysis.imported.grid import delimited_grid, delimited_rows
from mlbench.analysis.imported.json_grid import is_json, json_grid, parse_json
from mlbench.analysis.imported.layout import from_grid
from mlbench.analysis.imported.own_output import (
    from_our_csv,
    from_our_json,
    rows_with_failures_in_cells,
)
from mlbench.analysis.imported.tidy import ScoreTable, TableOptions
from mlbench.runs.records.store import is_model


def from_file(path: Path, options: TableOptions) -> ScoreTable | None:
    """Read a score table, or return None for a file or folder of run records."""
    if not path.is_file() or is_model(path):
        return None
    source = Source.of_file(path)
    if is_json(source):
        stored = parse_json(source)
        first = stored[0] if isinstance(stored, list) and stored else stored
        if isinstance(first, dict) and "format_version" in first:
            return None
        table = from_our_json(str(path), stored)
        return table or from_grid(json_grid(str(path), stored, options.transpose), options)
    rows = rows_with_failures_in_cells(delimited_rows(source))
    table = from_our_csv(source.label, rows) or from_grid(delimited_grid(source, rows), options)
    table.notes[:0] = source.notes
    return table
