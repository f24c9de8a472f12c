"""Finding the table in a score file: between any title and footnotes, in JSON, or in our output."""

import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean, stdev
from typing import Any

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_within
from mlbench._utils.wording import FAILED
from mlbench.analysis.imported.headings import (
    deviation_owner,
    leaning_to_methods,
    names_our_metric,
    role_of,
    words,
)
from mlbench.analysis.imported.markdown import MarkdownTable, Row, is_markdown, markdown_tables
from mlbench.analysis.imported.table import (
    Column,
    RawTable,
    as_label,
    columns_of,
    fill_merged,
    is_missing,
    is_score,
    with_failures_in_cells,
)
from mlbench.analysis.imported.two_headers import heads_groups, with_metrics_down
from mlbench.analysis.options import ScoreOptions
from mlbench.analysis.scores import AVERAGE_RANK, Cell
from mlbench.data.files.sources import Source, plain_name
from mlbench.data.readers.recognition import FORMATS, read_cells
from mlbench.data.readers.tables.columns import clean_name
from mlbench.data.readers.tables.csv_layout import usual_width, wrong_width
from mlbench.data.readers.tables.json_rows import read_json
from mlbench.data.readers.tables.sheets import Sheet, choose_sheets
from mlbench.notes.note import Note
from mlbench.notes.scores import table_keys_assumed, table_text_skipped
from mlbench.runs.records.store import is_model

_MAX_BYTES = 50_000_000
# A cell of a blank row, of a rule under a header, or of Markdown's fence around code.
_FILLER = re.compile(r"[-: ]*|```\w*")

_JSON_START = re.compile(r'\s*(\[\s*[\[{\]]|\{\s*["}])')
# The squares of larger numbers overflow.
_LARGEST_SCORE = 1e100

_OUR_DIRECTION = re.compile(r" \((?:higher|lower) is better\)$")
_ARROWS = {True: " ↑", False: " ↓"}


def from_file(path: Path, options: ScoreOptions) -> list[RawTable]:
    """Read a score table, or one for each sheet. A file or folder of run records has none."""
    if not path.is_file() or is_model(path):
        return []
    source = Source.of_file(path)
    require_within(source.label, "its size", source.packed_size, _MAX_BYTES)
    if is_workbook(path):
        return _of_workbook(source, options.sheet)
    if not is_json(source):
        if is_markdown(source) and (tables := markdown_tables(source)):
            return _of_markdown(source, tables)
        return [_of_cells(source, read_cells(source))]

    stored = read_json(source)
    first = stored[0] if isinstance(stored, list) and stored else stored
    if isinstance(first, dict) and "format_version" in first:
        return []
    if own := from_our_json(source.label, stored):
        return [own]
    frame = json_frame(source.label, stored, options.transpose, source.notes)
    return [_raw_table(source, frame, "")]


def is_workbook(path: Path) -> bool:
    """Tell whether a path is that of a workbook."""
    return path.is_file() and FORMATS["workbook"].recognises(Source.of_file(path))


def _raw_table(source: Source, frame: pd.DataFrame, title: str) -> RawTable:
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
        notes=list(source.notes),
    )


def _of_workbook(source: Source, asked: Sequence[str]) -> list[RawTable]:
    """Read each sheet as if it were a file of its own, since each may hold another metric."""
    sheets = choose_sheets(source, asked, _holds_scores)
    tables = []
    for sheet in sheets:
        table = _of_cells(sheet.source, sheet.as_text())
        # Options name a table by its file.
        table.source = source.label
        if len(sheets) > 1:
            table.places = [f"sheet '{sheet.name}', {place}" for place in table.places]
            table.sheet = sheet.name
        tables.append(table)
    return tables


def _of_markdown(source: Source, tables: Sequence[MarkdownTable]) -> list[RawTable]:
    """Read each table under its own title, and pass over the sentences that follow it."""
    for table in tables:
        table.rows = [Row(line, list(map(_plain, cells))) for line, cells in table.rows]
    if ours := _from_our_markdown(source, tables):
        return [ours]
    found = []
    for table in tables:
        source.notes.clear()
        frame, title = _find_table(source, [*table.above, *table.rows])
        if table.below:
            source.notes.append(table_text_skipped(source.file_name, "below", table.below[0].line))
        found.append(_raw_table(source, frame, title))
    return found


def _holds_scores(sheet: Sheet) -> bool:
    return any(_has_scores([str(cell) for cell in row]) for row in sheet.table)


# Rows of text


def _of_cells(source: Source, cells: pd.DataFrame) -> RawTable:
    rows = []
    for line, *own in cells.itertuples():
        rows.append(Row(line, [_plain(cell) for cell in own if cell is not None]))
    ours = from_our_csv(source.label, _under_first_row(source, rows))
    return ours or _raw_table(source, *_find_table(source, rows))


