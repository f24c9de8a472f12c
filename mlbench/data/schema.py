"""Feature columns and their types, as the user has them."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, canonical, stack_rows, to_dense


@dataclass(frozen=True)
class Schema:
    """The names and types of a table's feature columns.

    A column is numeric unless it is listed under another type, so a wide numeric table costs
    only its names. A further type is a further field.

    Parameters
    ----------
    names : tuple of str
        The name of each column that is not free text, in order.
    categories : mapping of int to tuple of str, default={}
        The declared values of each categorical column, by the column's position.
    dates : mapping of int to str or None, default={}
        The columns that were dates, and are days since 1970, by position. Each has the order in
        which it was read, "day-first" or "month-first", or None if its spelling needs none.
    texts : tuple of str, default=()
        The names of the columns of free text, which have no numbers until a run is trained.

    Examples
    --------
    >>> Schema(("size", "colour"), {1: ("blue", "red")}).feature_names
    ('size', 'colour=blue', 'colour=red')
    """

    names: tuple[str, ...]
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)
    dates: Mapping[int, str | None] = field(default_factory=dict)
    texts: tuple[str, ...] = ()

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Schema":
        """Rebuild a schema from what `to_json` gave."""
        categories = {}
        for position, values in stored["categories"].items():
            categories[int(position)] = tuple(map(str, values))
        dates = {int(at): order for at, order in stored.get("dates", {}).items()}
        texts = tuple(map(str, stored.get("texts", ())))
        return cls(tuple(map(str, stored["names"])), categories, dates, texts)

    def to_json(self) -> dict[str, Any]:
        """Return the schema in the types that JSON has."""
        categories = {str(at): list(values) for at, values in self.categories.items()}
        stored: dict[str, Any] = {"names": list(self.names), "categories": categories}
        # A type that is not used is left out, so that a new type changes no run's identity.
        if self.dates:
            stored["dates"] = {str(at): order for at, order in self.dates.items()}
        if self.texts:
            stored["texts"] = list(self.texts)
        return stored

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the columns after one-hot encoding."""
        if not self.categories:
            return self.names
        names = []
        for position in range(len(self.names)):
            names += self.encoded_names(position)
        return tuple(names)

    @cached_property
    def vectors(self) -> dict[str, range]:
        """The positions of each vector's places, which are a run of columns with `place_names`."""
        vectors = {}
        for start, first_name in enumerate(self.names):
            if first_name.endswith("[0]"):
                name, end = first_name.removesuffix("[0]"), start + 1
                while end < len(self.names) and self.names[end] == f"{name}[{end - start}]":
                    end += 1
                vectors[name] = range(start, end)
        return vectors

    @property
    def n_categories(self) -> Array:
        """The number of declared values of each column, which is 0 for a numeric one."""
        counts = np.zeros(len(self.names), dtype=int)
        counts[list(self.categories)] = [len(values) for values in self.categories.values()]
        return counts

    def encoded_names(self, position: int) -> list[str]:
        """Return the names of the features that the column at this position is encoded as."""
        name = self.names[position]
        if position not in self.categories:
            return [name]
        return [f"{name}={value}" for value in self.categories[position]]

    def as_written(self, names: Iterable[str]) -> list[str]:
        """Return some columns' names for a message, with a vector's in place of its places'."""
        vector_of: dict[str, str] = {}
        for vector, places in self.vectors.items():
            vector_of |= dict.fromkeys(self.names[places.start : places.stop], vector)
        return list(dict.fromkeys(vector_of.get(name, name) for name in names))

    def with_places(self, names: Iterable[str]) -> list[str]:
        """Return the names that a user gave, with the places' in the stead of a vector's."""
        spread: list[str] = []
        for name in names:
            if name in self.vectors and name not in self.names:
                spread += place_names(name, len(self.vectors[name]))
            else:
                spread.append(name)
        return spread

    def take(self, positions: Sequence[int]) -> "Schema":
        """Return the schema of the columns at these positions, and of all the texts."""
        new = {old: at for at, old in enumerate(positions)}
        categories = {new[at]: values for at, values in self.categories.items() if at in new}
        dates = {new[at]: order for at, order in self.dates.items() if at in new}
        return Schema(tuple(self.names[at] for at in positions), categories, dates, self.texts)

    def with_encoded(self, positions: Container[int]) -> "Schema":
        """Return the schema of a table in which these columns are already one-hot encoded."""
        names: list[str] = []
        categories, dates = {}, {}
        for at, name in enumerate(self.names):
            if at in self.categories and at not in positions:
                categories[len(names)] = self.categories[at]
            if at in self.dates:
                dates[len(names)] = self.dates[at]
            names += self.encoded_names(at) if at in positions else [name]
        return Schema(tuple(names), categories, dates, self.texts)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Rows of typed feature columns, with what says how the rows may be split.

    Parameters
    ----------
    schema : Schema
        The names and types of the columns.
    values : ndarray or sparse matrix of shape (n_samples, n_columns)
        A numeric column holds its numbers. A categorical one holds each value's position among
        the declared ones, or a position past the last for any other value. NaN is missing.
        It has no columns if all the features are text.
    texts : ndarray of str objects of shape (n_samples, n_texts), default=None
        The cells of the schema's `texts`, if it has any.
    groups : ndarray of int of shape (n_samples,), default=None
        Each row's group. The halves of a dataset number their groups alike.
    times : ndarray of float of shape (n_samples,), default=None
        Each row's time. Only the order matters.
    ids : ndarray of shape (n_samples,), default=None
        What the user calls each row. No score depends on it.
    copies : ndarray of int of shape (n_samples,), default=None
        A number that only the copies of one example share. A run works it out before it splits.
    """

    schema: Schema
    values: Matrix
    texts: Array | None = None
    groups: Array | None = None
    times: Array | None = None
    ids: Array | None = None
    copies: Array | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def matrix(self) -> Matrix:
        """The rows without their text, as a column for each of the schema's `feature_names`."""
        if not self.schema.categories:
            return self.values
        return canonical(one_hot(self.values, self.schema.n_categories))

    def take(self, rows: Array | slice) -> "FeatureTable":
        """Return a table of these rows."""
        values = self.values.tocsr() if sparse.issparse(self.values) else self.values
        taken = {name: cells[rows] for name, cells in self.by_row.items()}
        return replace(self, values=values[rows], **taken)

    def with_columns(self, columns: Sequence[str]) -> "FeatureTable":
        """Return a table of only these columns, in their present order. Naming none keeps all."""
        if not columns:
            return self
        wanted = set(columns)
        numeric = [at for at, name in enumerate(self.schema.names) if name in wanted]
        textual = [at for at, name in enumerate(self.schema.texts) if name in wanted]
        names = tuple(self.schema.texts[at] for at in textual)
        schema = replace(self.schema.take(numeric), texts=names)
        texts = self.beside["texts"][:, textual] if textual else None
        return replace(self, schema=schema, values=self.values[:, numeric], texts=texts)

    @property
    def text_columns(self) -> dict[str, Array]:
        """The cells of each column of free text, by its name."""
        return {} if self.texts is None else dict(zip(self.schema.texts, self.texts.T, strict=True))

    @property
    def beside(self) -> dict[str, Any]:
        """Whichever of `texts`, `groups` and `times` the table has, by name."""
        named = {"texts": self.texts, "groups": self.groups, "times": self.times}
        return {name: cells for name, cells in named.items() if cells is not None}

    @property
    def together(self) -> Array | None:
        """A number for each row, which the rows of a group, or else its copies, share."""
        return self.copies if self.groups is None else self.groups

    @property
    def by_row(self) -> dict[str, Any]:
        """What is `beside` the values, and any `ids` and `copies`."""
        named = {"ids": self.ids, "copies": self.copies}
        return self.beside | {name: cells for name, cells in named.items() if cells is not None}


