"""`evaluate` on the files that other tools write. scikit-learn gives the right scores."""

import json
import re
import shlex
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from sklearn.metrics import f1_score, roc_auc_score
from sklearn.preprocessing import MultiLabelBinarizer

import mlbench as package
from mlbench.notes.pairing import run_not_of_dataset

RANDOM = np.random.default_rng(3)
N = 24
LABELS = ["billing", "late parcel", "login", "wrong size"]
Y = (RANDOM.random((N, 4)) < 0.35) | np.eye(4, dtype=bool)[np.arange(N) % 4]
S = (0.3 * Y + 0.7 * RANDOM.random((N, 4))).round(5)
P = S > 0.5
F1 = pytest.approx(f1_score(Y, P, average="micro"))
AUC = pytest.approx(roc_auc_score(Y, S))
TEXTS = [f"ticket, number {n * 7 % 31} of many" for n in range(N)]
SHUFFLED = RANDOM.permutation(N)
TAGS = "--labels=tags:tags"


def tags(matrix, labels=LABELS, mark=None):
    lists = [[label for label, has in zip(labels, row, strict=True) if has] for row in matrix]
    return lists if mark is None else [mark.join(row) for row in lists]


def wide(matrix, prefix=""):
    return {prefix + label: column * 1 for label, column in zip(LABELS, matrix.T, strict=True)}


def save(name, columns, rows=slice(None), **options):
    frame = pd.DataFrame(columns).iloc[rows]
    if name.endswith(".jsonl"):
        frame.to_json(name, orient="records", lines=True)
    elif name.endswith(".parquet"):
        frame.to_parquet(name, index=False)
    elif name.endswith(".xlsx"):
        frame.to_excel(name, index=False)
    else:
        frame.to_csv(name, **{"index": False} | options)
    return name


@pytest.fixture
def score(mlbench):
    def run(truth, *flags, **files):
        files = [f"--{kind}={name}" for kind, name in files.items()]
        printed = mlbench("evaluate", f"--truth={truth}", *files, *flags, "--format=json").stdout
        return json.loads(printed)["metrics"]

    return run


@pytest.fixture
def refusal(mlbench):
    def run(truth, *flags, **files):
        files = [f"--{kind}={name}" for kind, name in files.items()]
        return mlbench("evaluate", f"--truth={truth}", *files, *flags, status=2).stderr.strip()

    return run


def advised(message):
    """Return each flag that the message gives a value."""
    found = re.findall(r"(--[a-z-]+) ('[^']*'|rows|columns|sorted|\S+=\w+)", message)
    return [f"{flag}={shlex.split(value)[0]}" for flag, value in found]


