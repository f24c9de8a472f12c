"""Scoring rows by a label tree, whose arrays `label_tree/tree.py` describes."""

from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.solvers.compiled import kernel
from mlbench.solvers.compiled.lanes import combine
from mlbench.solvers.lane_count import LANES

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


@kernel(inline="always")
def _least_log_odds(parent_score: float, score_to_beat: float) -> float:
    """Return log-odds below which a child cannot reach a score. Few children then need an `exp`."""
    if not 0 < score_to_beat < 0.999 * parent_score:
        return -np.inf
    return np.log(score_to_beat / (parent_score - score_to_beat)) - 1e-6


@kernel
def _offer_children(
    tree: Any, block: int, margins: Array, numbers: Array, parent_scores: Array, heaps: tuple
) -> None:
    """Put a block's nodes in the heaps of the rows `numbers`, wherever they beat the worst."""
    beams, beam_scores, labels, scores = heaps
    node_labels, intercepts = tree.labels, tree.intercepts
    first, end = tree.node_starts[block], tree.node_starts[block + 1]
    has_only_leaves = node_labels[first:end].min() >= 0
    for at, number in enumerate(numbers):
        to_beat = scores[number, 0]
        if not has_only_leaves:
            to_beat = min(to_beat, beam_scores[number, 0])
        least = _least_log_odds(parent_scores[at], to_beat)
        for node in range(first, end):
            log_odds = margins[at, node - first] + intercepts[node]
            if log_odds < least:
                continue
            score, label = _child_score(parent_scores[at], log_odds), node_labels[node]
            if label < 0:
                if _ranks_below(beam_scores[number, 0], beams[number, 0], score, node):
                    _replace_worst(beam_scores, beams, number, score, node)
            elif _ranks_below(scores[number, 0], labels[number, 0], score, label):
                _replace_worst(scores, labels, number, score, label)


@kernel
def beam_search(
    X: tuple, rows: Array, tree: Any, slots: Array, width: int, labels: Array, scores: Array
) -> None:
    """Fill `labels` and `scores` (rows × k) with the best leaves that a beam of this width meets.

    Of labels that tie, the first stay. A row that meets fewer than k has −1 in its first place.
    """
    n = len(rows)
    labels[:], scores[:] = -1, -1.0
    # The beams of all the rows, as pairs of a row's number and a node, in the order of the nodes.
    numbers, nodes, node_scores = np.arange(n), np.zeros(n, np.int32), np.ones(n)
    while len(nodes):
        beams, beam_scores = np.full((n, width), -1, np.int32), np.full((n, width), -1.0)
        heaps = beams, beam_scores, labels, scores
        end = 0
        while end < len(nodes):
            # A node takes all its rows at once, so that its weights are read only once.
            start, parent = end, nodes[end]
            while end < len(nodes) and nodes[end] == parent:
                end += 1
            reaching, parent_scores = numbers[start:end], node_scores[start:end]
            for block in range(tree.block_starts[parent], tree.block_starts[parent + 1]):
                margins = _margins(X, rows[reaching], tree, block, slots)
                _offer_children(tree, block, margins, reaching, parent_scores, heaps)
        numbers, nodes, node_scores = _pairs_by_node(beams, beam_scores)


@kernel
def _pairs_by_node(beams: Array, beam_scores: Array) -> tuple[Array, Array, Array]:
    """List the rows, nodes and scores of the beams' filled places, sorted by counting nodes."""
    lowest, highest = 2**31, -1
    for node in beams.flat:
        if node >= 0:
            lowest, highest = min(lowest, node), max(highest, node)
    starts = np.zeros(max(highest - lowest, 0) + 2, np.int64)
    for node in beams.flat:
        if node >= 0:
            starts[node - lowest + 1] += 1
    for at in range(1, len(starts)):
        starts[at] += starts[at - 1]

    count = starts[-1]
    numbers, nodes, scores = np.empty(count, np.int64), np.empty(count, np.int32), np.empty(count)
    for number in range(len(beams)):
        for place, node in enumerate(beams[number]):
            if node >= 0:
                at = starts[node - lowest]
                numbers[at], nodes[at], scores[at] = number, node, beam_scores[number, place]
                starts[node - lowest] += 1
    return numbers, nodes, scores
