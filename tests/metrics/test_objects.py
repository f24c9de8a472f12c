"""`evaluate` on what a notebook has: DataFrames, tags, top-k scores and `predict_proba`."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import f1_score, roc_auc_score

from mlbench import InputError, evaluate
from tests.matrices import SCORES, TAGS, TRUTH, stacked, top_two, warns_of

AUC = pytest.approx(roc_auc_score(TRUTH, SCORES))
NUMBERED = TRUTH.reset_index(drop=True)


def auc(*matrices, **options):
    return evaluate(*matrices, **options)["macro-auc"]


@pytest.mark.filterwarnings("ignore:scores", "ignore:predictions")
@given(st.permutations(range(40)), st.permutations(list(SCORES)), st.sampled_from(["", "prob_"]))
def test_frames_are_paired_by_name(rows, columns, prefix):
    scores = SCORES.iloc[rows][columns].add_prefix(prefix)
    found = evaluate(
        TRUTH, scores, SCORES.iloc[::-1, ::-1].gt(0.5).set_axis(TRUTH.columns[::-1], axis=1)
    )
    assert found["macro-auc"] == AUC
    assert found["macro-f1"] == pytest.approx(f1_score(TRUTH, SCORES > 0.5, average="macro"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("truth", "scores"),
    [
        (TRUTH, SCORES),
        (TRUTH, pd.DataFrame(SCORES.values)),
        (TRUTH.values, SCORES),
        (TRUTH.astype("Int64"), SCORES.astype("Float64")),
        (TRUTH.astype(pd.SparseDtype(int, 0)), SCORES.values),
        (TRUTH.set_axis(list("aab"), axis=1), SCORES.set_axis(list("aab"), axis=1)),
        (2 * TRUTH.values - 1, SCORES.values),
    ],
)
def test_where_no_names_disagree_the_order_holds_with_no_warning(truth, scores):
    assert auc(truth, scores) == AUC


@pytest.mark.parametrize(
    ("truth", "scores", "axis", "message"),
    [
        (TRUTH, SCORES.set_axis(["cost", "post", "back"], axis=1), "columns", "named 'billing'"),
        (TRUTH, SCORES.rename(index=lambda name: name + "x"), "rows", "no row is named 'r0'"),
        (NUMBERED.set_axis(range(39, -1, -1)), pd.DataFrame(SCORES.values), "rows", "Y.sort_index"),
    ],
)
def test_names_that_disagree_are_refused_unless_the_order_is_asked_for(
    truth, scores, axis, message
):
    with pytest.raises(InputError, match=f'{message}.*by_order="{axis}"'):
        evaluate(truth, scores)
    assert auc(truth, scores, by_order=axis) == AUC


@pytest.mark.parametrize("tags", [TAGS, list(TAGS), list(map(set, TAGS)), TAGS.str.join(",")])
def test_the_truth_and_the_predictions_may_be_tags(tags):
    found = evaluate(tags, SCORES.iloc[:, ::-1], [["billing"]] * 39 + [[]])
    predicted = np.outer(np.arange(40) < 39, [1, 0, 0])
    assert found["macro-auc"] == AUC
    assert found["micro-f1"] == pytest.approx(f1_score(TRUTH, predicted, average="micro"))


def test_tags_warn_of_the_order_that_unnamed_scores_are_taken_in():
    with warns_of("columns-paired-in-order", labels=sorted(TRUTH.columns)):
        assert auc(TAGS, SCORES.values) == AUC


@pytest.mark.parametrize("form", [np.array, sparse.csr_matrix, pd.DataFrame])
def test_rows_of_minus_one_are_left_out(form):
    truth = np.where(np.arange(40)[:, None] < 5, -1, TRUTH)
    with warns_of("unlabelled-rows", count=5) as told:
        found = auc(form(truth), SCORES.values)
    assert found == pytest.approx(roc_auc_score(TRUTH[5:], SCORES[5:]))
    assert told[0].filename == __file__


@pytest.mark.parametrize("form", ["csr", "coo", "lil"])
def test_what_sparse_scores_lack_ranks_last(form):
    scores, filled = top_two()
    with warns_of("absent-scores-rank-last"):
        found = evaluate(TRUTH.values, scores.asformat(form))
    assert found["macro-auc"] == pytest.approx(roc_auc_score(TRUTH, filled))
    assert found == pytest.approx(evaluate(TRUTH.values, filled))


def test_a_stored_zero_outranks_an_absent_score():
    scores = sparse.csr_matrix(([0.0], [1], [0, 1]), shape=(1, 3))
    assert evaluate([[0, 1, 0]], scores)["top-1"] == 1


def test_a_forests_list_of_probabilities_is_taken():
    forest = RandomForestClassifier(5, max_depth=2, random_state=0).fit(SCORES, TRUTH)
    listed = forest.predict_proba(SCORES)
    with warns_of("stacked-probabilities"):
        found = auc(TRUTH, listed)
    assert found == pytest.approx(roc_auc_score(TRUTH, np.transpose([p[:, 1] for p in listed])))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": [*stacked()[:2], np.ones((40, 1))]}, "a label that had one class"),
        ({"scores": np.ones((3, 40, 4))}, "its shape is 3 × 40 × 4"),
        ({"scores": SCORES.reset_index(names="other")}, "identifiers into its index"),
        ({"predictions": [["spam"]] * 40}, "the tag 'spam', which is no label"),
        ({"predictions": [["billing"], None] * 20}, "a list of strings for every row"),
        ({"scores": SCORES, "by_order": "row"}, "Did you mean 'rows'"),
    ],
)
def test_what_cannot_be_paired_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate(TRUTH, **arguments)


def test_the_first_unknown_axis_is_the_one_named():
    with pytest.raises(InputError, match="Unknown axis 'z'"):
        evaluate(TRUTH, SCORES, by_order=["rows", *"zyxwvu"])
