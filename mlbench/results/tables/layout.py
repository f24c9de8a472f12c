"""Finding which dataset, method and metric each cell of a score table belongs to."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from mlbench.datasets.registry import registry
from mlbench.errors import InputError
from mlbench.methods.registry import METHODS
from mlbench.metrics.names import is_known, our_spelling
from mlbench.results.tables.grid import Grid
from mlbench.results.tables.values import is_missing, split_score

_ROLES = {
    "dataset": r"(data ?set|data|task|problem|benchmark|corpus)s?( name)?",
    "method": r"(method|classifier|clf|algorithm|algo|model|estimator|learner|approach)s?( name)?",
    "metric": r"(metric|measure|criterion)s?( name)?",
    "repeat": r"(fold|seed|run|repeat|repetition|trial|split|resample)( id)?",
    "deviation": r"(.* )?(std|sd|stdev|stddev|std dev|deviation)",
}
_VALUE = re.compile(r"|value|score|mean|result")
_SUMMARY = re.compile(
    r"(average|avg|ave|mean|median|overall)( (rank|ranking|score)s?)?|ranks?|total|w t l|wins.*"
)
_PERCENT = re.compile(r"[(\[]?\s*(in\s+)?%\s*[)\]]?\s*$|\(percent\)", re.IGNORECASE)


@dataclass(frozen=True)
class Cell:
    """`metric` is as it was written, and empty if the table does not say."""

    place: str
    dataset: str
    method: str
    metric: str
    repeat: tuple[str, ...]
    text: str
    deviation: str


@dataclass(frozen=True)
class MetricName:
    name: str
    percent: bool
    higher_is_better: bool | None

    @classmethod
    def read(cls, text: str) -> "MetricName":
        """Read `Hamming loss (%) ↓`."""
        arrow = True if "↑" in text else False if "↓" in text else None
        plain = re.sub(r"\(?[↑↓]\)?", "", text).strip()
        return cls(our_spelling(_PERCENT.sub("", plain)), bool(_PERCENT.search(plain)), arrow)


def _words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def _role(name: str) -> str | None:
    # A corner such as "dataset \ method" names the rows first.
    words = _words(re.split(r"[\\/]", name)[0])
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, words)), None)


def cells_of(grid: Grid, transpose: bool) -> list[Cell]:
    columns = _used_columns(grid)
    roles = {at: role for at in columns if (role := _role(grid.header[at]))}
    keys = {role: at for at, role in reversed(roles.items())}
    is_long = {"dataset", "method"} <= keys.keys()
    down = keys.get("dataset", keys.get("method"))
    if down is None:
        down = next((at for at in columns if at not in roles), columns[0])
    values = _value_columns(grid, [at for at in columns if at not in roles and at != down], is_long)
    methods_down = not is_long and _methods_go_down(grid, down, values, transpose)
    if not is_long and any(is_known(MetricName.read(grid.header[at]).name) for at in values):
        raise InputError(
            f"{grid.source}: its columns are metrics, so it needs one headed 'dataset' and one "
            "headed 'method'. Add what it lacks."
        )
    deviations = _deviation_columns(grid, roles, values)
    repeats = [at for at, role in roles.items() if role == "repeat"]
    stated = _stated_metric(grid, "" if is_long or down in roles else grid.header[down])

    cells = []
    for place, row in _data_rows(grid, down):
        where = f"{grid.source}, {place}"
        for at in (down, keys["method"]) if is_long else (down,):
            if not row[at]:
                raise InputError(f"{where}: the name in column {at + 1} is missing. Fill it in.")
        for at in values:
            across, metric = grid.header[at], row[keys["metric"]] if "metric" in keys else stated
            if is_long:
                dataset, method = row[down], row[keys["method"]]
                if not _VALUE.fullmatch(_words(across)):
                    metric = f"{metric} {across}" if "metric" in keys else across
                elif "%" in across:
                    metric += " %"
            else:
                dataset, method = (across, row[down]) if methods_down else (row[down], across)
            deviation = row[deviations[at]] if at in deviations else ""
            repeat = tuple(row[each] for each in repeats)
            cells.append(Cell(where, dataset, method, metric, repeat, row[at], deviation))
    return cells


def _used_columns(grid: Grid) -> list[int]:
    """Leave out empty columns, and the row numbers that pandas and R write first."""
    grid.rows = [
        (place, row)
        for place, row in grid.rows
        if row != grid.header and not all(re.fullmatch(r"[-: ]*", cell) for cell in row)
    ]
    if not grid.rows:
        raise InputError(f"{grid.source}: it has no rows under its header. Is it complete?")
    grid.header = [re.sub(r"^Unnamed: \d+$", "", name) for name in grid.header]
    columns = [
        at for at, name in enumerate(grid.header) if name or any(r[at] for _, r in grid.rows)
    ]
    counts_rows = all(row[columns[0]].isdecimal() for _, row in grid.rows)
    if len(columns) > 2 and counts_rows and grid.header[columns[0]] in ("", "#", "index"):
        second = columns[1]
        if not any(split_score(row[second]) for _, row in grid.rows):
            del columns[0]
    return columns


def _value_columns(grid: Grid, columns: Sequence[int], is_long: bool) -> list[int]:
    values, unused = [], []
    for at in columns:
        name, filled = grid.header[at], [row[at] for _, row in grid.rows if not is_missing(row[at])]
        is_text = bool(filled) and not any(map(split_score, filled))
        # In a wide table, a column that starts with digits is a method's, and must be understood.
        is_text &= is_long or not any(cell[0].isdigit() for cell in filled)
        if is_text or (not is_long and _SUMMARY.fullmatch(_words(name))):
            unused.append(name or f"column {at + 1}")
        elif not name:
            raise InputError(f"{grid.source}: column {at + 1} has no name. Give it one.")
        else:
            values.append(at)
    if not values:
        raise InputError(
            f"{grid.source}: found no scores. Give a row for each dataset and a column for each "
            "method, or the columns dataset, method, metric and value."
        )
    if all(re.match(r"[+-]?\d*[.,]\d", grid.header[at]) for at in values) and not _role(
        grid.header[0]
    ):
        raise InputError(
            f"{grid.source}: its first row holds scores. Add a header: 'dataset', then the methods."
        )
    if unused:
        grid.note(f"these columns were not taken for scores: {', '.join(unused)}.")
    return values


def _methods_go_down(grid: Grid, down: int, values: Sequence[int], transpose: bool) -> bool:
    if role := _role(grid.header[down]):
        if transpose and role == "dataset":
            grid.note("it was not transposed, since its header says that the rows are datasets.")
        return role == "method"
    if transpose or grid.datasets_down:
        return transpose

    def leaning(names: Sequence[str]) -> int:
        known = registry()
        return sum((name in METHODS) - (name in known) for name in map(str.casefold, names))

    rows, across = [row[down] for _, row in grid.rows], [grid.header[at] for at in values]
    evidence = leaning(rows) - leaning(across)
    if evidence > 0:
        grid.note("its rows were taken for methods, and its columns for datasets.")
    elif evidence == 0:
        grid.note(
            f"'{rows[0]}' was taken for a dataset, and '{across[0]}' for a method (--transpose)."
        )
    return evidence > 0


def _deviation_columns(grid: Grid, roles: dict[int, str], values: Sequence[int]) -> dict[int, int]:
    """Map a column of scores to that of its deviations: `lrml std`, or a `std` that follows it."""
    by_name, found = {_words(grid.header[at]): at for at in values}, {}
    for at in (at for at, role in roles.items() if role == "deviation"):
        owner = _words(grid.header[at]).removesuffix(" dev").rpartition(" ")[0]
        found[by_name.get(owner, at - 1)] = at
    return found


def _stated_metric(grid: Grid, corner: str) -> str:
    """Find the one metric of ours that the corner, the title or the file's name mentions."""
    percent = " %" * ("%" in corner + grid.title)
    for text in (corner, grid.title, Path(grid.source).stem):
        words, found, at = _words(text).split(), set(), 0
        while at < len(words):
            phrases = ((n, our_spelling(" ".join(words[at : at + n]))) for n in (3, 2, 1))
            length, name = next(((n, name) for n, name in phrases if is_known(name)), (1, None))
            found.add(name)
            at += length
        if len(names := list(filter(None, found))) == 1:
            grid.note(f"its scores were taken for {names[0]}, from '{text.strip()}'.")
            return names[0] + percent
    return "↓" * ("↓" in corner + grid.title) + percent


def _data_rows(grid: Grid, down: int) -> Iterator[tuple[str, list[str]]]:
    summaries = set()
    for place, row in grid.rows:
        if _SUMMARY.fullmatch(_words(row[down])):
            summaries.add(row[down])
        else:
            yield place, row
    if summaries:
        grid.note(f"these rows were taken for summaries: {', '.join(sorted(summaries))}.")
