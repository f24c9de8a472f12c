"""Deciding which part each column of a score table plays.

A table is long if it has a column of datasets and one of methods. Its other headings then name
metrics. A wide table has only one of the two, and its other headings name the other.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

from mlbench._utils.errors import InputError
from mlbench.analysis.imported import headings
from mlbench.analysis.imported.headings import MetricName, deviation_owner, without_mean, words
from mlbench.analysis.imported.roles import Roles, TableRoles, role_option
from mlbench.analysis.imported.table import Column, RawTable, is_measured
from mlbench.analysis.options import ScoreOptions
from mlbench.metrics.names import is_known
from mlbench.notes import scores as say

# The key that each of the user's roles fills.
_KEY_OF_ROLE = {"dataset": "dataset", "method": "method", "metric": "metric", "repeat": "seed"}


@dataclass(frozen=True)
class Layout:
    """The parts that a table's columns play.

    Attributes
    ----------
    keys
        The columns that say whose a score is, by `dataset`, `method`, `metric`, `fold` and `seed`.
        A list of runs has `status` too.
    scores
        The columns of scores, each with the name that it gives them.
    across
        The key that those names are of.
    deviations
        The column of deviations of each column of scores that has one.
    corner
        The heading above the rows' names, if it has no role, and so may name the metric.
    summaries
        The headings of the columns such as `mean`, which hold no scores.
    metric_is_given
        Whether the user said which column or name the metric is.
    """

    keys: dict[str, Column]
    scores: dict[Column, str]
    across: str
    deviations: dict[Column, Column]
    corner: str
    summaries: list[str]
    metric_is_given: bool

    @property
    def is_wide(self) -> bool:
        return self.across in ("dataset", "method")


def find_layout(table: RawTable, options: ScoreOptions, roles: Roles) -> Layout:
    """Find the layout from the user's roles and the headings, and note what is assumed."""
    columns = [column for column in table.columns if column.heading or any(column.labels)]
    if not columns:
        raise _no_scores(table)
    given = roles.of(table.source, [column.heading for column in columns])
    given_scores = [columns[position] for position in given.columns.get("score", ())]
    keys, free = _find_keys(columns, given)

    corner = None
    if not keys.keys() & {"dataset", "method"}:
        corner = _row_names(free or columns, has_repeats=bool(keys.keys() & {"fold", "seed"}))
    elif _is_long(keys) and (statuses := list(filter(_holds_statuses, free))):
        keys["status"] = statuses[0]
    free = [column for column in free if column is not corner and column not in keys.values()]
    free = [column for column in free if not _only_labels_rows(column, columns, corner)]

    sorter = _ColumnSorter(table, options, keys, free)
    sorter.find_scores(given_scores)
    if _is_long(keys):
        across, names = sorter.long_headings(given)
    else:
        across, names = sorter.wide_headings(corner)
    sorter.note_the_rest()
    if corner:
        keys["dataset" if across == "method" else "method"] = corner

    metric_is_given = "metric" in given.columns or "metric" in given.shared
    scores = dict(zip(sorter.scores, names, strict=True))
    summaries = [column.heading for column in sorter.summaries]
    corner_text = corner.heading if corner else ""
    return Layout(keys, scores, across, sorter.deviations, corner_text, summaries, metric_is_given)


def _is_long(keys: Mapping[str, Column]) -> bool:
    return "dataset" in keys and "method" in keys


def _find_keys(
    columns: Sequence[Column], given: TableRoles
) -> tuple[dict[str, Column], list[Column]]:
    """Return the columns that say whose a score is, and those that still have no part."""
    taken = {position for positions in given.columns.values() for position in positions}
    free = [column for position, column in enumerate(columns) if position not in taken]
    keys = _given_keys(columns, given)
    keys |= _headed_keys([column for column in free if column.role not in keys], columns[0])

    lacking = {"dataset", "method"} - keys.keys()
    if len(lacking) == 1 and given.shared.keys() & {"dataset", "method"}:
        # The file has one method, so its rows' names are the datasets; or the other way round.
        names = next((column for column in free[:2] if not column.has_scores), None)
        if names and not names.role and any(names.labels):
            keys[lacking.pop()] = names
    return keys, [column for column in free if column not in keys.values()]


