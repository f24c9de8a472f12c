"""`evaluate` on files that invite a wrong score. scikit-learn gives the right ones."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow.parquet import write_table
from sklearn.metrics import f1_score, roc_auc_score

import mlbench as package
from tests.cli import test_evaluate_files as shared
from tests.cli.test_evaluate_files import (
    AUC,
    F1,
    LABELS,
    SHUFFLED,
    TAGS,
    TEXTS,
    N,
    P,
    S,
    Y,
    advised,
    save,
    tags,
    wide,
)

score, refusal = shared.score, shared.refusal
RANKED = np.argsort(-S, axis=1)


def numbered(matrix, prefix=""):
    return {f"{prefix}{at}": column * 1 for at, column in enumerate(matrix.T)}


# Which columns are the output


@pytest.mark.parametrize(
    ("kind", "own"),
    [
        ("scores", numbered(S)),
        ("scores", {"out": S.tolist()}),
        ("predictions", numbered(P, "p")),
        ("predictions", {"out": (P * 1).tolist()}),
    ],
)
@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_copy_of_the_truth_beside_unnamed_output_is_refused(score, refusal, kind, own, suffix):
    columns = {"body": TEXTS} | wide(Y)
    truth, file = save("t.csv", columns), {kind: save(f"o.{suffix}", columns | own)}
    other, as_is = advised(refusal(truth, **file))
    assert score(truth, other, **file)["micro-f1"] == F1
    assert score(truth, as_is, **file)["micro-f1"] == 1


def test_output_with_no_mistake_is_scored_if_nothing_else_could_be_meant(score):
    columns = {"body": TEXTS, "tags": tags(Y, mark=";")}
    perfect = save("p.csv", columns | {"id": np.arange(N) + 5, "model": "v2"})
    assert score(save("t.csv", columns), TAGS, predictions=perfect)["micro-f1"] == 1


@pytest.mark.parametrize(
    ("kind", "matrix", "extra"),
    [("scores", S, S.max(axis=1)), ("predictions", P, (P == Y).all(axis=1) * 1)],
)
def test_a_summary_beside_the_labels_does_not_become_one(score, refusal, kind, matrix, extra):
    truth = save("t.jsonl", {"id": np.arange(N) * 3, "tags": tags(Y)})
    file = {kind: save("o.csv", wide(matrix) | {"extra": extra})}
    as_summary, as_label = advised(refusal(truth, TAGS, **file))
    assert score(truth, TAGS, as_summary, **file)["micro-f1"] == F1
    with_label = f1_score(np.c_[Y, [0] * N], np.c_[P, extra > 0.5], average="micro")
    assert score(truth, TAGS, as_label, **file)["micro-f1"] == pytest.approx(with_label)


def test_scores_that_are_given_as_predictions_are_refused(refusal):
    assert "Give it as --scores" in refusal(
        save("t.csv", wide(Y)), predictions=save("s.csv", wide(S))
    )


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_labels_and_their_scores_may_be_two_lists(score, refusal, suffix):
    columns = {
        "sequence": TEXTS,
        "labels": np.array(LABELS)[RANKED].tolist(),
        "scores": [list(row) for row in np.take_along_axis(S, RANKED, axis=1)],
    }
    truth, file = save("t.csv", {"body": TEXTS} | wide(Y)), save(f"s.{suffix}", columns, SHUFFLED)
    for flags in ([], ["--score-columns=scores"]):
        assert score(truth, *flags, scores=file)["macro-auc"] == AUC
    assert "Give it as --scores" in refusal(truth, predictions=file)


LISTED = [[{"label": LABELS[at], "score": S[row, at]} for at in RANKED[row]] for row in range(N)]


@pytest.mark.parametrize(
    ("kind", "rows"), [("scores", LISTED), ("scores", S.tolist()), ("predictions", tags(P))]
)
def test_jsons_rows_may_be_lists(score, kind, rows):
    Path("o.json").write_text(json.dumps(rows, indent=1))
    Path("o.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    for name in ("o.json", "o.jsonl"):
        assert score(save("t.csv", wide(Y)), **{kind: name})["micro-f1"] == F1


# Headers


def test_pandas_numbers_above_a_few_columns_are_no_row(score, refusal):
    def expected(width):
        return pytest.approx(f1_score(Y[:, :width], P[:, :width], average="micro"))

    def files(width):
        return save("t.csv", numbered(Y[:, :width])), save("s.csv", numbered(S[:, :width]))

    truth, scores = files(3)
    assert score(truth, scores=scores)["micro-f1"] == expected(3)
    truth, scores = files(2)
    assert "give --header" in refusal(truth, scores=scores)
    assert score(truth, "--header", scores=scores)["micro-f1"] == expected(2)
    named = save("named.csv", {"a": Y[:, 0] * 1, "b": Y[:, 1] * 1})
    assert score(named, scores=scores)["micro-f1"] == expected(2)


def test_a_workbooks_labels_may_be_numbers(score):
    scores = save(
        "s.xlsx", {"row": np.arange(N) + 1} | dict(zip(["1", "5", "7", "20"], S.T, strict=True))
    )
    truth = save("t.jsonl", {"tags": tags(Y, [1, 5, 7, 20])})
    assert score(truth, TAGS, scores=scores)["macro-auc"] == AUC


def test_a_series_of_tags_needs_no_name(score):
    pd.Series(tags(P, mark=";")).to_csv("p.csv")
    assert score(save("t.csv", wide(Y)), predictions="p.csv")["micro-f1"] == F1


# Labels


def test_other_words_never_become_part_of_the_tags(score, refusal):
    truth = save("t.jsonl", {"tags": tags(Y)})
    cells = [f"tags for {cell}" for cell in tags(P | Y, mark=",")]
    file = save("p.csv", {"tags": cells})
    (as_tags,) = advised(refusal(truth, TAGS, predictions=file))
    assert score(truth, TAGS, as_tags, predictions=file)["subset-accuracy"] == 0
    lines = [f"T-{row}\t{cell}" for row, cell in enumerate(tags(Y, mark=","))]
    Path("p.tsv").write_text("\n".join(lines))
    assert "23 rows" in refusal(truth, TAGS, predictions="p.tsv")


def test_a_column_of_classes_is_named_with_the_right_flag(score, refusal):
    truth = save("t.jsonl", {"tags": tags(Y, range(4))})
    file = save("p.csv", {"best": S.argmax(axis=1), "confidence": S.max(axis=1)})
    found = score(truth, TAGS, *advised(refusal(truth, TAGS, predictions=file)), predictions=file)
    assert found["micro-f1"] == pytest.approx(f1_score(Y, shared.BEST, average="micro"))


@pytest.mark.parametrize("mark", "._-")
def test_other_marks_may_stand_between_a_labels_words(score, mark):
    names = [label.replace(" ", mark) for label in LABELS]
    scores = save("s.csv", dict(zip(names[::-1], S.T[::-1], strict=True)))
    predictions = save("p.csv", {"out": tags(P, names, ";")})
    for truth, *flags in ([save("t.csv", wide(Y))], [save("t.jsonl", {"tags": tags(Y)}), TAGS]):
        found = score(truth, *flags, scores=scores, predictions=predictions)
        assert (found["micro-f1"], found["macro-auc"]) == (F1, AUC)


@pytest.mark.parametrize("with_unused", [False, True])
def test_numbered_output_follows_the_classes_that_the_truth_declares(score, with_unused):
    names = LABELS[::-1] + ["spam"] * with_unused
    feature = {"feature": {"names": names, "_type": "ClassLabel"}, "_type": "Sequence"}
    metadata = {"huggingface": json.dumps({"info": {"features": {"tags": feature}}})}
    write_table(pa.table({"tags": tags(Y, range(4))}, metadata=metadata), "t.parquet")
    scores = np.c_[S, S / 9][:, : len(names)]
    np.save("s.npy", scores)
    predictions = save("p.csv", {"out": tags(P, range(4))})
    for file in ("s.npy", save("s.csv", dict(reversed(numbered(scores, "LABEL_").items())))):
        found = score("t.parquet", TAGS, scores=file, predictions=predictions)
        assert (found["micro-f1"], found["macro-auc"]) == (F1, AUC)
    np.save("ours.npy", S[:, ::-1])
    assert score("t.parquet", TAGS, "--by-order=columns", scores="ours.npy")["macro-auc"] == AUC


def test_labels_that_differ_only_in_such_marks_stay_apart():
    found = package.evaluate([["a-b"], ["a_b"]], predictions=[["a_b"], ["a_b"]])
    assert found["micro-f1"] == 0.5


def test_a_true_label_with_a_slip_is_not_passed_over(refusal):
    columns = wide(Y) | {"billing": np.where(np.arange(N) < 5, 0.5, Y[:, 0])}
    scores = save("s.csv", wide(S, "p_"))
    assert "'billing' is 0.5" in refusal(save("t.csv", columns), scores=scores)


def test_a_true_label_that_is_never_no_is_refused(score, refusal):
    truth = save("t.csv", wide(Y) | {"login": np.where(Y[:, 2], "1", "")})
    np.save("s.npy", S)
    as_no, without = advised(refusal(truth, "--keep-unknown", scores="s.npy"))
    assert score(truth, "--keep-unknown", as_no, scores="s.npy")["macro-auc"] == AUC
    others = pytest.approx(roc_auc_score(Y[:, [0, 1, 3]], S[:, [0, 1, 3]]))
    assert score(truth, "--keep-unknown", without, scores="s.npy")["macro-auc"] == others


def test_some_of_the_labels_may_be_scored_alone(score):
    truth, predictions = save("t.csv", wide(Y)), save("p.csv", wide(P) | {"billing": [1] * N})
    found = score(truth, "--labels=last:3", predictions=predictions)
    assert found["micro-f1"] == pytest.approx(f1_score(Y[:, 1:], P[:, 1:], average="micro"))


# Rows

IMAGES = [f"{n * 7 % 31}.jpg" for n in range(N)]
MEASURED = np.random.default_rng(0).random(N)


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({"image": IMAGES}, {"path": [f"data/{name}" for name in IMAGES]}),
        ({"body": TEXTS}, {"start": [text[:18] for text in TEXTS]}),
        ({"body": TEXTS}, {"body": [text.replace(",", "") for text in TEXTS]}),
        ({"x": MEASURED}, {"x": MEASURED.round(3)}),
        ({"x": MEASURED}, {"x": MEASURED.astype(np.float32)}),
    ],
)
def test_an_altered_copy_of_a_column_speaks_for_or_against_the_order(score, refusal, ours, theirs):
    truth, columns = save("t.csv", ours | wide(Y)), theirs | wide(P)
    assert score(truth, predictions=save("p.csv", columns))["micro-f1"] == F1
    assert "--by-order rows" in refusal(truth, predictions=save("p.csv", columns, SHUFFLED))


@pytest.mark.parametrize("heading", ["idx", "original position"])
def test_shuffled_numbers_of_the_rows_speak_under_any_heading(score, refusal, heading):
    truth, columns = save("t.csv", wide(Y)), wide(S) | {heading: np.arange(N)}
    assert "sort the rows" in refusal(truth, scores=save("s.csv", columns, SHUFFLED))
    assert score(truth, scores=save("s.csv", columns))["macro-auc"] == AUC


def test_a_day_names_its_row_in_any_format(score):
    days = {"day": pd.date_range("2025-01-01", periods=N)}
    truth, scores = save("t.parquet", days | wide(Y)), save("s.csv", days | wide(S), SHUFFLED)
    assert score(truth, scores=scores)["macro-auc"] == AUC


# Python


@pytest.mark.filterwarnings("ignore:.*put in the truth's order")
@pytest.mark.parametrize(
    "scores",
    [
        LISTED,
        [dict(zip(LABELS, row, strict=True)) for row in S],
        [list(zip(LABELS, row, strict=True)) for row in S],
        pd.Series(list(S)),
        pa.table(dict(reversed(wide(S).items()))),
        pd.DataFrame({"id": np.arange(N) + 9} | wide(S)).iloc[SHUFFLED].reset_index(drop=True),
    ],
)
def test_python_takes_scores_as_libraries_return_them(scores):
    truth = pd.DataFrame(wide(Y), index=pd.Index(np.arange(N) + 9, name="id"))
    assert package.evaluate(truth, scores)["macro-auc"] == AUC


# Values that are not what they seem


def test_a_word_for_no_tags_is_no_label(score, refusal):
    truth = save("t.jsonl", {"tags": tags(Y)})
    predicted = P & (np.arange(N) > 2)[:, None]
    file = save("p.csv", {"tags": [cell or "None" for cell in tags(predicted, mark=";")]})
    found = score(truth, TAGS, *advised(refusal(truth, TAGS, predictions=file)), predictions=file)
    assert found["micro-f1"] == pytest.approx(f1_score(Y, predicted, average="micro"))
    assert "'nome'" in refusal(truth, TAGS, "--label-value=nome=no", predictions=file)


@pytest.mark.parametrize(("ours", "theirs"), [(0, 1), (1, 0)])
def test_classes_that_count_from_another_number_are_refused(score, refusal, ours, theirs):
    truth = save("t.jsonl", {"tags": tags(Y, range(ours, ours + 4))})
    file = save("p.jsonl", {"tags": tags(P, range(theirs, theirs + 4))})
    found = score(truth, TAGS, *advised(refusal(truth, TAGS, predictions=file)), predictions=file)
    as_they_are = np.pad(Y, [(0, 0), (ours, theirs)]), np.pad(P, [(0, 0), (theirs, ours)])
    assert found["micro-f1"] == pytest.approx(f1_score(*as_they_are, average="micro"))


def test_a_ranking_of_classes_is_not_taken_for_scores(score, refusal):
    truth, ranks = save("t.csv", wide(Y)), np.argsort(np.argsort(S, axis=1), axis=1)
    np.save("ranked.npy", RANKED), np.save("ranks.npy", ranks)
    flags = advised(refusal(truth, scores="ranked.npy"))
    found = score(truth, *flags, scores="ranks.npy")
    assert found["macro-auc"] == pytest.approx(roc_auc_score(Y, ranks))


def test_a_masked_truth_is_unknown_and_masked_scores_are_refused():
    hidden = np.eye(N, 4, dtype=bool)
    found = package.evaluate(np.ma.array(Y, mask=hidden), predictions=P)
    assert found["micro-f1"] == pytest.approx(f1_score(Y[~hidden], P[~hidden]))
    with pytest.raises(package.InputError, match="masked"):
        package.evaluate(Y, np.ma.array(S, mask=hidden))
