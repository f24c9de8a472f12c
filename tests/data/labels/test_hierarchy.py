"""A hierarchy's matrices agree with a plain walk of its graph."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mlbench import InputError
from mlbench.data import hierarchy as hierarchies
from mlbench.data.hierarchy import MAX_DEPTH, Hierarchy
from mlbench.data.labels import Labels
from mlbench.data.readers.links import Link, hierarchy_of
from tests.data.labels.walking import above, graphs, sets_of

SEEDS = st.integers(0, 2**16)


def of_sets(parents):
    marks = [[label in found for label in range(len(parents))] for found in parents]
    return Hierarchy(sparse.csr_matrix(marks))


def of_pairs(pairs):
    links = [Link(*pair, f"line {line}") for line, pair in enumerate(pairs, start=1)]
    return hierarchy_of([str(label) for label in range(np.max(pairs) + 1)], links)


@given(graphs())
def test_ancestors_and_depths(parents):
    def depth(label):
        return 1 + max(map(depth, parents[label]), default=0)

    hierarchy, labels = of_sets(parents), range(len(parents))
    assert sets_of(hierarchy.ancestors) == [above(parents, label) for label in labels]
    assert hierarchy.ancestors.has_canonical_format
    assert hierarchy.depths.tolist() == list(map(depth, labels))


@given(graphs(), SEEDS)
def test_closing_adds_just_the_ancestors(parents, seed):
    marks = np.random.default_rng(seed).random((5, len(parents))) < 0.3
    expected = [set().union(*(above(parents, label) for label in row)) for row in sets_of(marks)]
    for given_marks in (marks, sparse.csr_matrix(marks)):
        closed = of_sets(parents).closed(given_marks)
        assert (sets_of(closed), closed.dtype) == (expected, bool)
        assert sparse.issparse(closed) == sparse.issparse(given_marks)


@given(graphs(), SEEDS, st.sampled_from([np.float32, np.float64]))
def test_a_score_rises_to_the_highest_below_it(parents, seed, dtype):
    """Stored scores may be zero or negative, and an absent one is lower than any."""
    random, labels = np.random.default_rng(seed), range(len(parents))
    scores = random.integers(-2, 3, (4, len(parents))).astype(dtype)
    is_stored = random.random(scores.shape) < 0.4
    below = [[other for other in labels if label in above(parents, other)] for label in labels]

    def highest(values):
        return np.array([[max(row[each] for each in group) for group in below] for row in values])

    hierarchy, before = of_sets(parents), scores.copy()
    assert np.array_equal(hierarchy.consistent(scores), highest(scores))
    assert np.array_equal(scores, before)

    stored = sparse.csr_matrix((scores[is_stored], is_stored.nonzero()), scores.shape)
    raised = hierarchy.consistent(stored).tocoo()
    found = np.full(scores.shape, -np.inf)
    found[raised.row, raised.col] = raised.data
    assert np.array_equal(found, highest(np.where(is_stored, scores, -np.inf)))
    assert raised.dtype == dtype


@given(graphs(), st.data())
def test_the_children_of_a_label_that_is_left_out_get_its_parents(parents, data):
    kept = sorted(data.draw(st.sets(st.sampled_from(range(len(parents))), min_size=1)))

    def nearest(label):
        found = ({kept.index(up)} if up in kept else nearest(up) for up in parents[label])
        return set().union(*found)

    taken, expected = of_sets(parents).take(kept), list(map(nearest, kept))
    assert sets_of(taken.parents) == expected if any(expected) else taken is None


def test_a_present_child_settles_an_unknown_parent():
    Y, known = np.array([[0, 1], [0, 0]]), np.array([[False, True], [False, True]])
    flat = Labels.of(Y, known)
    closed = Labels(flat.present, flat.unknown, hierarchy=of_sets([set(), {0}])).closed()
    assert sets_of(closed.present) == [{0, 1}, set()]
    assert sets_of(closed.unknown) == [set(), {0}]


def test_many_ways_to_one_ancestor_do_not_cancel_out():
    """A product of bytes would overflow to zero at 256."""
    pairs = [(middle, 0) for middle in range(2, 258)] + [(1, middle) for middle in range(2, 258)]
    assert sets_of(of_pairs(pairs).ancestors)[1] == set(range(258))


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=1, max_size=8))
def test_just_the_cycles_are_refused_and_at_a_line_of_theirs(pairs):
    reach = set(pairs)
    for _ in pairs:
        reach |= {(low, high) for low, middle in reach for same, high in pairs if same == middle}
    lines = [line for line, (child, up) in enumerate(pairs, start=1) if (up, child) in reach]
    if lines:
        with pytest.raises(InputError, match=f"line {lines[-1]}: .* cycle"):
            of_pairs(pairs)
    else:
        assert set(zip(*of_pairs(pairs).parents.nonzero(), strict=True)) == set(pairs)


def test_a_long_cycle_is_abridged():
    with pytest.raises(InputError, match=r"'999' is below '0' .* \.\.\. is below '999'\.") as error:
        of_pairs([(label, (label + 1) % 1000) for label in range(1000)])
    assert len(str(error.value)) < 200


def test_a_chain_is_refused_where_it_passes_the_limit():
    chain = [(label, label - 1) for label in range(1, 20_000)]
    assert of_pairs(chain[: MAX_DEPTH - 1]).depths.max() == MAX_DEPTH
    with pytest.raises(InputError, match=f"line {MAX_DEPTH}: .* limit of {MAX_DEPTH} levels"):
        of_pairs(chain)


def test_too_many_ancestors_are_refused_before_they_are_listed(monkeypatch):
    monkeypatch.setattr(hierarchies, "MAX_ANCESTORS", 1000)
    hourglass = [(0, top) for top in range(1, 50)] + [(leaf, 0) for leaf in range(50, 100)]
    with pytest.raises(InputError, match=r"line 50: .* ancestors pass the limit of 1,000"):
        of_pairs(hourglass)