def _plain(cell: str) -> str:
    """Drop quotes, bold marks, and the apostrophe that keeps a spreadsheet from running a name."""
    text = clean_name(cell)
    if len(text) > 4 and text.startswith("**") and text.endswith("**"):
        text = text[2:-2]
    if text.startswith("'") and text[1:].lstrip().startswith(("=", "+", "@", "-")):
        text = text[1:]
    return text


def _as_frame(source: Source, header: Sequence[str], rows: Sequence[Row]) -> pd.DataFrame:
    places = [source.line(row.line) for row in rows]
    return pd.DataFrame([row.cells for row in rows], places, list(header), dtype=object)


def _under_first_row(source: Source, rows: Sequence[Row]) -> pd.DataFrame:
    """Take the first row for the header, if all are as wide, as in the output of a program."""
    is_rectangle = len({len(row.cells) for row in rows}) == 1
    return _as_frame(source, rows[0].cells, rows[1:]) if is_rectangle else pd.DataFrame()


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


def _find_table(source: Source, rows: list[Row]) -> tuple[pd.DataFrame, str]:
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
    # Under a header of several rows, pandas puts the index's name on a row of its own.
    if len(named) > 2 and not any(rows[named[-1]].cells[1:]) and _has_two_headers(rows, named[-2]):
        named.pop()
    header_start, header = _header(rows, named, width)

    body = rows[named[-1] + 1 :]
    footnotes = []
    while body and _is_footnote(body[-1].cells, width):
        footnotes.append(body.pop())
    header = _of_width(source, Row(rows[named[-1]].line, header), width).cells
    body = [_of_width(source, row, width) for row in body]
    frame = _as_frame(source, header, body)
    if header_start and heads_groups(rows[header_start - 1].cells, header):
        header_start -= 1
        upper = rows[header_start]
        frame = with_metrics_down(f"{source}, {source.line(upper.line)}", upper.cells, frame)

    if header_start:
        source.notes.append(table_text_skipped(source.file_name, "above", rows[0].line))
    if footnotes:
        source.notes.append(table_text_skipped(source.file_name, "below", footnotes[-1].line))
    title = " ".join(cell for row in rows[:header_start] for cell in row.cells).strip()
    return frame, title


def _has_two_headers(rows: Sequence[Row], lower: int) -> bool:
    names = rows[lower].cells
    return not _is_mean_and_deviation(names[1:]) and heads_groups(rows[lower - 1].cells, names)


def _of_width(source: Source, row: Row, width: int) -> Row:
    """Drop any empty cells past the width, and refuse any other width."""
    if len(row.cells) < width or any(row.cells[width:]):
        raise wrong_width(source, row.line, len(row.cells), width)
    return Row(row.line, row.cells[:width])


def _positions_of_data(rows: Sequence[Row]) -> list[int]:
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


def _names_columns(row: Row, width: int) -> bool:
    """Tell whether a row could be a header. R writes no corner, so its header is a cell short."""
    if len(row.cells) < width - 1:
        return False
    names = row.cells[1:] if len(row.cells) >= width else row.cells
    return bool(role_of(row.cells[0])) or not all(map(is_missing, names))


def _header(rows: Sequence[Row], named: Sequence[int], width: int) -> tuple[int, list[str]]:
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


# JSON. Each of its shapes becomes a DataFrame, whose index gives the places.


def is_json(source: Source) -> bool:
    """Tell whether a file is JSON, from its name or its start."""
    is_named_so = plain_name(source.name).lower().endswith((".json", ".jsonl"))
    return is_named_so or _JSON_START.match(source.head_text) is not None


def json_frame(source: str, stored: Any, transpose: bool, notes: list[Note]) -> pd.DataFrame:
    """Read a list of rows, one of pandas's layouts, or nested objects."""
    if isinstance(stored, dict) and {"columns", "data"} <= stored.keys():
        return _of_split_layout(source, stored)
    if isinstance(stored, dict) and {"schema", "data"} <= stored.keys():
        stored = stored["data"]
    if _is_list_of(stored, dict):
        records = [_with_metrics_inlined(record) for record in stored]
        header = _keys_in(records)
        return _numbered(header, ([record.get(key) for key in header] for record in records))
    if _is_list_of(stored, list) and len(set(map(len, stored))) == 1:
        return _numbered(stored[0], stored[1:])

    children = list(stored.values()) if isinstance(stored, dict) else []
    if _is_list_of(children, list) and len(set(map(len, children))) == 1:
        return _numbered(list(stored), zip(*children, strict=True))
    if _is_list_of(children, dict):
        leaves = (leaf for child in children for leaf in child.values())
        if any(isinstance(_as_cell(leaf), dict) for leaf in leaves):
            return _of_three_levels(source, stored, transpose, notes)
        return _of_two_levels(stored)
    raise InputError(
        f"{source}: it is neither a run record nor a score table. Give a list of "
        '{"dataset", "method", "metric", "value"} objects, or {DATASET: {METHOD: score}}.'
    )


