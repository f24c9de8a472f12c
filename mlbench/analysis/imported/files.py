"""Finding the table in a score file, between any title and footnotes."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, cast

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_within
from mlbench.analysis.imported.headings import deviation_owner, role_of, words
from mlbench.analysis.imported.json_tables import is_json, json_frame
from mlbench.analysis.imported.own_output import from_our_csv, from_our_json
from mlbench.analysis.imported.table import RawTable, as_label, columns_of, fill_merged
from mlbench.analysis.imported.values import is_missing, is_score
from mlbench.data.readers.recognition import read_cells
from mlbench.data.readers.tables.columns import clean_name
from mlbench.data.readers.tables.csv_layout import usual_width, wrong_width
from mlbench.data.readers.tables.json_rows import read_json
from mlbench.notes.note import Note
from mlbench.notes.scores import table_text_skipped
from mlbench.runs.records.store import is_model

_MAX_BYTES = 50_000_000
# A cell of a blank row, of Markdown's rule under a header, or of its fence around code.
_FILLER = re.compile(r"[-: ]*|```\w*")


class _Row(NamedTuple):
    line: int
    cells: list[str]


def from_file(path: Path, transpose: bool) -> RawTable | None:
    """Read a score table, or return None for a file or folder of run records."""
    if not path.is_file() or is_model(path):
        return None
    source = Source.of_file(path)
    require_within(source.label, "its size", source.packed_size, _MAX_BYTES)
    notes: list[Note] = []
    if is_json(source):
        stored = read_json(source)
        first = stored[0] if isinstance(stored, list) and stored else stored
        if isinstance(first, dict) and "format_version" in first:
            return None
        if own := from_our_json(source.label, stored):
            return own
        frame, title = json_frame(source.label, stored, transpose, notes), ""
    else:
        rows = _read_rows(source)
        if own := from_our_csv(source.label, _under_first_row(rows)):
            return own
        frame, title = _find_table(source, rows, notes)

    frame = _without_fillers(frame)
    if len(frame) == 0:
        raise InputError(f"{source}: it has no rows under its header. Is it complete?")
    return RawTable(
        source.label,
        columns_of(frame),
        places=list(frame.index),
        is_file=True,
        has_margins=True,
        title=title,
        notes=[*cast(list[Note], source.notes), *notes],
    )


def _read_rows(source: Source) -> list[_Row]:
    rows = []
    for line, *cells in read_cells(source).itertuples():
        rows.append(_Row(line, [_plain(cell) for cell in cells if cell is not None]))
    return rows


def _plain(cell: str) -> str:
    """Drop quotes, bold marks, and the apostrophe that keeps a spreadsheet from running a name."""
    text = clean_name(cell)
    if len(text) > 4 and text.startswith("**") and text.endswith("**"):
        text = text[2:-2]
    if text.startswith("'") and text[1:].lstrip().startswith(("=", "+", "@", "-")):
        text = text[1:]
    return text


def _as_frame(header: Sequence[str], rows: Sequence[_Row]) -> pd.DataFrame:
    places = [f"line {row.line}" for row in rows]
    return pd.DataFrame([row.cells for row in rows], places, list(header), dtype=object)


def _under_first_row(rows: Sequence[_Row]) -> pd.DataFrame:
    """Take the first row for the header, if all are as wide, as in the output of a program."""
    is_rectangle = len({len(row.cells) for row in rows}) == 1
    return _as_frame(rows[0].cells, rows[1:]) if is_rectangle else pd.DataFrame()


def _without_fillers(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop blank rows, and the repeats of the header that joined files have."""
    header = [as_label(name) for name in frame.columns]
    is_wanted = []
    for cells in frame.to_numpy(dtype=object):
        labels = [as_label(cell) for cell in cells]
        is_wanted.append(labels != header and not _is_filler(labels))
    return frame.loc[is_wanted]


def _is_filler(cells: Sequence[str]) -> bool:
    return all(map(_FILLER.fullmatch, cells))


