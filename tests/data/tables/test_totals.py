"""A last row of totals is no example, in a workbook or in the CSV file that is saved of it."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbench import load_dataset
from mlbench.data.files import streams

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HOURS = np.random.default_rng(0).uniform(1, 90, 40)
ROWS = pd.DataFrame({"id": [f"r{at}" for at in range(40)], "hours": HOURS})
ROWS["tags"] = np.where(HOURS > 40, "a;b", "c")
WRITERS = {
    "t.csv": lambda rows, name: rows.to_csv(name, index=False),
    "rounded.csv": lambda rows, name: rows.to_csv(name, index=False, float_format="%.1f"),
    "commas.csv": lambda rows, name: rows.to_csv(name, index=False, sep=";", decimal=","),
    "t.xlsx": lambda rows, name: rows.to_excel(name, index=False),
}


def written(name, rows, last):
    WRITERS[name](pd.concat([rows, pd.DataFrame([last])]), name)
    return name


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("total", [{"hours": HOURS.sum()}, {"tags": 40}])
def test_a_sum_or_a_count_is_left_out(name, total):
    data = load_dataset(written(name, ROWS, {"id": "Total", **total}), labels="tags:tags", id="id")
    assert (len(data.Y_train), data.label_names) == (40, ("a", "b", "c"))
    assert "totals-skipped" in [note.code for note in data.notes]


@pytest.mark.parametrize("name", WRITERS)
def test_a_row_that_only_has_the_word_stays(name):
    last = {"id": "Total", "hours": 7.5, "tags": "c", "flag": 1}
    rows = ROWS.assign(flag=[1] + [0] * 39)
    assert len(load_dataset(written(name, rows, last), labels="tags:tags", id="id").Y_train) == 41


@pytest.mark.parametrize("name", WRITERS)
def test_a_tag_may_be_called_sum(name):
    rows = ROWS.assign(tags=["sum", "a;b"] * 20)
    last = {"id": "r40", "hours": HOURS.sum(), "tags": "sum"}
    assert len(load_dataset(written(name, rows, last), labels="tags:tags", id="id").Y_train) == 41


@pytest.mark.slow
@pytest.mark.parametrize("part_size", [1, 200, 2**20])
def test_predict_leaves_out_the_same_row(mlbench, monkeypatch, part_size):
    written("t.csv", ROWS, {"id": "Total", "hours": HOURS.sum()})
    mlbench(
        "train", "-m", "ml-fro:C=1", "-d", "t.csv", "--labels=tags:tags", "--id=id", "--out=m.model"
    )
    monkeypatch.setattr(streams, "PART_SIZE", part_size)

    def tagged():
        printed = mlbench("predict", "m.model", "t.csv", "--id=id").stdout
        return pd.read_csv(io.StringIO(printed)).iloc[:, 0].tolist()

    assert tagged() == ROWS["id"].tolist()
    Path("t.csv").write_text(Path("t.csv").read_text() + "r40,3.5,c\n")
    assert tagged() == [*ROWS["id"], "Total", "r40"]