def place_names(vector: str, width: int) -> list[str]:
    """Name the features that a column of vectors becomes."""
    return [f"{vector}[{place}]" for place in range(width)]


def stacked(tables: Sequence[FeatureTable]) -> FeatureTable:
    """Return the rows of tables that have one schema, each below the last."""
    if len(tables) == 1:
        return tables[0]
    values = stack_rows([table.values for table in tables])
    by_row = {}
    for name in tables[0].by_row:
        by_row[name] = np.concatenate([table.by_row[name] for table in tables])
    return FeatureTable(tables[0].schema, values, **by_row)


def side_by_side(tables: Sequence[FeatureTable]) -> FeatureTable:
    """Return the columns of tables that have the same rows, and nothing beside their values."""
    if len(tables) == 1:
        return tables[0]
    names: list[str] = []
    categories: dict[int, tuple[str, ...]] = {}
    dates: dict[int, str | None] = {}
    for table in tables:
        categories |= {len(names) + at: values for at, values in table.schema.categories.items()}
        dates |= {len(names) + at: order for at, order in table.schema.dates.items()}
        names += table.schema.names
    blocks = [table.values for table in tables]
    n_dense = sum(block.shape[1] for block in blocks if not sparse.issparse(block))
    if 2 * n_dense > len(names):
        # Laid out row by row, so that `canonical` needs no copy.
        values = np.empty((len(tables[0]), len(names)))
        np.concatenate([to_dense(block) for block in blocks], axis=1, out=values)
    else:
        values = sparse.hstack([sparse.csc_matrix(block) for block in blocks], "csc")
    return FeatureTable(Schema(tuple(names), categories, dates), values)


