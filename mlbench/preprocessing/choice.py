"""Choosing a run's scaling from its training rows."""

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, mostly_nonzero
from mlbench.data.schema import FeatureTable
from mlbench.preprocessing.by_type import nonzero_sizes
from mlbench.preprocessing.scaling import unit_rows
from mlbench.preprocessing.step import BY_TYPE, ColumnTypes, Scaling

# It rises when a change here, or in scaling by type, moves scores. Only the records of runs that
# were scaled by type hold it, so that the others stay comparable with older ones.
REVISION = 2
# With this many columns of a kind, a row's length says little, and can be scaled away.
MANY = 30
# A column whose values are this many times the usual column's is in other units.
OUTSIZED = 10
# Columns in other units do harm when they make up this share of the rows' squared length.
HARMFUL_SHARE = 0.25


def choose_scaling(name: str, training: FeatureTable) -> Scaling:
    """Resolve `auto`, or any other value of the `scale` option, for these training rows."""
    schema, dense = training.schema, mostly_nonzero(training.matrix)
    if name not in ("auto", BY_TYPE):
        steps = name.split("+")
        return Scaling(columns="columns" in steps, rows="rows" in steps, dense=dense)
    if name == "auto" and not schema.names:
        return Scaling(columns=False, rows=True, dense=False)
    may_be_uniform = name == "auto" and not schema.texts
    if may_be_uniform and dense and len(schema.names) - len(schema.categories) >= MANY:
        return Scaling(columns=True, rows=True, dense=True)
    types = column_types(training)
    if may_be_uniform and not dense and types.counts.size and not types.measurements.size:
        return Scaling(columns=False, rows=True, dense=False)
    return Scaling(columns=False, rows=False, dense=dense, types=types)


def column_types(training: FeatureTable) -> ColumnTypes:
    """Find the measurements and the counts among the encoded columns.

    Many mostly-zero numeric columns are counts, and so are the other numeric ones, unless some
    in other units would drown them, or the many are only flags, as an encoded category's are.
    Where they are few, all but 0/1 columns are measurements.
    """
    X = sparse.csc_matrix(training.matrix, dtype=float, copy=True)
    np.nan_to_num(X.data, copy=False)
    X.eliminate_zeros()
    widths = training.schema.n_categories
    numeric = np.repeat(widths == 0, np.maximum(widths, 1))
    graded = numeric & _has_any(X, X.data != 1)
    rare = numeric & (2 * X.getnnz(axis=0) <= X.shape[0])
    if rare.sum() < MANY:
        return ColumnTypes(np.flatnonzero(graded), np.array([], int))

    sizes, signed = nonzero_sizes(X), _has_any(X, X.data < 0)
    usual = np.median(sizes[rare & (sizes > 0)]) if sizes[rare].any() else 0
    foreign = graded & ((sizes / OUTSIZED > usual) | (signed & (2 * signed[rare].sum() < MANY)))
    share = unit_rows(X.tocsr())[:, foreign].power(2).sum() / X.shape[0]
    measured = (foreign | (graded & ~rare)) & (share > HARMFUL_SHARE)
    if (graded & rare).sum() < MANY:
        measured |= graded & ~rare
    return ColumnTypes(np.flatnonzero(measured), np.flatnonzero(numeric & ~measured))


def _has_any(columns: Matrix, marked: Array) -> Array:
    """Tell which CSC columns have a stored value that is marked."""
    return np.diff(np.concatenate([[0], np.cumsum(marked)])[columns.indptr]) > 0