def _numbered(header: Sequence[Any], rows: Iterable[Sequence[Any]]) -> pd.DataFrame:
    cells = [[_as_cell(value) for value in row] for row in rows]
    places = [f"row {number}" for number in range(1, len(cells) + 1)]
    names = ["" if name is None else str(name) for name in header]
    return pd.DataFrame(cells, places, names, dtype=object)


def _of_split_layout(source: str, stored: dict[str, Any]) -> pd.DataFrame:
    try:
        frame = pd.DataFrame(stored["data"], stored.get("index"), stored["columns"], dtype=object)
    except (ValueError, TypeError):
        raise InputError(f"{source}: its columns and data do not make a table.") from None
    return _numbered(["", *frame.columns], frame.itertuples())


def _of_two_levels(stored: dict[str, dict[str, Any]]) -> pd.DataFrame:
    inner_keys = _keys_in(stored.values())
    if all(map(str.isdecimal, inner_keys)):  # pandas's default layout, of a frame with no index
        rows = ([column.get(key) for column in stored.values()] for key in inner_keys)
        return _numbered(list(stored), rows)
    rows = ([name, *map(row.get, inner_keys)] for name, row in stored.items())
    return _numbered(["", *inner_keys], rows).set_axis([f"under '{name}'" for name in stored])


def _of_three_levels(
    source: str, stored: dict[str, Any], transpose: bool, notes: list[Note]
) -> pd.DataFrame:
    """Tell the levels of datasets, methods and metrics apart by the names that mlbench knows."""
    rows = list(_leaves(source, stored))
    levels = [{row[depth] for row in rows} for depth in range(3)]
    metric_depth = 2
    for depth in (2, 0, 1):
        if any(map(names_our_metric, levels[depth])):
            metric_depth = depth
            break
    outer, inner = (names for depth, names in enumerate(levels) if depth != metric_depth)
    keys = ["dataset", "method"]
    if transpose or leaning_to_methods(outer) > leaning_to_methods(inner):
        keys.reverse()
    keys.insert(metric_depth, "metric")
    notes.append(table_keys_assumed(Path(source).name, keys))
    return _numbered([*keys, "value"], rows)


def _leaves(source: str, node: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[Any, ...]]:
    """Yield each score after its three keys."""
    if len(path) == 3:
        yield *path, node
    elif isinstance(node, dict):
        for key, child in node.items():
            yield from _leaves(source, child, (*path, key))
    else:
        raise InputError(f"{source}: under '{' / '.join(path)}', it is not nested as elsewhere.")


def _as_cell(value: Any) -> Any:
    """Spell `{mean, std}`, or a list of the folds' scores, as a cell would."""
    if isinstance(value, dict) and "mean" in value:
        return value["mean"] if value.get("std") is None else f"{value['mean']} ± {value['std']}"
    if _is_list_of(value, int | float) and all(abs(score) < _LARGEST_SCORE for score in value):
        return f"{fmean(value)} ± {stdev(value)}" if len(value) > 1 else value[0]
    return value


def _with_metrics_inlined(record: dict[str, Any]) -> dict[str, Any]:
    if not isinstance(record.get("metrics"), dict):
        return record
    others = {key: value for key, value in record.items() if key != "metrics"}
    return others | record["metrics"]


def _keys_in(objects: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for stored in objects for key in stored))


def _is_list_of(value: Any, kind: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(item, kind) for item in value)


# The Markdown, CSV and JSON that `compare` prints. Nothing in them is guessed at.


def _from_our_markdown(source: Source, tables: Sequence[MarkdownTable]) -> RawTable | None:
    """Read the scores that `compare` printed, but not its other tables, or else return None."""
    scores: dict[tuple[str, str, str], tuple[Any, ...]] = {}
    for table in tables:
        title, is_ours = _OUR_DIRECTION.subn("", table.heading)
        if not is_ours:
            continue
        direction = table.heading.removeprefix(title)
        header, *body = table.rows
        body = [_of_width(source, row, len(header.cells)) for row in body]
        for line, dataset, method, metric, score in _our_scores(title, header.cells, body):
            # A metric may have both a table of scores and one of intervals.
            row = source.line(line), dataset, method, metric + direction, score, None
            scores.setdefault((dataset, method, metric), row)
    return _long_table(source.label, list(scores.values())) if scores else None