# Reading


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet", "xlsx"])
@pytest.mark.parametrize("as_tags", [True, False])
def test_columns_that_scoring_does_not_use_need_no_description(score, suffix, as_tags):
    unused = {"body": TEXTS, "day": "01/02/2025", "price": ["1,250", "7 €"] * (N // 2)}
    labels = {"tags": tags(Y, mark="|")} if as_tags else wide(Y)
    truth = save(f"t.{suffix}", unused | labels | {"note": "x"})
    other = {"model": "v2", "body": TEXTS, "length": np.arange(N) * 3 + 20}
    predictions = save(f"p.{suffix}", other | {"guess": tags(P, mark=";")}, SHUFFLED)
    scores = save(f"s.{suffix}", other | wide(S, "prob_"), SHUFFLED)
    found = score(truth, *[TAGS] * as_tags, predictions=predictions, scores=scores)
    assert (found["micro-f1"], found["macro-auc"]) == (F1, AUC)


@pytest.mark.parametrize("labels", ["last:4", "4", "prefix:is_"])
def test_predictions_may_have_the_truths_layout(score, labels):
    for name, matrix in (("t.tsv", Y), ("p.tsv", P)):
        ids = [f"r-{n}" for n in range(N)]
        save(name, {"ID": ids, "post": TEXTS} | wide(matrix, "is_"), sep="\t")
    flags = f"--labels={labels}", "--text=post", "--drop=ID"
    assert score("t.tsv", *flags, predictions="p.tsv")["micro-f1"] == F1


def test_tables_with_no_header_take_the_labels_by_their_place(score):
    for name, matrix in (("t.csv", Y), ("p.csv", P)):
        np.savetxt(name, np.c_[np.arange(N) / 7, matrix], delimiter=",")
    assert score("t.csv", "--labels=last:4", predictions="p.csv")["micro-f1"] == F1


BEST = np.eye(4, dtype=bool)[S.argmax(axis=1)]


@pytest.mark.parametrize("mark", ["|", ",", ";"])
def test_a_file_with_one_tag_in_each_row_follows_the_others_separator(score, mark):
    several, one = (
        save("a.csv", {"tags": tags(Y, mark=mark)}),
        save("b.csv", {"tags": tags(BEST, mark="")}),
    )
    expected = pytest.approx(f1_score(Y, BEST, average="micro"))
    assert score(several, TAGS, predictions=one)["micro-f1"] == expected
    assert score(one, TAGS, predictions=several)["micro-f1"] == expected
    found = score(one, TAGS, scores=save("s.csv", wide(S)))
    assert found["macro-auc"] == pytest.approx(roc_auc_score(BEST, S))
    in_python = package.evaluate(tags(BEST, mark=""), pd.DataFrame(wide(S)), tags(Y, mark=mark))
    assert (in_python["micro-f1"], in_python["macro-auc"]) == (expected, found["macro-auc"])


def test_a_separator_that_fits_only_the_truth_is_refused(refusal, score):
    truth, predictions = (
        save("t.csv", {"tags": tags(Y, mark="|")}),
        save("p.csv", {"tags": tags(P, mark=";")}),
    )
    assert "several labels" in refusal(truth, TAGS, "--tag-separator=|", predictions=predictions)
    assert score(truth, TAGS, predictions=predictions)["micro-f1"] == F1


WORDS = [label.replace(" ", "-") for label in LABELS]


@pytest.mark.parametrize(("prefix", "mark"), [("", " "), ("", ";"), ("__label__", " ")])
@pytest.mark.parametrize("end", ["\n", "\n\n\n"])
def test_predictions_may_be_bare_lines_of_which_some_are_empty(score, prefix, mark, end):
    predicted = P & (np.arange(N) % 5 != 3)[:, None]  # the last row is one of the empty
    lines = tags(predicted, [prefix + word for word in WORDS], mark)
    Path("p.txt").write_text("\n".join(lines) + end)
    found = score(save("t.jsonl", {"tags": tags(Y, WORDS)}), TAGS, predictions="p.txt")
    assert found["subset-accuracy"] == pytest.approx((predicted == Y).all(axis=1).mean())
    assert found["micro-f1"] == pytest.approx(f1_score(Y, predicted, average="micro"))


TOP = np.argsort(-S, axis=1)[:, :3]
TOP_SCORES = np.where(S.min(axis=1, keepdims=True) < S, S, -1)


def pairs(labels=LABELS):
    return [[(labels[at], float(row[at])) for at in best] for row, best in zip(S, TOP, strict=True)]


def lines_of_pairs(form, labels):
    lines = [" ".join(form.format(*pair) for pair in row) for row in pairs(labels)]
    Path("s.txt").write_text("\n".join(lines) + "\n")
    return "s.txt"


def column_of_pairs(name, spell):
    return save(name, {"body": TEXTS, "out": [spell(row) for row in pairs()]}, SHUFFLED)


def line_for_each_pair():
    lines = [(f"t{n}", *pair) for n, row in enumerate(pairs()) for pair in row]
    return save("s.csv", pd.DataFrame(lines, columns=["id", "tag", "confidence"])[::-1])


PAIRS = {
    "text": lambda: column_of_pairs("s.csv", lambda row: "; ".join(f"{a}:{b}" for a, b in row)),
    "printed": lambda: column_of_pairs("s.csv", lambda row: json.dumps(dict(row))),
    "record": lambda: column_of_pairs("s.jsonl", dict),
    "struct": lambda: column_of_pairs("s.parquet", dict),
    "lists": lambda: column_of_pairs("s.jsonl", list),
    "objects": lambda: column_of_pairs(
        "s.parquet", lambda row: [{"score": b, "label": a} for a, b in row]
    ),
    "long": line_for_each_pair,
}


@pytest.mark.parametrize("form", PAIRS)
def test_scores_may_be_listed_beside_their_labels(score, form):
    truth = save("t.jsonl", {"id": [f"t{n}" for n in range(N)], "body": TEXTS, "tags": tags(Y)})
    found = score(truth, TAGS, scores=PAIRS[form]())
    assert found["macro-auc"] == pytest.approx(roc_auc_score(Y, TOP_SCORES))
    assert found["top-1"] == pytest.approx(Y[BEST].mean())
    assert "log-loss" not in found  # a label that is not listed has no probability


@pytest.mark.parametrize(
    ("form", "labels"),
    [
        ("{}:{}", WORDS),
        ("{}:{}", ["role::a", "role::b", "use::c", "x:1"]),
        ("{}:{}", [0, 1, 2, 3]),
        ("__label__{} {}", WORDS),
    ],
)
def test_pairs_may_be_bare_lines(score, form, labels):
    truth, file = save("t.jsonl", {"tags": tags(Y, labels)}), lines_of_pairs(form, labels)
    assert score(truth, TAGS, scores=file)["macro-auc"] == pytest.approx(
        roc_auc_score(Y, TOP_SCORES)
    )
    as_sets = pytest.approx(f1_score(Y, TOP_SCORES > 0, average="micro"))
    assert score(truth, TAGS, predictions=file)["micro-f1"] == as_sets


@pytest.mark.parametrize(
    ("line", "kind", "message"),
    [
        ("a:0.9 b:0.1", "predictions", "Give it as --scores"),
        ("a:0.9 a:0.1", "scores", "line 1: this row has two scores"),
        ("a b", "scores", "Give it as --predictions"),
    ],
)
def test_lines_of_the_wrong_kind_are_refused(refusal, line, kind, message):
    Path("f.txt").write_text(f"{line}\n" * 2)
    assert message in refusal(save("t.jsonl", {"tags": [["a"], ["b"]]}), TAGS, **{kind: "f.txt"})


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_each_row_may_be_one_vector(score, suffix):
    truth = save("t.csv", wide(Y))
    scores = save(f"s.{suffix}", {"probs": S.tolist()})
    predictions = save(f"p.{suffix}", {"pred": (P * 1).tolist()})
    found = score(truth, scores=scores, predictions=predictions)
    assert (found["micro-f1"], found["macro-auc"]) == (F1, AUC)


def arff(name, columns, relation="'r: -C -4'"):
    frame = pd.DataFrame(columns)
    kinds = {"O": "string", "f": "numeric", "i": "{0,1}"}
    lines = [f"@attribute '{column}' {kinds[frame[column].dtype.kind]}" for column in frame]
    rows = frame.to_csv(header=False, index=False)
    Path(name).write_text("\n".join([f"@relation {relation}", *lines, "@data", rows]))
    return name


def test_a_header_with_no_scores_is_not_taken_for_a_row_of_tags(refusal):
    truth = save("t.csv", wide(Y))
    assert "no rows under its header" in refusal(truth, scores=save("s.csv", wide(S[:0])))


def test_every_file_may_be_arff(score):
    x = {"name": [f"n{n}" for n in SHUFFLED], "x": np.arange(N) / 4}
    truth = arff("t.arff", x | wide(Y))
    predictions = arff("p.arff", pd.DataFrame(x | wide(P, "Prediction "))[::-1])
    found = score(truth, predictions=predictions, scores=arff("s.arff", x | wide(S), relation="r"))
    assert (found["micro-f1"], found["macro-auc"]) == (F1, AUC)


def test_an_arff_file_named_after_an_xml_file_is_not_taken_for_one(score):
    truth = arff("t.xml.arff", {"x": np.arange(N) / 4} | wide(Y), "'r: -C -4'")
    assert score(truth, scores=save("s.csv", wide(S)))["macro-auc"] == AUC


def test_an_arff_file_with_its_own_split_is_scored_on_its_test_rows(score):
    truth = arff("t.arff", {"x": np.arange(N) / 4} | wide(Y), "'r: -C -4 -split-number 8'")
    found = score(truth, scores=save("s.csv", wide(S[8:])))
    assert found["macro-auc"] == pytest.approx(roc_auc_score(Y[8:], S[8:]))
    assert "psp-1" in found


@pytest.mark.slow
def test_matlabs_matrices_may_have_a_column_for_each_row(score):
    savemat("t.mat", {"target": Y * 1.0})
    savemat("o.mat", {"Outputs": S.T, "Pre_Labels": 2.0 * P.T - 1, "time": 3})
    found = score("t.mat", scores="o.mat", predictions="o.mat")
    assert (found["micro-f1"], found["macro-auc"]) == (F1, AUC)


def test_the_formats_of_extreme_classification(score):
    classes = list("0123")
    for name, matrix in (("t.txt", Y), ("p.txt", P)):
        rows = [f"{row} 1:1 2:0.5" for row in tags(matrix, classes, ",")]
        Path(name).write_text("\n".join(rows) + "\n")
    assert score("t.txt", predictions="p.txt")["micro-f1"] == F1
    for name, matrix in (("y.txt", Y * 1), ("s.txt", S)):
        rows = [" ".join(f"{at}:{x}" for at, x in enumerate(row) if x) for row in matrix]
        Path(name).write_text("\n".join([f"{N} 4", *rows]) + "\n")
    assert score("y.txt", scores="s.txt")["macro-auc"] == AUC


def test_a_sheet_is_chosen_for_the_workbook_among_the_files(score, refusal):
    with pd.ExcelWriter("p.xlsx") as book:
        for sheet, matrix in (("old", ~P), ("new", P)):
            pd.DataFrame(wide(matrix)).to_excel(book, sheet_name=sheet, index=False)
    truth = save("t.csv", {"body": TEXTS} | wide(Y))
    assert "--sheet" in refusal(truth, predictions="p.xlsx")
    flags = "--labels=last:4", "--text=body", "--sheet=new", "--method=x"
    assert score(truth, *flags, predictions="p.xlsx")["micro-f1"] == F1


def test_a_folder_of_parts_is_one_table(score):
    columns = {"id": np.arange(N) + 100, "out": tags(P)}
    Path("out").mkdir()
    save("out/part-00000.parquet", columns, SHUFFLED[:9])
    save("out/part-00001.parquet", columns, SHUFFLED[9:])
    truth = save("t.jsonl", {"id": columns["id"], "tags": tags(Y)})
    assert score(truth, TAGS, predictions="out")["micro-f1"] == F1


def test_both_files_may_have_a_line_for_each_tag(score):
    for name, matrix in (("t.csv", Y), ("p.csv", P | BEST)):
        lines = pd.DataFrame({"doc": np.arange(N) + 100, "tags": tags(matrix, WORDS)}).explode(
            "tags"
        )
        save(name, lines[::-1] if name == "p.csv" else lines)
    found = score("t.csv", TAGS, "--id=doc", predictions="p.csv")
    assert found["micro-f1"] == pytest.approx(f1_score(Y, P | BEST, average="micro"))


@pytest.mark.parametrize(
    ("copy", "own"),
    [
        ({"tags": tags(Y, mark=";")}, {"predicted": tags(P, mark=";")}),
        ({"tags": tags(Y, mark=";")}, wide(P, "pred_")),
        (wide(Y), wide(P, "pred_")),
    ],
)
def test_a_copy_of_the_truth_never_passes_for_the_predictions(score, refusal, copy, own):
    flags = [TAGS] if "tags" in copy else [f"--labels={','.join(LABELS)}"]
    truth, both = save("t.csv", copy), save("both.csv", copy | own)
    choices = advised(refusal(truth, *flags, predictions=both))
    found = [score(truth, *flags, choice, predictions=both)["micro-f1"] for choice in choices]
    assert sorted(found) == [F1, 1]
    # In the truth's own file, it is known which the truth is.
    assert score(both, *flags, predictions=both)["micro-f1"] == F1


def test_one_file_may_have_the_truth_the_scores_and_the_predictions(score):
    file = save("all.csv", wide(Y, "true_") | wide(P, "pred_") | wide(S / 2, "p_"))
    found = score(file, "--labels=prefix:true_", scores=file, predictions=file)
    assert (found["micro-f1"], found["macro-auc"]) == (F1, AUC)


def test_the_options_for_labels_apply_to_both_files(score, refusal):
    def ticks(matrix):
        return {label: np.where(column, "x", "") for label, column in wide(matrix).items()}

    truth, predictions = save("t.csv", ticks(Y)), save("p.csv", {"n": np.arange(N) + 5} | ticks(P))
    flags = "--label-value=x=yes", "--label-value=blank=no"
    assert score(truth, *flags, predictions=predictions)["micro-f1"] == F1
    found = score(truth, *flags, "--drop-label=login", predictions=predictions)
    assert found["micro-f1"] == pytest.approx(
        f1_score(Y[:, [0, 1, 3]], P[:, [0, 1, 3]], average="micro")
    )
    assert "login" in refusal(truth, *flags, "--drop-label=logn", predictions=predictions)


def test_a_stray_minus_one_is_named_and_its_advice_works(score, refusal):
    cells = Y.astype(object) * 1
    cells[0, 1], cells[9, 2] = "", -1
    files = {"predictions": save("p.csv", wide(P))}
    truth = save("t.csv", dict(zip(LABELS, cells.T, strict=True)))
    message = refusal(truth, "--keep-unknown", **files)
    assert "line 11: the label 'login'" in message
    known = (cells != "") & (cells != -1)
    found = score(truth, "--keep-unknown", advised(message)[1], **files)
    assert found["micro-f1"] == pytest.approx(f1_score(Y[known], P[known]))
    numbers = np.where(known, Y, -1)
    in_python = package.evaluate(numbers, predictions=P, label_value={-1: "unknown"})
    assert in_python["micro-f1"] == found["micro-f1"]


def test_a_probability_that_rounding_took_past_one_is_still_cut(score, refusal):
    truth, scores = save("t.csv", wide(Y)), np.where(S.max() == S, 1.00001, S)
    assert score(truth, "--metric=micro-f1", scores=save("s.csv", wide(scores)))["micro-f1"] == F1
    scores[2, 0] = 1.5
    message = refusal(truth, "--metric=micro-f1", scores=save("s.csv", wide(scores)))
    assert "line 4, column 'billing': the score 1.5" in message


# Pairing rows


@settings(max_examples=40)
@given(
    st.permutations(range(N)),
    st.permutations(range(N)),
    st.sampled_from(["none", "id", "index", "fresh index"]),
    st.sampled_from(["none", "id", "renamed id", "fresh index", "fresh id"]),
    st.sampled_from([(True, True), (True, False), (False, False)]),
)
def test_rows_that_can_be_told_apart_are_never_paired_wrongly(
    mlbench, truth_rows, rows, truth_key, key, have_text
):
    has_ids = truth_key == "id" and key in ("id", "renamed id")
    if not (has_ids or all(have_text)):
        rows = truth_rows  # nothing could show another order
    truth = pd.DataFrame({"tags": tags(Y, mark=";")})
    predictions = pd.DataFrame({"tags": tags(P, mark=";")})
    for frame, has_text in zip((truth, predictions), have_text, strict=True):
        if has_text:
            frame["body"] = TEXTS
    if truth_key == "id":
        truth["id"] = np.arange(N) * 3 + 7
    if key in ("id", "renamed id"):
        predictions["id" if key == "id" else "doc_id"] = np.arange(N) * 3 + 7
    truth, predictions = truth.iloc[truth_rows], predictions.iloc[rows].reset_index(drop=True)
    if key == "fresh id":
        predictions["id"] = np.arange(N)
    truth = truth.reset_index(drop=True) if truth_key == "fresh index" else truth
    truth.to_csv("t.csv", index="index" in truth_key)
    predictions.to_csv("p.csv", index=key == "fresh index")
    command = "evaluate", "--truth=t.csv", "--predictions=p.csv", TAGS, "--format=json"
    # Names that the other file does not have, or that it has only as a fresh count, speak against
    # the order.
    is_shuffled = truth_key == "index" and list(truth_rows) != sorted(truth_rows)
    is_in_doubt = (is_shuffled and key != "none") or (truth_key, key) == ("id", "fresh id")
    if is_in_doubt and not all(have_text):
        assert "--by-order rows" in mlbench(*command, status=2).stderr
        command = *command, "--by-order=rows"
    elif (truth_key, key) == ("id", "fresh id"):
        assert "--id 'body'" in mlbench(*command, status=2).stderr
        command = *command, "--id=body"
    assert json.loads(mlbench(*command).stdout)["metrics"]["micro-f1"] == F1


def test_two_columns_that_disagree_are_refused_until_one_is_chosen(score, refusal):
    truth = save("t.csv", {"id": np.arange(N), "body": TEXTS, "tags": tags(Y, mark=";")})
    renumbered = pd.DataFrame({"body": TEXTS, "tags": tags(P, mark=";")}).iloc[SHUFFLED]
    predictions = save("p.csv", renumbered.assign(id=np.arange(N)))
    assert "--id=body" in advised(refusal(truth, TAGS, predictions=predictions))
    assert score(truth, TAGS, "--id=body", predictions=predictions)["micro-f1"] == F1
    assert "'bdy'" in refusal(truth, TAGS, "--id=bdy", predictions=predictions)


def test_a_text_that_was_partly_changed_still_speaks_for_or_against_the_order(score, refusal):
    truth = save("t.csv", {"body": TEXTS, "tags": tags(Y, mark=";")})
    columns = {"body": [text.upper() if n else "cut" for n, text in enumerate(TEXTS)]}
    columns["tags"] = tags(P, mark=";")
    assert score(truth, TAGS, predictions=save("p.csv", columns))["micro-f1"] == F1
    assert "'body'" in refusal(truth, TAGS, predictions=save("p.csv", columns, SHUFFLED))


def test_equal_texts_are_paired_only_if_it_cannot_matter_how(score, refusal):
    twice = np.r_[np.arange(N), 0]
    true, texts = Y[twice], np.array(TEXTS)[twice]
    true[-1] = ~true[0]
    truth = save("t.csv", {"body": texts, "tags": tags(true, mark=";")})
    predicted, backwards = P[twice], slice(None, None, -1)
    file = save("p.csv", {"body": texts, "tags": tags(predicted, mark=";")}, backwards)
    found = score(truth, TAGS, predictions=file)
    assert found["micro-f1"] == pytest.approx(f1_score(true, predicted, average="micro"))
    predicted[-1] = ~predicted[0]
    file = save("p.csv", {"body": texts, "tags": tags(predicted, mark=";")}, backwards)
    assert "names several rows" in refusal(truth, TAGS, predictions=file)


def test_a_shuffled_index_is_refused_where_the_truth_has_none(score, refusal):
    truth, scores = save("t.csv", wide(Y)), save("s.csv", wide(S), SHUFFLED, index=True)
    assert "out of order" in refusal(truth, scores=scores)
    pd.read_csv(scores, index_col=0).sort_index().to_csv(scores)
    assert score(truth, scores=scores)["macro-auc"] == AUC
    with pytest.raises(package.InputError, match="out of order"):
        package.evaluate(Y, pd.DataFrame(S).iloc[SHUFFLED])


def test_an_array_is_not_taken_in_order_beside_scores_that_had_to_be_moved(refusal):
    ids = {"id": np.arange(N) + 50}
    np.save("p.npy", P[SHUFFLED])
    files = {"scores": save("s.csv", ids | wide(S), SHUFFLED), "predictions": "p.npy"}
    assert "its rows are not named" in refusal(save("t.csv", ids | wide(Y)), **files)


# Pairing labels


def test_unnamed_columns_are_refused_where_two_orders_are_likely(score, refusal):
    names = ["API", "UI", "billing", "login"]
    assert list(MultiLabelBinarizer().fit([names]).classes_) == names
    truth = save("t.jsonl", {"tags": tags(Y, names)})
    np.save("theirs.npy", S), np.save("ours.npy", S[:, [0, 2, 3, 1]])
    as_theirs, as_ours = advised(refusal(truth, TAGS, scores="theirs.npy"))
    assert score(truth, TAGS, as_theirs, scores="theirs.npy")["macro-auc"] == AUC
    assert score(truth, TAGS, as_ours, scores="ours.npy")["macro-auc"] == AUC
    with pytest.raises(package.InputError, match='by_order="sorted"'):
        package.evaluate(tags(Y, names), S)
    assert package.evaluate(tags(Y, names), S, by_order="sorted")["macro-auc"] == AUC


def test_numbered_headings_are_never_taken_in_the_order_of_their_text(score, refusal):
    true, scores = np.tile(Y, 3), np.c_[S, S / 2, S[::-1]]
    frame = pd.DataFrame(scores).add_prefix("score_").sort_index(axis=1)
    np.save("t.npy", true)
    assert "out of order" in refusal("t.npy", scores=save("s.csv", frame))
    truth = save("t.jsonl", {"tags": tags(true, range(12))})
    assert score(truth, TAGS, scores="s.csv")["macro-auc"] == pytest.approx(
        roc_auc_score(true, scores)
    )


@pytest.mark.parametrize(
    ("classes", "absent"), [([0, 1, 3, 4], 2), ([1, 2, 4, 5], 2), ([0, 1, 2, 3], 4)]
)
def test_a_class_that_no_row_has_keeps_its_column(score, classes, absent):
    scores = np.insert(S, absent, 0.9, axis=1)
    np.save("s.npy", scores)
    cells = [f"[{', '.join(f'np.int64({n})' for n in row)}]" for row in tags(Y, classes)]
    found = score(save("t.csv", {"n": np.arange(N), "tags": cells}), TAGS, scores="s.npy")
    true = np.insert(Y, absent, False, axis=1)
    assert found["micro-f1"] == pytest.approx(f1_score(true, scores > 0.5, average="micro"))


@pytest.mark.parametrize(
    ("classes", "width", "message"),
    [([1, 2, 3, 4], 5, "from 0 or from 1"), ([7, 20, 30, 40], 4, "two orders")],
)
def test_classes_that_could_number_the_columns_otherwise_are_refused(
    refusal, classes, width, message
):
    np.save("s.npy", np.c_[S, S][:, :width])
    assert message in refusal(save("t.jsonl", {"tags": tags(Y, classes)}), TAGS, scores="s.npy")


def test_only_a_rare_label_may_lack_a_column(score, refusal):
    true = np.c_[Y, np.arange(N) == 0]
    truth = save("t.jsonl", {"tags": tags(true, [*LABELS, "new"])})
    found = score(truth, TAGS, scores=save("s.csv", wide(S)))
    assert found["micro-f1"] == pytest.approx(f1_score(true, np.c_[P, [0] * N], average="micro"))
    misspelt = save("s.csv", pd.DataFrame(wide(S)).rename(columns={"login": "logins"}))
    assert "no column is named 'login'" in refusal(truth, TAGS, scores=misspelt)


# Stored runs


def test_a_run_has_its_datasets_identity_only_if_the_columns_are_described(mlbench):
    truth = save("t.csv", {"body": TEXTS, "tags": tags(Y, mark=";")})
    command = "evaluate", f"--truth={truth}", TAGS, f"--scores={save('s.csv', wide(S))}", "-m", "x"
    data = package.load_dataset(truth, labels="tags:tags", text="body")
    for flags, is_of_dataset in (["--text=body"], True), ([], False):
        result = mlbench(*command, *flags, "--format=json")
        record = json.loads(Path(json.loads(result.stdout)["record"]).read_text())
        assert (record["dataset_hash"] == data.content_hash) == is_of_dataset
        assert (run_not_of_dataset("t") not in result.stderr) == is_of_dataset
