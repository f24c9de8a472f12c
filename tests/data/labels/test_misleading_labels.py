"""Options and layouts that would give other labels than the user meant."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbench import InputError, load_dataset
from tests.data.advice import advised

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RANDOM = np.random.default_rng(0)
Y = RANDOM.random((30, 3)) < 0.5
Y[~Y.any(axis=1), 0] = True
X = pd.DataFrame({"doc": [f"d{at}" for at in range(30)], "x": RANDOM.normal(size=30).round(3)})
LONG = X.assign(tag=[list(np.array(["a", "b", "c"])[row]) for row in Y]).explode("tag")
TAGS = {"labels": "tags:tag"}


def refusal(source, **options):
    with pytest.raises(InputError) as caught:
        load_dataset(source, **options)
    return str(caught.value)


def wide(values):
    return X[["x"]].assign(a=values[:, 0], b=values[:, 1], c=values[:, 2])


# Values that no cell has


@pytest.mark.parametrize("word", ["blnk", "nan", "null"])
def test_a_misspelt_value_does_not_leave_gaps_unknown(word):
    frame = wide(np.where(Y | (np.arange(30) % 2 == 0)[:, None], Y, np.nan))
    options = {"labels": "last:3", "keep_unknown": True}
    mended = dict(advised(refusal(frame, label_value=f"{word}=no", **options)))
    assert np.array_equal(load_dataset(frame, **options, **mended).Y_train, Y)


def test_a_value_for_another_dataset_is_harmless_where_no_label_is_missing():
    data = load_dataset(wide(Y), labels="last:3", label_value=["x=yes", "blank=no", "-1=unknown"])
    assert np.array_equal(data.Y_train, Y)


def test_a_misspelt_value_does_not_leave_a_phrase_a_tag():
    frame = pd.concat([LONG, pd.DataFrame([{"doc": "d30", "x": 0.5, "tag": "(none)"}])])
    assert "'none', which is no tag" in refusal(frame, id="doc", label_value="none=no", **TAGS)
    data = load_dataset(frame, id="doc", label_value="(none)=no", **TAGS)
    assert np.array_equal(data.Y_train, [*Y, [0, 0, 0]])


# Options that make a yes of every cell


def test_labels_of_one_and_two():
    frame = wide(Y + 1)
    as_yes = dict(advised(refusal(frame, labels="last:3")))["label_value"]
    as_no = dict(advised(refusal(frame, labels="last:3", label_value=as_yes)))["label_value"]
    assert np.array_equal(
        load_dataset(frame, labels="last:3", label_value=[as_yes, as_no]).Y_train, Y
    )


def test_a_row_for_each_label_that_says_yes_or_no():
    melted = wide(Y).assign(doc=X["doc"]).melt(["doc", "x"], var_name="tag")
    for options in ({}, {"drop": "value"}):
        assert "remove the rows that say no" in refusal(melted, id="doc", **options, **TAGS)
    kept = melted[melted["value"]].sort_values("doc", key=lambda ids: ids.str[1:].astype(int))
    assert np.array_equal(load_dataset(kept, id="doc", drop="value", **TAGS).Y_train, Y)


# A row for each tag


def test_the_advice_finds_an_identifier_by_any_name():
    options = {"drop": "doc", **TAGS}
    mended = dict(advised(refusal(LONG, **options)))
    assert np.array_equal(load_dataset(LONG, **options, **mended).Y_train, Y)


def test_rows_that_go_on_from_the_one_above():
    rows = LONG.reset_index(drop=True)
    rows.loc[rows["doc"].duplicated(), ["doc", "x"]] = None
    assert "added a tag to the row above" in refusal(rows, drop="doc", **TAGS)
    assert len(load_dataset(rows, drop="doc", independent=True, **TAGS).Y_train) == len(rows)


def test_single_label_rows_may_lack_their_features():
    rows = pd.DataFrame({"x": RANDOM.normal(size=90), "tag": RANDOM.choice(["a", "b", "c"], 90)})
    rows.loc[1::4, "x"] = None
    assert len(load_dataset(rows, **TAGS).Y_train) == 90


def separate(features, tags):
    Path("d").mkdir(exist_ok=True)
    features[["doc", "x"]].to_csv("d/X.csv", index=False)
    tags[["doc", "tag"]].to_csv("d/Y.csv", index=False)
    return "d"


@pytest.mark.parametrize(
    ("features", "tags"), [(LONG, LONG), (X, LONG), (X, LONG.sort_values("tag"))]
)
def test_in_a_file_of_their_own(features, tags):
    options = {"drop": "doc", **TAGS}
    mended = dict(advised(refusal(separate(features, tags), **options)))
    data = load_dataset("d", **options, **mended)
    assert np.array_equal(data.Y_train, Y)
    assert np.array_equal(data.X_train, X[["x"]])


def test_an_example_that_only_one_file_has():
    lacking = LONG[LONG["doc"] != "d0"]
    assert "'d0' is not in Y.csv" in refusal(separate(X, lacking), id="doc", **TAGS)
    assert "'d0' is not in X.csv" in refusal(separate(X[1:], LONG), id="doc", **TAGS)
    mended = separate(X, pd.concat([lacking, X[:1].assign(tag="")]))
    assert np.array_equal(load_dataset(mended, id="doc", **TAGS).Y_train, [[0, 0, 0], *Y[1:]])


def test_beside_a_matrix_of_features():
    Path(separate(LONG, LONG), "X.csv").unlink()
    np.save("d/X.npy", np.sin(LONG[["x"]].to_numpy() * np.arange(1, 9)))
    assert "a row for each tag" in refusal("d", **TAGS)


def test_an_arff_files_identifier_is_not_taken_for_tags():
    rows = "".join(f"{doc},{x}\n" for doc, x in X.to_numpy())
    Path("t.arff").write_text(
        f"@relation r\n@attribute doc string\n@attribute x real\n@data\n{rows}"
    )
    assert "tags:doc" not in refusal("t.arff")


def test_a_text_that_differs_is_not_advised_to_be_dropped():
    rows = LONG.assign(body=[f"word {at}" for at in range(len(LONG))])
    assert dict(advised(refusal(rows, id="doc", text="body", **TAGS))) == {"group": "doc"}


def test_fasttext_words_that_no_break_spaces_join():
    lines = "__label__a\xa0__label__b\xa0red\xa0wine\n__label__b green tea\n__label__a red tea\n"
    Path("t.txt").write_text(lines, "utf-8")
    assert "in place of no-break spaces" in refusal("t.txt")
    Path("t.txt").write_text(lines.replace("\xa0", " "), "utf-8")
    assert load_dataset("t.txt").label_names == ("a", "b")