def _find_table(source: Source, rows: list[_Row], notes: list[Note]) -> tuple[pd.DataFrame, str]:
    """Return the table and its title. The header is the last row of names above the scores."""
    rows = [row for row in rows if not _is_filler(row.cells)]
    data_rows = _positions_of_data(rows)
    if not data_rows:
        raise InputError(f"{source}: it has no rows of scores. Is it complete?")
    width, _ = usual_width([rows[position].cells for position in data_rows])
    first_data = next(position for position in data_rows if len(rows[position].cells) >= width)
    named = [position for position in range(first_data) if _names_columns(rows[position], width)]
    # A header of numbers, such as folds or levels of noise, looks like data.
    named = named or [first_data]
    header_start, header = _header(rows, named, width)

    body = rows[named[-1] + 1 :]
    footnotes = []
    while body and _is_footnote(body[-1].cells, width):
        footnotes.append(body.pop())
    if header_start:
        notes.append(table_text_skipped(source.file_name, "above", rows[0].line))
    if footnotes:
        notes.append(table_text_skipped(source.file_name, "below", footnotes[-1].line))

    header = _of_width(source, _Row(rows[named[-1]].line, header), width).cells
    body = [_of_width(source, row, width) for row in body]
    title = " ".join(cell for row in rows[:header_start] for cell in row.cells).strip()
    return _as_frame(header, body), title


def _of_width(source: Source, row: _Row, width: int) -> _Row:
    """Drop any empty cells past the width, and refuse any other width."""
    if len(row.cells) < width or any(row.cells[width:]):
        raise wrong_width(source, row.line, len(row.cells), width)
    return _Row(row.line, row.cells[:width])


def _positions_of_data(rows: Sequence[_Row]) -> list[int]:
    """Find the rows that have scores, and those that are filled in under a long table's header."""
    positions = []
    long_header, key_positions = None, []
    for position, (_, cells) in enumerate(rows):
        if long_header and len(cells) == len(long_header):
            has_names = all(cells[key] for key in key_positions)
        else:
            has_names = False
        if has_names or _has_scores(cells):
            positions.append(position)
        elif not positions and not long_header:
            roles = [role_of(cell) for cell in cells]
            if "dataset" in roles and "method" in roles:
                long_header, key_positions = cells, [roles.index("dataset"), roles.index("method")]
    return positions


def _has_scores(cells: Sequence[str]) -> bool:
    return any(map(is_score, cells[1:])) and not any(map(role_of, cells[:2]))


def _names_columns(row: _Row, width: int) -> bool:
    """Tell whether a row could be a header. R writes no corner, so its header is a cell short."""
    if len(row.cells) < width - 1:
        return False
    names = row.cells[1:] if len(row.cells) >= width else row.cells
    return bool(role_of(row.cells[0])) or not all(map(is_missing, names))


def _header(rows: Sequence[_Row], named: Sequence[int], width: int) -> tuple[int, list[str]]:
    """Return where the header starts, and its names. A row of `mean` and `std` joins the one above.

    `named` has the positions of the rows that could be a header.
    """
    last = named[-1]
    for position in named[-2:]:
        if position - 1 in named and _is_mean_and_deviation(rows[position].cells[1:]):
            spanning = fill_merged(rows[position - 1].cells)
            below = [row.cells for row in rows[position : last + 1]]
            stacks = zip(spanning, *below, strict=False)
            return position - 1, [" ".join(filter(None, stack)) for stack in stacks]
    cells = rows[last].cells
    lacks_corner = len(cells) < width and not role_of(cells[0])
    return last, ["", *cells] if lacks_corner else cells


def _is_mean_and_deviation(cells: Sequence[str]) -> bool:
    names = set(map(words, cells)) - {""}
    return "mean" in names and all(deviation_owner(name) == "" for name in names - {"mean"})


def _is_footnote(cells: Sequence[str], width: int) -> bool:
    is_sentence = len(cells[0].split()) > 2 or cells[0].startswith(("*", "†"))
    stands_alone = len(cells) != width or not any(cells[1:])
    return is_sentence and stands_alone and not _has_scores(cells)
