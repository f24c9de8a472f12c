"""Tables that could be read in some way, but not as their makers meant."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbench import InputError, load_dataset

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X = np.random.default_rng(0).normal(size=(30, 4)).round(3)
ROWS = pd.DataFrame({"body": [f"word{at} and more" for at in range(30)], "tags": ["a;b", "c"] * 15})
OPTIONS = {"labels": "tags:tags", "text": "body"}


@pytest.mark.parametrize("index", [False, True])
def test_files_that_were_put_end_to_end(index):
    first, second = ROWS[:10].to_csv(index=index), ROWS[10:].to_csv(index=index)
    Path("t.csv").write_text(first + second)
    with pytest.raises(InputError, match="line 12: this row repeats the header"):
        load_dataset("t.csv", **OPTIONS)
    Path("t.csv").write_text(first + second.partition("\n")[2])
    assert load_dataset("t.csv", **OPTIONS).Y_train.shape == (30, 3)


def test_a_workbook_is_not_its_own_test_file():
    with pd.ExcelWriter("t.xlsx") as book:
        ROWS[:20].to_excel(book, sheet_name="train", index=False)
        ROWS[20:].to_excel(book, sheet_name="test", index=False)
    with pytest.raises(InputError, match="Save the test sheet as a file of its own"):
        load_dataset("t.xlsx", test="t.xlsx", sheet="train", **OPTIONS)
    ROWS[20:].to_excel("test.xlsx", sheet_name="test", index=False)
    data = load_dataset("t.xlsx", test="test.xlsx", sheet="t.xlsx:train", **OPTIONS)
    assert (len(data.Y_train), len(data.Y_test)) == (20, 10)


@pytest.mark.parametrize("separator", [" ", ","])
def test_vectors_without_brackets_are_not_called_text(separator):
    rows = ROWS[["tags"]].assign(v=[separator.join(map(str, row)) for row in X])
    with pytest.raises(InputError, match=r"write each as \[.*in brackets") as caught:
        load_dataset(rows, labels="tags:tags")
    assert "text=" not in str(caught.value)
    mended = rows.assign(v="[" + rows["v"] + "]")
    assert np.array_equal(load_dataset(mended, labels="tags:tags").X_train, X)