def _our_scores(
    title: str, header: Sequence[str], body: Sequence[Row]
) -> Iterator[tuple[int, str, str, str, str]]:
    """Yield each score of one of our tables, after its line, dataset, method and metric."""
    if header[0] == "dataset" and body and body[-1].cells[0] == AVERAGE_RANK:
        for line, (dataset, *cells) in body[:-1]:
            for method, score in zip(header[1:], cells, strict=True):
                yield line, dataset, method, title, score
    elif header[0] == "method" and header[-1] == AVERAGE_RANK:
        for line, (method, *cells) in body:
            for dataset, score in zip(header[1:-1], cells[:-1], strict=True):
                yield line, dataset, method, title, score
    elif header[:2] == ["method", "score"] and " on " in title:
        metric, _, dataset = title.partition(" on ")
        for line, cells in body:
            has_failed = dict(zip(header, cells, strict=True)).get("verdict") == FAILED
            yield line, dataset, cells[0], metric, FAILED if has_failed else cells[1]


def from_our_csv(source: str, frame: pd.DataFrame) -> RawTable | None:
    """Read the scores that `compare` printed as CSV, or return None if the frame is not that."""
    if frame.empty or list(frame.columns[:2]) not in (["metric", "dataset"], ["metric", "method"]):
        return None
    frame = with_failures_in_cells(frame)
    header = list(frame.columns)
    has_methods_down = header[1] == "method"
    # A method or a dataset may have any name, so columns are found by their positions.
    frame = frame.set_axis(range(len(header)), axis="columns")
    if has_methods_down:
        if AVERAGE_RANK not in header:
            return None
        end = max(position for position, name in enumerate(header) if name == AVERAGE_RANK)
    else:
        is_footer = ~frame[0].duplicated(keep="last")
        footers, frame = frame[is_footer], frame[~is_footer]
        if any(footers[1] != AVERAGE_RANK):
            return None
        # The deviations come last, and unlike a method that is named so, they have no rank.
        end = len(header)
        while _is_deviation(header, end - 1) and not any(footers[end - 1]):
            end -= 1

    spreads = {header[position]: position for position in range(end, len(header))}
    rows = []
    for place, *cells in frame.itertuples():
        for position in range(2, end):
            cell = (
                (header[position], cells[1]) if has_methods_down else (cells[1], header[position])
            )
            spread = spreads.get(f"{header[position]} std")
            deviation = None if spread is None else cells[spread]
            rows.append((place, *cell, cells[0], cells[position], deviation))
    return _long_table(source, rows)


def _is_deviation(header: Sequence[str], position: int) -> bool:
    return any(header[position] == f"{name} std" for name in header[2:position])


def from_our_json(source: str, stored: Any) -> RawTable | None:
    """Read what `compare` printed as JSON, or return None if the value is not that."""
    results = stored.get("metrics") if isinstance(stored, dict) else None
    if not isinstance(results, dict) or not results:
        return None
    if not all(isinstance(result, dict) and "scores" in result for result in results.values()):
        return None
    rows = []
    for name, result in results.items():
        is_higher = result.get("higher_is_better")
        metric = name + (_ARROWS[is_higher] if isinstance(is_higher, bool) else "")
        place = f"under '{name}'"
        scores, spreads, failed = (
            _by_cell(f"{source}, {place}", result.get(key) or {})
            for key in ("scores", "deviations", "failed")
        )
        for cell, value in scores.items():
            rows.append(
                (place, *cell, metric, FAILED if cell in failed else value, spreads.get(cell))
            )
    return _long_table(source, rows)


def _by_cell(place: str, stored: Any) -> dict[Cell, Any]:
    if not isinstance(stored, dict) or not all(isinstance(row, dict) for row in stored.values()):
        raise InputError(f"{place}: it is not nested as {{DATASET: {{METHOD: score}}}}. Mend it.")
    values = {}
    for dataset, row in stored.items():
        for method, value in row.items():
            values[dataset, method] = value
    return values


def _long_table(source: str, rows: Sequence[tuple[Any, ...]]) -> RawTable:
    """Each row has its place, dataset, method, metric, score and deviation."""
    if not rows:
        raise InputError(f"{source}: found no scores in it. Is it complete?")
    places, datasets, methods, metrics, values, spreads = map(list, zip(*rows, strict=True))
    columns = [
        Column("dataset", datasets, in_index=True),
        Column("method", methods, in_index=True),
        Column("metric", metrics, in_index=True),
        Column("value", values),
    ]
    if any(spread is not None for spread in spreads):
        columns.append(Column("std", spreads))
    return RawTable(source, columns, places, is_file=True, has_margins=False)
