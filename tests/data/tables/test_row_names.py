"""`id` names the rows, whatever the other columns look like."""

import numpy as np
import pandas as pd
import pytest

from mlbench import load_dataset

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "id": [f"k{row}" for row in range(60)],
        "title": [f"a title, number {row}" for row in range(60)],
        "hours": RANDOM.normal(size=60),
        "tags": RANDOM.choice(["a", "b", "a;b"], 60),
    }
)


def test_it_wins_over_a_dropped_column_that_is_headed_id():
    data = load_dataset(FRAME[:40], test=FRAME[40:], labels="tags:tags", id="title", drop="id")
    assert data.all_features.ids.tolist() == FRAME["title"].tolist()
    assert data.feature_names == ("hours",)


def test_it_changes_no_score():
    named = load_dataset(FRAME, labels="tags:tags", id="id", drop="title")
    dropped = load_dataset(FRAME, labels="tags:tags", drop=["id", "title"])
    assert named.content_hash == dropped.content_hash


def test_it_may_be_the_name_of_an_index():
    data = load_dataset(FRAME.set_index("title"), labels="tags:tags", id="title", drop="id")
    assert data.tables[0].ids.tolist() == FRAME["title"].tolist()


def test_numbers_that_sort_the_labels_are_no_leak_as_names():
    frame = FRAME[["hours", "tags"]].sort_values("tags").assign(number=range(1000, 1060))
    data = load_dataset(frame, labels="tags:tags", id="number")
    assert (data.feature_names, data.safeguards, data.objections) == (("hours",), (), ())
    assert data.tables[0].ids[0] == "1000"
