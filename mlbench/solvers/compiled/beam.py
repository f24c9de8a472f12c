"""Scoring rows by a label tree, whose arrays `label_tree/tree.py` describes."""

from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel
from mlbench.solvers.compiled.lanes import combine
from mlbench.solvers.joint_descent import LANES

# Finding a feature among a block's weights takes about as long as unpacking so many of them.
_SEARCH_COST = 5


@kernel
def _margins_by_search(X: tuple, rows: Array, places: Array, weights: Array, out: Array) -> None:
    """Look up each of the rows' features among a block's weights. This suits a few rows."""
    starts, columns, values = X
    out[:] = 0
    if not len(places):
        return
    for number, row in enumerate(rows):
        wanted = columns[starts[row] : starts[row + 1]].astype(np.int64) * LANES
        row_values = values[starts[row] : starts[row + 1]].astype(weights.dtype)
        # All the binary searches take each step together, so they wait for memory together.
        found = np.zeros(len(wanted), np.uint64)
        span = len(places)
        while span > 1:
            half = np.uint64(span // 2)
            for entry in range(len(wanted)):
                found[entry] += half * np.uint64(places[found[entry] + half] < wanted[entry])
            span -= span // 2
        for entry in range(len(wanted)):
            at = np.int64(found[entry]) + (places[found[entry]] < wanted[entry])
            while at < len(places) and places[at] < wanted[entry] + LANES:
                out[number, places[at] - wanted[entry]] += row_values[entry] * weights[at]
                at += 1


@kernel
def _margins_by_unpacking(
    X: tuple, rows: Array, places: Array, weights: Array, slots: Array, out: Array
) -> None:
    """Unpack a block's weights to a dense row for each feature that has any. This suits many rows.

    `slots` has a zero for each feature, before and after.
    """
    starts, columns, values = X
    n_slots, last_feature = 0, -1
    for place in places:
        feature = place // LANES
        n_slots += feature != last_feature
        slots[np.uint64(feature)], last_feature = n_slots, feature
    W = np.zeros((n_slots + 1, LANES), weights.dtype)
    for at, place in enumerate(places):
        W[slots[np.uint64(place // LANES)], np.uint64(place % LANES)] = weights[at]

    longest = 0
    for row in rows:
        longest = max(longest, starts[row + 1] - starts[row])
    picked, picked_values = np.empty(longest, np.uint32), np.empty(longest, weights.dtype)
    for number, row in enumerate(rows):
        count = np.uint64(0)
        for at in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            slot = slots[np.uint64(columns[at])]
            picked[count], picked_values[count] = slot, values[at]
            count += np.uint64(slot > 0)
        combine(out, number, W, picked, picked_values, 0, count)
    for place in places:
        slots[np.uint64(place // LANES)] = 0


@kernel
def _margins(X: tuple, rows: Array, tree: Any, block: int, slots: Array) -> Array:
    """Return wᵀx for these rows and a block's nodes (rows × LANES). Both ways agree exactly."""
    first, end = tree.weight_starts[block], tree.weight_starts[block + 1]
    places, weights = tree.places[first:end], tree.weights[first:end]
    n_entries = 0
    for row in rows:
        n_entries += X[0][row + 1] - X[0][row]
    margins = np.empty((len(rows), LANES), weights.dtype)
    if _SEARCH_COST * n_entries <= len(places):
        _margins_by_search(X, rows, places, weights, margins)
    else:
        _margins_by_unpacking(X, rows, places, weights, slots, margins)
    return margins


@kernel(inline="always")
def _child_score(parent_score: float, log_odds: float) -> float:
    return parent_score / (1 + np.exp(-np.float64(log_odds)))


@kernel
def add_all_scores(X: tuple, rows: Array, tree: Any, slots: Array, out: Array) -> None:
    """Score every node, and add the leaves' scores to `out` (rows × labels)."""
    scores = np.ones((len(tree.labels), len(rows)))
    for parent in range(len(tree.labels)):
        for block in range(tree.block_starts[parent], tree.block_starts[parent + 1]):
            margins = _margins(X, rows, tree, block, slots)
            first = tree.node_starts[block]
            for node in range(first, tree.node_starts[block + 1]):
                for number in range(len(rows)):
                    log_odds = margins[number, node - first] + tree.intercepts[node]
                    scores[node, number] = _child_score(scores[parent, number], log_odds)
    for number in range(len(rows)):
        for node, label in enumerate(tree.labels):
            if label >= 0:
                out[number, label] += scores[node, number]


@kernel
def _score_children(
    X: tuple, rows: Array, tree: Any, slots: Array, nodes: Array, scores: Array
) -> tuple[Array, Array]:
    """Score the children of each pair of a row and a node, which has a score.

    Returns where each pair's children start, and their scores.
    """
    starts = np.zeros(len(nodes) + 1, np.int64)
    for pair, node in enumerate(nodes):
        starts[pair + 1] = starts[pair] + tree.child_starts[node + 1] - tree.child_starts[node]
    child_scores = np.empty(starts[-1])

    # A node takes all its rows at once, so that its weights are read only once.
    by_node = np.argsort(nodes, kind="mergesort")
    end = 0
    while end < len(by_node):
        start, parent = end, nodes[by_node[end]]
        while end < len(by_node) and nodes[by_node[end]] == parent:
            end += 1
        pairs = by_node[start:end]
        for block in range(tree.block_starts[parent], tree.block_starts[parent + 1]):
            margins = _margins(X, rows[pairs], tree, block, slots)
            first = tree.node_starts[block]
            for number, pair in enumerate(pairs):
                offset = starts[pair] + first - tree.child_starts[parent]
                for lane in range(tree.node_starts[block + 1] - first):
                    log_odds = margins[number, lane] + tree.intercepts[first + lane]
                    child_scores[offset + lane] = _child_score(scores[pair], log_odds)
    return starts, child_scores


@kernel
def _ranks_below(score: float, number: int, other_score: float, other_number: int) -> bool:
    return score < other_score or (score == other_score and number > other_number)


@kernel(inline="always")
def _replace_worst(scores: Array, numbers: Array, row: int, score: float, number: int) -> None:
    """Put an entry in a row's heap, in place of the worst, which is always the first."""
    place, size = 0, scores.shape[1]
    while 2 * place + 1 < size:
        child = 2 * place + 1
        if child + 1 < size and _ranks_below(
            scores[row, child + 1], numbers[row, child + 1], scores[row, child], numbers[row, child]
        ):
            child += 1
        if not _ranks_below(scores[row, child], numbers[row, child], score, number):
            break
        scores[row, place], numbers[row, place] = scores[row, child], numbers[row, child]
        place = child
    scores[row, place], numbers[row, place] = score, number


@kernel
def beam_search(
    X: tuple, rows: Array, tree: Any, slots: Array, width: int, labels: Array, scores: Array
) -> None:
    """Fill `labels` and `scores` (rows × k) with the best leaves that a beam of this width meets.

    Of labels that tie, the first stay. Each row's labels come in rising order.
    """
    n = len(rows)
    labels[:], scores[:] = -1, -1.0
    # The beams of all the rows, as pairs of a row's number and a node, in the order of the rows.
    numbers, nodes, node_scores = np.arange(n), np.zeros(n, np.int64), np.ones(n)
    while len(nodes):
        starts, child_scores = _score_children(X, rows[numbers], tree, slots, nodes, node_scores)
        beams, beam_scores = np.full((n, width), -1), np.full((n, width), -1.0)
        for pair, number in enumerate(numbers):
            first = tree.child_starts[nodes[pair]]
            for at in range(starts[pair], starts[pair + 1]):
                child, score = first + at - starts[pair], child_scores[at]
                label = tree.labels[child]
                if label < 0:
                    if _ranks_below(beam_scores[number, 0], beams[number, 0], score, child):
                        _replace_worst(beam_scores, beams, number, score, child)
                elif _ranks_below(scores[number, 0], labels[number, 0], score, label):
                    _replace_worst(scores, labels, number, score, label)
        filled = np.flatnonzero(beams.ravel() >= 0)
        numbers, nodes = filled // width, beams.ravel()[filled]
        node_scores = beam_scores.ravel()[filled]

    for number in range(n):
        if labels[number, 0] < 0:  # scores that are NaN took no place, and the caller must see them
            labels[number], scores[number] = np.arange(labels.shape[1]), np.nan
        order = np.argsort(labels[number])
        labels[number], scores[number] = labels[number][order], scores[number][order]
