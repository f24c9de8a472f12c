"""From the links that a file states between labels and their parents to a checked hierarchy."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from mlbench._utils.errors import InputError
from mlbench.data.hierarchy import Hierarchy, HierarchyTooLarge

_MOST_NAMES_IN_CYCLE = 6


class Link(NamedTuple):
    """The positions of a label and of one of its parents, and the file and line that say so."""

    child: int
    parent: int
    place: str


def hierarchy_of(names: Sequence[str], links: Sequence[Link]) -> Hierarchy | None:
    """Return the hierarchy, or None if there are no links. Refuse a cycle with its line."""
    if not links:
        return None
    children, parents = np.array([link[:2] for link in links]).T
    graph = sparse.csr_matrix((np.ones(len(links), bool), (children, parents)), (len(names),) * 2)

    # A link is on a cycle if each of its two labels can be reached from the other.
    _, components = csgraph.connected_components(graph, connection="strong")
    on_cycles = np.flatnonzero(components[children] == components[parents])
    if on_cycles.size:
        raise _cycle_error(names, graph, links[on_cycles[-1]])

    hierarchy = Hierarchy(graph)
    try:
        hierarchy.ancestors  # noqa: B018 (it is computed now, while the lines are known)
    except HierarchyTooLarge as error:
        place = [link.place for link in links if link.child == error.label][-1]
        raise InputError(
            f"{place}: at the label '{names[error.label]}', {error}. Give fewer levels or parents."
        ) from None
    return hierarchy


def _cycle_error(names: Sequence[str], graph: sparse.csr_matrix, link: Link) -> InputError:
    """Describe the shortest cycle that this link closes."""
    if link.child == link.parent:
        return InputError(
            f"{link.place}: '{names[link.child]}' is its own parent, which is a cycle. Give a top "
            "label no parent."
        )
    _, reached_from = csgraph.breadth_first_order(graph, link.parent)
    downwards = [link.child]
    while downwards[-1] != link.parent:
        downwards.append(reached_from[downwards[-1]])
    cycle = _abridged(f"'{names[label]}'" for label in [link.child, *reversed(downwards)])
    return InputError(
        f"{link.place}: the parents form a cycle: {' is below '.join(cycle)}. Remove one of these "
        "links."
    )


def _abridged(names: Iterable[str]) -> list[str]:
    shown = list(names)
    if len(shown) > _MOST_NAMES_IN_CYCLE:
        shown[_MOST_NAMES_IN_CYCLE - 2 : -1] = ["..."]
    return shown
