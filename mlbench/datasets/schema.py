"""Feature columns and their types, as the user has them."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from mlbench.arrays import Array, Matrix, canonical


@dataclass(frozen=True)
class Schema:
    """The names and types of a table's feature columns.

    A column is numeric unless it is listed under another type, so a wide numeric table costs
    only its names. A further type is a further field.

    Parameters
    ----------
    names : tuple of str
        The name of each column, in order.
    categories : mapping of int to tuple of str, default={}
        The declared values of each categorical column, by the column's position.

    Examples
    --------
    >>> Schema(("size", "colour"), {1: ("blue", "red")}).feature_names
    ('size', 'colour=blue', 'colour=red')
    """

    names: tuple[str, ...]
    categories: Mapping[int, tuple[str, ...]] = field(default_factory=dict)

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> "Schema":
        """Rebuild a schema from what `to_json` gave."""
        categories = {int(at): tuple(map(str, each)) for at, each in stored["categories"].items()}
        return cls(tuple(map(str, stored["names"])), categories)

    def to_json(self) -> dict[str, Any]:
        """Return the schema in the types that JSON has."""
        categories = {str(at): list(values) for at, values in self.categories.items()}
        return {"names": list(self.names), "categories": categories}

    @cached_property
    def feature_names(self) -> tuple[str, ...]:
        """The names of the columns after one-hot encoding."""
        if not self.categories:
            return self.names
        return tuple(name for at in range(len(self.names)) for name in self.encoded_names(at))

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

    def with_encoded(self, positions: Container[int]) -> "Schema":
        """Return the schema of a table in which these columns are already one-hot encoded."""
        names: list[str] = []
        categories = {}
        for at, name in enumerate(self.names):
            if at in self.categories and at not in positions:
                categories[len(names)] = self.categories[at]
            names += self.encoded_names(at) if at in positions else [name]
        return Schema(tuple(names), categories)


@dataclass(frozen=True, eq=False)
class FeatureTable:
    """Rows of typed feature columns.

    Parameters
    ----------
    schema : Schema
        The names and types of the columns.
    values : ndarray or sparse matrix of shape (n_samples, n_columns)
        A numeric column holds its numbers. A categorical one holds each value's position among
        the declared ones, or a position past the last for any other value. NaN is missing.
    """

    schema: Schema
    values: Matrix

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def matrix(self) -> Matrix:
        """The rows as numbers, with a column for each of the schema's `feature_names`."""
        if not self.schema.categories:
            return self.values
        return canonical(one_hot(self.values, self.schema.n_categories))

    def take(self, rows: Array | slice) -> "FeatureTable":
        """Return a table of these rows."""
        values = self.values.tocsr() if sparse.issparse(self.values) else self.values
        return FeatureTable(self.schema, values[rows])


def one_hot(values: Matrix, n_categories: Array) -> Matrix:
    """Replace each categorical column, where it stands, by a 0/1 column for each of its values.

    A missing value is NaN in all of those, and an undeclared one is 0 in all. The result is CSR.
    """
    stored = sparse.csc_matrix(values, dtype=float)
    blocks, start = [], 0
    for position in np.flatnonzero(n_categories).tolist():
        codes = stored[:, position].toarray().ravel()
        blocks += [stored[:, start:position], _indicators(codes, n_categories[position])]
        start = position + 1
    return sparse.hstack([*blocks, stored[:, start:]], "csc").tocsr()


def _indicators(codes: Array, count: int) -> Matrix:
    known, missing = np.flatnonzero(codes < count), np.flatnonzero(np.isnan(codes))
    rows = np.concatenate([known, np.repeat(missing, count)])
    columns = np.concatenate([codes[known].astype(int), np.tile(np.arange(count), len(missing))])
    entries = np.concatenate([np.ones(len(known)), np.full(len(missing) * count, np.nan)])
    return sparse.csc_matrix((entries, (rows, columns)), shape=(len(codes), count))