def text_cells(columns: Sequence[Sequence[str]]) -> Array | None:
    """Return columns of text as a table's `texts`. As objects, no cell is padded to the longest."""
    return np.array([list(column) for column in columns], dtype=object).T if columns else None


def one_hot(values: Matrix, n_categories: Array) -> Matrix:
    """Replace each categorical column, where it stands, by a 0/1 column for each of its values.

    A missing value is NaN in all of those, and an undeclared one is 0 in all. The result is CSR.
    """
    widths = np.maximum(n_categories, 1)
    firsts = np.cumsum(widths) - widths  # where each column starts in the result
    shape = values.shape[0], int(widths.sum())
    is_category = np.asarray(n_categories) > 0

    stored = sparse.csr_matrix(values)
    numbers = np.where(is_category[stored.indices], 0.0, stored.data).astype(float, copy=False)
    moved = sparse.csr_matrix((numbers, firsts[stored.indices], stored.indptr), shape)
    codes = to_dense((stored if sparse.issparse(values) else values)[:, is_category])
    # A sum of sparse matrices stores no zero, so the categories' own cells vanish.
    encoded = moved + _indicators(codes, firsts[is_category], widths[is_category], shape)
    encoded.sort_indices()
    return encoded


def _indicators(codes: Array, firsts: Array, widths: Array, shape: tuple[int, int]) -> Matrix:
    """Turn codes (rows × categorical columns) into CSR. Each column has a stretch of the result."""
    is_known, is_missing = codes < widths, np.isnan(codes)
    # A known value fills one cell of its stretch, and a missing one all of them.
    lengths = (is_known + is_missing * widths).ravel()
    starts = (firsts + np.where(is_known, codes, 0).astype(int)).ravel()
    ends = np.concatenate([[0], np.cumsum(lengths)])
    columns = np.repeat(starts - ends[:-1], lengths) + np.arange(ends[-1])
    entries = np.repeat(np.where(is_missing, np.nan, 1.0).ravel(), lengths)
    row_starts = ends[np.arange(shape[0] + 1) * len(widths)]
    return sparse.csr_matrix((entries, columns, row_starts), shape)
