"""Matrices whose names, shapes or marks could give a wrong score in silence."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from sklearn.metrics import f1_score, roc_auc_score

from mlbench.notes.pairing import columns_paired_in_order, rows_only_numbered, truth_names_no_labels
from mlbench.notes.tables import unlabelled_rows
from tests.matrices import SCORES, TAGS, TRUTH, stacked, top_two

AUC = roc_auc_score(TRUTH, SCORES)


@pytest.fixture
def evaluate(mlbench):
    """Save the matrices, and return the metrics and the notes, or else the refusal."""

    def save(name, matrix):
        with Path(name).open("wb") as file:
            if sparse.issparse(matrix):
                sparse.save_npz(file, matrix)
            elif isinstance(matrix, np.ndarray):
                np.save(file, matrix)
            else:
                matrix.to_csv(file)
        return f"--{name}={name}"

    def run(truth, scores, *flags, predictions=None, status=0):
        given = {"truth": truth, "scores": scores, "predictions": predictions}
        files = [save(name, matrix) for name, matrix in given.items() if matrix is not None]
        result = mlbench("evaluate", *files, "--drop=id", *flags, "--format=json", status=status)
        told = " ".join(result.stderr.split())
        return told if status else json.loads(result.stdout)["metrics"] | {"notes": told}

    return run


@settings(max_examples=15)
@given(
    st.permutations(range(len(SCORES))),
    st.permutations(list(SCORES)),
    st.sampled_from(["{}", "prob_{}", "{} score", "P({})"]),
    st.sampled_from(["id", None]),
)
def test_names_pair_the_rows_and_columns_in_any_order(evaluate, rows, columns, spelling, heading):
    scores = SCORES.iloc[rows][columns].rename(columns=spelling.format).rename_axis(heading)
    assert evaluate(TRUTH, scores)["macro-auc"] == pytest.approx(AUC)


@pytest.mark.parametrize(("relation", "flags"), [("r", ["--labels=first:3"]), ("'r: -C 3'", [])])
def test_an_attribute_names_the_rows_of_an_arff_truth(evaluate, relation, flags):
    lines = [f"@relation {relation}", *(f"@attribute {name} {{0,1}}" for name in TRUTH)]
    lines += [f"@attribute id {{{','.join(TRUTH.index)}}}", "@attribute x real", "@data"]
    lines += [",".join([*map(str, row), name, "1"]) for name, row in TRUTH.astype(int).iterrows()]
    Path("t.arff").write_text("\n".join(lines))
    assert evaluate(None, SCORES[::-1], "--truth=t.arff", *flags)["macro-auc"] == pytest.approx(AUC)


@pytest.mark.parametrize(
    ("scores", "axis", "message"),
    [
        (SCORES.set_axis(["cost", "post", "back"], axis=1), "columns", "named 'billing'"),
        (SCORES.rename(index=lambda name: name + "x"), "rows", "no row is named 'r0'"),
        (SCORES.rename(index={"r1": "r0"}), "rows", "'r0' names several rows"),
    ],
)
def test_names_that_disagree_are_refused_unless_the_order_is_asked_for(
    evaluate, scores, axis, message
):
    refusal = evaluate(TRUTH, scores, status=2)
    assert message in refusal
    assert f"--by-order {axis}" in refusal
    assert evaluate(TRUTH, scores, f"--by-order={axis}")["macro-auc"] == pytest.approx(AUC)


def test_names_that_only_count_leave_the_order_with_a_note(evaluate):
    scores = SCORES.reset_index(drop=True).set_axis(["V1", "V2", "V3"], axis=1)
    found = evaluate(TRUTH, scores)
    assert found["macro-auc"] == pytest.approx(AUC)
    assert rows_only_numbered("scores") in found["notes"]
    assert columns_paired_in_order("scores", list(TRUTH)) in found["notes"]


def test_long_identifiers_are_told_apart(evaluate):
    ids = pd.Index(10**18 + np.arange(len(TRUTH)), name="id")
    found = evaluate(TRUTH.set_axis(ids), SCORES.set_axis(ids)[::-1])
    assert found["macro-auc"] == pytest.approx(AUC)


@pytest.mark.parametrize("axis", ["rows", "columns"])
def test_scores_and_predictions_must_agree_where_the_truth_has_no_names(evaluate, axis):
    cut = (SCORES > 0.5) * 1
    cut = cut[::-1] if axis == "rows" else cut.iloc[:, ::-1]
    scores, cut = (frame.rename(index={"r0": "first"}) for frame in (SCORES, cut))
    assert f"its {axis} are not named" in evaluate(TRUTH.values, scores, predictions=cut, status=2)


@pytest.mark.parametrize("mark", [" ", ",", "#"])
def test_the_truth_may_be_tags(evaluate, mark):
    flags = "--labels=tags:tags", *(["--tag-separator=#"] if mark == "#" else [])
    found = evaluate(TAGS.str.join(mark), SCORES.iloc[::-1, ::-1], *flags)
    assert found["macro-auc"] == pytest.approx(AUC)


def test_a_scored_label_that_no_row_is_tagged_with_counts_as_false(evaluate):
    scores = SCORES.assign(spam=np.where(np.arange(40) < 3, 0.9, 0.1))
    found = evaluate(TAGS.str.join(","), scores, "--labels=tags:tags")
    expected = f1_score(TRUTH.assign(spam=0), scores > 0.5, average="micro")
    assert found["micro-f1"] == pytest.approx(expected)


def test_predictions_may_be_tags_too(evaluate):
    cut = (SCORES > 0.5).assign(refund=False)
    tags = cut.apply(lambda row: ",".join(row.index[row]), axis=1).rename("tags")
    found = evaluate(TAGS.str.join(","), None, "--labels=tags:tags", predictions=tags[::-1])
    assert found["macro-f1"] == pytest.approx(f1_score(TRUTH, cut, average="macro"))


def test_the_truth_may_be_a_table_with_features(evaluate):
    table = TRUTH.assign(age=np.arange(len(TRUTH)) / 2)
    found = evaluate(table, SCORES[::-1], "--labels=first:3")
    assert found["macro-auc"] == pytest.approx(AUC)


@pytest.mark.parametrize("scores", [SCORES, SCORES[::-1], SCORES[5:], SCORES.values])
def test_rows_of_minus_one_are_left_out(evaluate, scores):
    truth = TRUTH.copy()
    truth[:5] = -1
    found = evaluate(truth, scores)
    assert found["macro-auc"] == pytest.approx(roc_auc_score(TRUTH[5:], SCORES[5:]))
    assert unlabelled_rows("truth", 5) in found["notes"]


def test_minus_one_means_no_only_where_there_is_no_zero(evaluate):
    assert evaluate(2 * TRUTH - 1, SCORES)["macro-auc"] == pytest.approx(AUC)
    truth = TRUTH.copy()
    truth.iloc[2, 1] = -1
    assert "line 4: the label 'delivery' is -1" in evaluate(truth, SCORES, status=2)


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_what_sparse_scores_lack_ranks_last(evaluate, form):
    scores, filled = top_two()
    found = evaluate(TRUTH.values, scores.asformat(form), "--threshold=-0.7", "--method=top")
    assert found["macro-auc"] == pytest.approx(roc_auc_score(TRUTH, filled))
    assert found["top-1"] == pytest.approx(TRUTH.values[range(40), filled.argmax(axis=1)].mean())
    assert found["micro-f1"] == pytest.approx(f1_score(TRUTH, filled > -0.7, average="micro"))


@pytest.mark.parametrize("axes", [(0, 1, 2), (1, 0, 2)])
def test_a_stacked_predict_proba_gives_its_probabilities_of_yes(evaluate, axes):
    found = evaluate(TRUTH.values, np.transpose(stacked(), axes))
    assert found["macro-auc"] == pytest.approx(AUC)


def test_any_other_three_dimensions_are_named(evaluate):
    assert "its shape is 3 × 40 × 2" in evaluate(TRUTH.values, np.array(stacked()) * 3, status=2)


def test_a_truth_with_no_names_says_which_order_it_was_taken_to_have(evaluate):
    notes = evaluate(TRUTH.values, SCORES.iloc[:, ::-1])["notes"]
    assert truth_names_no_labels("scores", ["refund", "delivery", "billing"]) in notes


def test_a_column_with_no_tags_is_no_truth(evaluate):
    empty = TAGS.str.join("").str[:0]
    assert "no row has a tag" in evaluate(empty, SCORES, "--labels=tags:tags", status=2)


def test_a_lone_column_of_words_is_suggested_as_tags(evaluate):
    assert "give --labels 'tags:tags'" in evaluate(TAGS.str.join(" "), SCORES, status=2)


@pytest.mark.parametrize("kind", ["json", "parquet", "excel"])
@pytest.mark.parametrize("truth", ["matrix", "tags", "dataset"])
def test_names_are_paired_in_every_format_of_table(mlbench, kind, truth):
    frame, labels = {
        "matrix": (TRUTH, ()),
        "tags": (TAGS.str.join(",") if kind == "excel" else TAGS, ["--labels=tags:tags"]),
        "dataset": (TRUTH.assign(age=np.arange(40) / 2), ["--labels=first:3"]),
    }[truth]
    options = {"json": {"orient": "records", "lines": True}}.get(kind, {"index": False})
    for name, table in (("truth.xlsx", frame), ("scores.xlsx", SCORES.iloc[::-1, ::-1])):
        getattr(table.reset_index(), f"to_{kind}")(name, **options)
    files = "--truth=truth.xlsx", "--scores=scores.xlsx"
    printed = mlbench("evaluate", *files, *labels, "--drop=id", "--format=json").stdout
    assert json.loads(printed)["metrics"]["macro-auc"] == pytest.approx(AUC)


def test_a_parquet_files_unnamed_index_names_its_rows(evaluate):
    SCORES.rename_axis(None)[::-1].to_parquet("scores.parquet")
    assert evaluate(TRUTH, None, "--scores=scores.parquet")["macro-auc"] == pytest.approx(AUC)


def test_a_named_dataset_pairs_rows_as_its_file_does(evaluate):
    TRUTH.assign(x=1).to_csv("t.csv")
    Path("datasets.yaml").write_text(
        "datasets:\n  mine: {path: t.csv, labels: 'first:3', drop: [id]}"
    )
    assert evaluate(None, SCORES[::-1], "--truth=mine")["macro-auc"] == pytest.approx(AUC)


def test_the_default_index_of_a_parquet_file_names_its_rows(evaluate):
    TRUTH.reset_index(drop=True).to_parquet("t.parquet")
    SCORES.reset_index(drop=True)[::-1].to_parquet("s.parquet")
    found = evaluate(None, None, "--truth=t.parquet", "--scores=s.parquet")
    assert found["macro-auc"] == pytest.approx(AUC)


def test_a_dropped_name_shows_a_header_that_only_counts(evaluate):
    scores = SCORES.set_axis(range(3), axis=1)
    assert evaluate(TRUTH, scores)["macro-auc"] == pytest.approx(AUC)