def _given_keys(columns: Sequence[Column], given: TableRoles) -> dict[str, Column]:
    """Make a column for each role that the user gave. The cells of several are joined."""
    keys = {}
    for role, key in _KEY_OF_ROLE.items():
        parts = [columns[position] for position in given.columns.get(role, ())]
        if role in given.shared:
            parts.insert(0, Column(role, [given.shared[role]] * len(columns[0].cells)))
        if parts:
            rows = zip(*(part.labels for part in parts), strict=True)
            names = [" ".join(filter(None, row)) for row in rows]
            keys[key] = Column(" and ".join(part.heading for part in parts), names)
    return keys


def _headed_keys(columns: Sequence[Column], first: Column) -> dict[str, Column]:
    """Find the keys by their headings. A method may be called `model` or `run` too."""
    keys: dict[str, Column] = {}
    # The plain word wins: beside `dataset`, a column `task` is something else.
    for column in sorted(columns, key=lambda column: words(column.heading) != column.role):
        names_rows = column.in_index or column is first
        is_plain = words(column.heading) in ("dataset", "method")
        if column.role and (names_rows or is_plain or not column.is_measured):
            keys.setdefault(column.role, column)
    if _is_long(keys) and not keys["method"].is_real:
        return keys
    names = keys.get("dataset") if first.may_count_rows else first
    if names is None or len(set(names.labels)) < len(names.labels):
        return keys
    # Each row has a name of its own, so real numbers are scores, whatever their heading.
    return {role: column for role, column in keys.items() if column is names or not column.is_real}


def _row_names(columns: Sequence[Column], has_repeats: bool) -> Column:
    """Choose the first column, unless it only counts the rows and their names follow it."""
    first, *others = columns
    if not first.may_count_rows or len(others) < 2:
        return first
    # After a DataFrame's own count there may be that of the file which it was read from.
    for column in others[: 2 if first.in_index else 1]:
        if column.is_text:
            return column
    # The repeats of a dataset share its name, which may be a number, but not their row's number.
    numbers_every_row = not first.heading and len(set(first.labels)) == len(first.labels)
    return others[0] if has_repeats and numbers_every_row and others[0].may_count_rows else first


def _only_labels_rows(column: Column, columns: Sequence[Column], corner: Column | None) -> bool:
    """Tell whether a column is an index or a count of the rows, which needs no mention."""
    if column.in_index:
        return not column.is_measured
    if not column.heading:
        # If numbers name the rows too, nothing says which of the two columns is the count.
        is_ambiguous = corner is not None and corner is columns[0] and corner.may_count_rows
        return column.may_count_rows and not is_ambiguous
    if column is not columns[0] or len(columns) < 3:
        return False
    return column.may_count_rows and bool(columns[1].role or not columns[1].has_scores)


def _holds_statuses(column: Column) -> bool:
    """Tell whether a column says how each run ended, as that of `Results.to_frame` does."""
    return column.heading == "status" and set(column.labels) <= {"ok", "failed", "skipped"}


def _no_scores(table: RawTable, summaries: Sequence[str] = ()) -> InputError:
    passed_over = f" {', '.join(summaries)} looked like summaries." if summaries else ""
    return InputError(
        f"{table.source}: found no scores. Give a row for each dataset and a column for each "
        f"method, or the columns dataset, method, metric and value.{passed_over}"
    )


