"""`hierarchical-f1`, against sets of ancestors that are found by walking up."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score

import mlbench
from mlbench._utils.errors import InputError
from mlbench.data.hierarchy import Hierarchy
from mlbench.data.labels import Labels
from mlbench.metrics.registry import SET_METRICS, TUNED_METRICS, rule_of
from mlbench.metrics.resampling import of_rows
from mlbench.metrics.scores import ScoredRows

NAME = "hierarchical-f1"
VOCABULARY = pd.DataFrame(
    {"label": ["animal", "cat", "dog", "sea"], "parent": ["", "animal", "animal", ""]}
)
TRUTH = pd.DataFrame(np.eye(3, dtype=int), columns=["sea", "cat", "dog"])
PREDICTED = pd.DataFrame([[1, 0, 0], [0, 1, 0], [0, 1, 0]], columns=TRUTH.columns)


def with_ancestors(marks, parents):
    closed = marks.copy()
    for row in closed:
        waiting = list(np.flatnonzero(row))
        while waiting:
            above = np.flatnonzero(parents[waiting.pop()])
            row[above] = True
            waiting.extend(above)
    return closed


@given(st.integers(0, 2**32 - 1), st.booleans(), st.booleans())
@settings(max_examples=40, derandomize=True, deadline=None)
def test_it_is_micro_f1_of_the_ancestors_in_any_draw(seed, is_sparse, has_unknown):
    random = np.random.default_rng(seed)
    parents = np.tril(random.random((7, 7)) < 0.3, -1)
    truth, tags = random.random((2, 12, 7)) < 0.2
    truth = with_ancestors(truth, parents)
    known = truth | (random.random(truth.shape) < (0.7 if has_unknown else 1))
    unknown = sparse.csr_matrix(~known) if has_unknown else None
    hierarchy = Hierarchy(sparse.csr_matrix(parents))
    labels = Labels(sparse.csr_matrix(truth), unknown, hierarchy=hierarchy)
    output = sparse.csr_matrix(tags) if is_sparse else tags

    def expected(rows):
        closed = with_ancestors(tags, parents)
        return pytest.approx(f1_score(truth[rows][known[rows]], closed[rows][known[rows]]))

    assert SET_METRICS[NAME](labels, output) == expected(slice(None))
    rows = random.integers(12, size=12)
    assert of_rows(NAME, ScoredRows(labels, output))(rows) == expected(rows)


def test_it_judges_the_tags_of_micro_f1():
    assert rule_of(NAME) == "micro-f1"
    assert NAME not in TUNED_METRICS


def test_without_a_hierarchy_it_is_absent():
    assert NAME not in mlbench.evaluate(TRUTH, predictions=PREDICTED)
    with pytest.raises(InputError, match="needs a hierarchy"):
        mlbench.evaluate(TRUTH, predictions=PREDICTED, metrics=NAME)


@pytest.mark.filterwarnings("ignore:.*no column for animal")
@pytest.mark.parametrize(
    "predictions",
    [
        PREDICTED,
        PREDICTED[["dog", "sea", "cat"]],
        PREDICTED.to_numpy(),
        PREDICTED.assign(animal=0),
        [["sea"], ["cat"], ["cat"]],
    ],
)
def test_a_vocabulary_gives_the_truth_its_ancestors(predictions):
    found = mlbench.evaluate(TRUTH, predictions=predictions, vocabulary=VOCABULARY)
    # Of 5 true labels, 3 tags hit 2. With their ancestors, 5 tags hit 4.
    assert (found["micro-f1"], found[NAME]) == pytest.approx((4 / 8, 8 / 10))


def test_a_mask_and_training_labels_follow_the_labels_to_their_new_places():
    vocabulary = pd.DataFrame({"label": ["top", "2", "1", "0"], "parent": ["", "top", "top", ""]})
    Y, scores = TRUTH.to_numpy(), PREDICTED.to_numpy() + np.array([0.1, 0.2, 0.3])
    mask = np.array([[1, 1, 1], [1, 1, 1], [1, 0, 1]], bool)
    Y_train = np.repeat(Y, [20, 5, 1], axis=0)
    with pytest.warns(UserWarning, match="no column for top"):
        found = mlbench.evaluate(Y, scores, mask=mask, Y_train=Y_train, vocabulary=vocabulary)

    def with_top(matrix, column):
        return np.c_[matrix, column]

    expected = mlbench.evaluate(
        with_top(Y, Y[:, 1:].any(axis=1)),
        with_top(scores, np.full(3, -np.inf)),
        mask=with_top(mask, np.ones(3, bool)),
        Y_train=with_top(Y_train, Y_train[:, 1:].any(axis=1)),
    )
    assert found == pytest.approx(expected)
