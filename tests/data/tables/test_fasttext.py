import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from tests.writers import write

LINES = "__label__late\v__label__c# where, is\tit\n\nno label\n__label__a,b\nthanks __label__late\n"


@pytest.mark.parametrize("options", [{}, {"labels": "tags:label"}, {"text": "body"}])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_labels_may_stand_anywhere_and_the_rest_is_text(tmp_path, options, encoding):
    data = load_dataset(write(tmp_path / "d", LINES.encode(encoding)), **options)
    assert data.schema.texts == (options.get("text", "text"),)
    assert data.tables[0].texts[:, 0].tolist() == ["where, is\tit", "no label", "", "thanks"]
    assert data.label_names == ("a,b", "c#", "late")
    assert data.Y_train.tolist() == [[0, 1, 1], [0, 0, 0], [1, 0, 0], [0, 0, 1]]


@given(st.lists(st.sets(st.sampled_from("abc")), min_size=1, max_size=5))
def test_the_halves_share_their_labels_and_any_line_may_have_none(tmp_path, rows):
    rows = [*rows, {"a"}]
    lines = "".join(f"{''.join(f'__label__{tag} ' for tag in row)}some words\n" for row in rows)
    data = load_dataset(write(tmp_path / "d", {"d.train": lines, "d.test": "__label__z more"}))
    assert [{data.label_names[at] for at in row.nonzero()[0]} for row in data.Y_train] == rows
    assert (data.label_names[-1], data.Y_test[0, -1], data.Y_test.sum()) == ("z", 1, 1)


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("__label__a\t__label__b\tx\n1\t0\t5\n0\t1\t6", "prefix:__label__"),
        ("__label__a\t5\n__label__b\t6", "tags:1"),
        ("t,x\n__label__a,5\n__label__b,6", "tags:t"),
        ("t x\n__label__a 5\n__label__b 6", "tags:t"),
        ("__label__a 1:5\n__label__b 1:6 1000:0", None),
    ],
)
@pytest.mark.filterwarnings("ignore:.*exactly one label")
def test_other_formats_may_have_such_labels(tmp_path, text, labels):
    data = load_dataset(write(tmp_path / "d", text), labels=labels)
    assert (data.label_names, data.X_train.sum()) == (("__label__a", "__label__b"), 11)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        (f"{LINES}__label__ late", {}, "line 6: a __label__ has no name"),
        (LINES, {"group": "user"}, "group= does not apply to this format"),
        (LINES, {"text": ["a", "b"]}, "has one text"),
    ],
)
def test_faults_are_named(tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(write(tmp_path / "d", text), **options)
