"""Hierarchies as plain sets, which a walk of the graph fills."""

import numpy as np
from hypothesis import strategies as st


@st.composite
def graphs(draw, most_labels=9):
    """Each label's set of parents. There is no cycle, and a parent may have any position."""
    order = draw(st.permutations(range(draw(st.integers(1, most_labels)))))
    parents = [set() for _ in order]
    for rank, label in enumerate(order[1:], start=1):
        parents[label] = draw(st.sets(st.sampled_from(order[:rank]), max_size=3))
    return parents


def above(parents, label):
    """Return a label and all its ancestors."""
    return {label}.union(*(above(parents, parent) for parent in parents[label]))


def sets_of(marks):
    """Return the columns that each row of a dense or sparse matrix marks."""
    dense = marks.toarray() if hasattr(marks, "toarray") else marks
    return [set(np.flatnonzero(row).tolist()) for row in dense]


def named_rows(marks, names):
    return [{names[column] for column in row} for row in sets_of(marks)]


def rows_of(labels):
    """Return the names of each row's labels."""
    return named_rows(labels.present, labels.names)


def parents_of(labels):
    """Return the names of the parents of each label that has any."""
    if labels.hierarchy is None:
        return {}
    parents = named_rows(labels.hierarchy.parents, labels.names)
    return {name: found for name, found in zip(labels.names, parents, strict=True) if found}