class _ColumnSorter:
    """Sorts the columns that are no keys into scores, deviations, summaries and the rest."""

    def __init__(
        self, table: RawTable, options: ScoreOptions, keys: Mapping[str, Column], free: list[Column]
    ) -> None:
        self._table, self._options, self._keys, self._free = table, options, keys, free
        self._is_long = _is_long(keys)
        self.scores: list[Column] = []
        self.deviations: dict[Column, Column] = {}
        self.summaries: list[Column] = []

    def find_scores(self, given: list[Column]) -> None:
        """Take the columns that the user gave, or else all that seem to hold scores."""
        if given:
            owners = {"", *(words(without_mean(column.heading)) for column in given)}
            spreads = [column for column in self._free if deviation_owner(column.heading) in owners]
            self.deviations = self._pair_deviations([*given, *spreads])
            self.scores = given
            return
        self.deviations = self._pair_deviations(self._free)
        spreads = list(self.deviations.values())
        for column in self._free:
            if column in spreads or self._is_text(column) or self._is_description(column):
                continue
            if self._is_summary(column):
                self.summaries.append(column)
            elif column.heading:
                self.scores.append(column)
            else:
                raise InputError(
                    f"{self._table.source}: {self._name(column)} has no name. Give it one."
                )
        if not self.scores:
            raise _no_scores(self._table, [column.heading for column in self.summaries])

    def _pair_deviations(self, columns: Sequence[Column]) -> dict[Column, Column]:
        """Pair `A std` with `A`.

        In a long table, a bare `std` is of `value`, of the only other column, or of its neighbour.
        """
        owners = {column: deviation_owner(column.heading) for column in columns}
        means = {}
        for column in columns:
            if owners[column] is None:
                means[words(without_mean(column.heading))] = column
        plain = [column for name, column in means.items() if headings.is_plain_value(name)]
        left_of = {right: left for left, right in pairwise(self._table.columns)}

        pairs = {}
        for column, owner in owners.items():
            if owner and owner in means:
                pairs[means[owner]] = column
            elif owner == "" and self._is_long:
                if plain:
                    pairs[plain[0]] = column
                elif len(means) == 1:
                    (only,) = means.values()
                    pairs[only] = column
                elif left_of.get(column) in means.values():
                    pairs[left_of[column]] = column
        return pairs

    def _is_text(self, column: Column) -> bool:
        if column.role and not (column.is_real or column.in_index):
            return True  # another column has taken its role
        if not column.is_text:
            return False
        # In a wide file, a column that starts with digits is a method's, and must be understood.
        is_wide_file = self._table.has_margins and not self._is_long
        return not (is_wide_file and any(str(value)[0].isdigit() for value in column.filled))

    def _is_description(self, column: Column) -> bool:
        """Tell whether its numbers are no scores, as counts of labels and stray deviations are."""
        if column.heading in self._options.named:
            return False
        if self._is_long and deviation_owner(column.heading) is not None:
            return True
        if not headings.describes_datasets(column.heading):
            return False
        if self._is_long or self._table.has_margins:
            return True
        # A DataFrame's method may have such a name, but then it does not hold counts.
        holds_counts = bool(column.filled) and not column.is_measured
        return holds_counts and any(other.is_measured for other in self._free)

    def _is_summary(self, column: Column) -> bool:
        if self._is_long or not self._table.has_margins or column.heading in self._options.named:
            return False
        return headings.is_summary(column.heading)

    def long_headings(self, given: TableRoles) -> tuple[str, list[str]]:
        """Return the key that a long table's headings are of, and the name that each gives."""
        numbered = [column for column in self.scores if headings.numbers_a_repeat(column.heading)]
        if given and len(numbered) > 1:
            self.scores, self.deviations = numbered, {}
            # A column of folds keeps its role, and the headings take the other.
            across = "seed" if "fold" in self._keys else "fold"
            return across, [column.heading for column in numbered]

        if "metric" in given.shared and len(self.scores) > 1:
            first, second = (column.heading for column in self.scores[:2])
            choice = role_option(f"score={self.scores[-1].heading}")
            raise InputError(
                f"{self._table.source}: it has one metric, but the columns {first} and {second} "
                f"both hold numbers. Choose one, as with {choice}."
            )
        has_given_part = "metric" in given.shared or given.columns.keys() & {"metric", "score"}
        if "metric" in self._keys and has_given_part and len(self.scores) == 1:
            # The rows name the metric, so the lone column's heading gives only the unit.
            is_percent = MetricName.read(self.scores[0].heading).is_percent
            return "metric", ["value (%)" if is_percent else "value"]
        return "metric", [without_mean(column.heading) for column in self.scores]

    def wide_headings(self, corner: Column | None) -> tuple[str, list[str]]:
        """Return the key that a wide table's headings are of, and the name that each gives."""
        table = self._table
        if corner and table.has_margins and not self._keys:
            self._require_names(corner)
        # `A mean` beside `A std` or `B mean` is A, but a method called `Mean Teacher` stays so.
        are_all_means = table.has_margins and all(
            without_mean(column.heading) != column.heading for column in self.scores
        )
        names = []
        for column in self.scores:
            is_a_mean = are_all_means or column in self.deviations
            names.append(without_mean(column.heading) if is_a_mean else column.heading)

        rows_are_methods = self._rows_are_methods(corner)
        self._refuse_metrics_across(names, rows_are_methods)
        if rows_are_methods:
            return "dataset", names
        if table.has_margins and all(map(headings.numbers_a_repeat, names)):
            table.notes.append(say.table_numbered_columns(table.name))
        return "method", names

    def _require_names(self, corner: Column) -> None:
        source = self._table.source
        if all(is_measured(column.heading) for column in self.scores):
            raise InputError(
                f"{source}: its first row holds scores. Add a header: 'dataset', then the methods."
            )
        if all(map(is_measured, corner.labels)):
            raise InputError(
                f"{source}: its first column holds scores. Add one of names, headed 'dataset'."
            )

    def _rows_are_methods(self, corner: Column | None) -> bool:
        table = self._table
        if corner is None:
            if self._options.transpose and "dataset" in self._keys:
                table.notes.append(say.table_not_transposed(table.name))
            return "method" in self._keys
        if self._options.transpose or headings.role_of(table.header_name) == "dataset":
            return True
        if not table.has_margins:
            return False
        across = [column.heading for column in self.scores]
        evidence = headings.leaning_to_methods(corner.labels) - headings.leaning_to_methods(across)
        if evidence > 0:
            table.notes.append(say.table_rows_are_methods(table.name))
        elif evidence == 0:
            table.notes.append(
                say.table_orientation_assumed(table.name, corner.labels[0], across[0])
            )
        return evidence > 0

    def _refuse_metrics_across(self, names: Sequence[str], rows_are_methods: bool) -> None:
        are_metrics = list(map(headings.names_our_metric, names))
        if self._table.has_margins:
            has_metrics = any(are_metrics)
        else:  # a DataFrame's method may be called `P1`
            has_metrics = any(map(is_known, names)) or (rows_are_methods and all(are_metrics))
        if has_metrics:
            role = "method" if "dataset" in self._keys else "dataset"
            raise InputError(
                f"{self._table.source}: its columns are metrics, so it needs one headed 'dataset' "
                f"and one headed 'method'. Name what it lacks, as with "
                f"{role_option(f'{role}=COLUMN')}, or "
                f"{role_option(f'{self._table.name}:{role}=NAME')} if it has only one {role}."
            )

    def note_the_rest(self) -> None:
        """Say what became of the columns that hold no scores."""
        table = self._table
        spreads = list(self.deviations.values())
        if spreads:
            names = [column.heading for column in spreads]
            table.notes.append(say.table_deviation_columns(table.name, names))
        placed = {*self.scores, *spreads, *self.summaries}
        unused = [self._name(column) for column in self._free if column not in placed]
        if unused and "status" not in self._keys:
            table.notes.append(say.table_columns_unused(table.name, unused))

    def _name(self, column: Column) -> str:
        n_levels = sum(other.in_index for other in self._table.columns)
        return column.heading or f"column {self._table.columns.index(column) + 1 - n_levels}"
