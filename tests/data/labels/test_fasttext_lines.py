"""fastText's lines are split as fastText splits them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from tests.data.labels.following import cardinality_by_advice


def saved(*lines, end="\n"):
    Path("t.txt").write_bytes("".join(line + end for line in lines).encode())
    return "t.txt"


def with_texts(*labels):
    return saved(*(f"__label__{label} text number {at}" for at, label in enumerate(labels)))


def tags_of(data):
    return [{data.label_names[at] for at in np.flatnonzero(row)} for row in data.Y_train]


@settings(max_examples=30, deadline=None, derandomize=True)
@given(st.sampled_from(" \r\t\v\f"), st.sampled_from("\xa0\x85\x1c\u2028\u3000"))
def test_only_ascii_spaces_part_words_and_only_a_line_feed_ends_a_row(space, other):
    lines = [f"__label__New{other}{city}{space}meet{space}at{other}{city}" for city in ("A", "B")]
    data = load_dataset(saved(*lines, f"__label__c{space}__label__d not{other}__label__e"))
    assert tags_of(data) == [{f"New{other}A"}, {f"New{other}B"}, {"c", "d"}]
    assert data.tables[0].texts[0, 0] == f"meet{space}at{other}A"


@pytest.mark.parametrize("end", ["\r\n", "\r"])
def test_other_systems_line_ends_give_the_same_dataset(end):
    lines = "some words __label__a", "__label__b __label__a other words"
    expected = load_dataset(saved(*lines)).content_hash
    assert load_dataset(saved(*lines, end=end)).content_hash == expected


@pytest.mark.slow
def test_predict_tags_one_row_for_each_line(mlbench):
    path = saved(*(f"__label__{at % 3} meet\rhere {at} kind{at % 3}" for at in range(30)))
    mlbench("train", "-m", "ml-fro", "-d", path, "--out", "t.model")
    mlbench("predict", "t.model", path, "--out", "tags.csv")
    assert len(pd.read_csv("tags.csv")) == 30


@pytest.mark.parametrize("joint", [",", ";", "|", ",__label__", "#"])
def test_joined_labels_are_refused_and_the_advice_works(mlbench, joint):
    path = with_texts(f"a{joint}b", "a", f"b{joint}c", "c")
    assert cardinality_by_advice(mlbench, [path]) == 1.5
    assert cardinality_by_advice(mlbench, [path], choice=1) == 1
    assert load_dataset(path, tag_separator=joint[0]).label_names == ("a", "b", "c")


def test_labels_with_no_space_between_are_refused_and_the_advice_works(mlbench):
    path = with_texts("a\xa0__label__b", "a", "b__label__c", "c")
    assert cardinality_by_advice(mlbench, [path]) == 1.5
    assert load_dataset(path, tag_separator="__label__").label_names == ("a", "b", "c")


def test_a_comma_after_a_label_is_refused():
    with pytest.raises(InputError, match="line 1: __label__a, "):
        load_dataset(with_texts("a, __label__b", "a", "c", "d", "e"))


def test_labels_that_only_have_a_mark_are_read():
    names = "Washington,_D.C.", "food-safety", "food", "c++", "c#"
    assert set(load_dataset(with_texts(*names)).label_names) == set(names)


def test_a_dropped_label_is_not_split():
    path = with_texts("a,b", "no,tags", "a")
    data = load_dataset(path, tag_separator=",", drop_label="no,tags")
    assert tags_of(data) == [{"a", "b"}, set(), {"a"}]
