"""Notes on columns that seem to have another role, and tables in other tools' layouts."""

import warnings

import numpy as np
import pandas as pd
import pytest

from mlbench import InputError, load_dataset
from tests.writers import write

ROWS = np.arange(24)
FRAME = pd.DataFrame({"size": ROWS / 2, "colour": ["red", "blue"] * 12, "sky": ROWS % 2})


def loaded(source, labels="sky", **options):
    """Return the dataset, and its notes' fields by code."""
    with warnings.catch_warnings(action="ignore"):
        data = load_dataset(source, labels=labels, **options)
    return data, {note.code: note.fields for note in (*data.notes, *data.safeguards)}


@pytest.mark.parametrize("text", ["please refund order {}", "请退还我的订单款项{}"])
def test_prose_is_refused_with_the_option_that_reads_it(text):
    with pytest.raises(InputError, match='looks like prose: read it with text="body"'):
        loaded(FRAME.assign(body=[text.format(n) for n in ROWS]))


def test_a_few_sentences_that_repeat_get_a_note():
    body = ["my parcel has not come yet", "I was charged for it twice"] * 12
    assert loaded(FRAME.assign(body=body))[1]["prose-as-category"]["column"] == "body"
    assert "prose-as-category" not in loaded(FRAME.assign(city=["New York", "San Jose"] * 12))[1]


def test_many_codes_that_repeat_are_refused_with_the_option_for_groups():
    frame = pd.DataFrame({"shop": [f"s{n // 2}" for n in range(300)], "x": 1, "sky": 1})
    with pytest.raises(InputError, match='group="shop"'):
        loaded(frame)


def test_an_index_that_pandas_saved_twice_is_left_out(tmp_path):
    FRAME.to_csv(path := tmp_path / "t.csv")
    pd.read_csv(path).to_csv(path)
    data, notes = loaded(path)
    assert data.schema.names == ("size", "colour")
    assert any("Unnamed: 0" in fields.values() for fields in notes.values())
    assert loaded(path, drop="Unnamed: 0")[0].content_hash == loaded(FRAME)[0].content_hash


@pytest.mark.parametrize(
    ("separator", "quote", "row_name"),
    [(" ", '"', "{}"), ("\t", '"', "car {}"), (",", '"', "{}"), (" ", "", "{}"), ("\t", "", "{}")],
)
def test_r_leaves_the_row_names_out_of_the_header(tmp_path, separator, quote, row_name):
    rows = [[f"{quote}{name}{quote}" for name in FRAME]]
    for at, size, colour, sky in FRAME.itertuples():
        name = row_name.format(at + 1)
        rows.append([f"{quote}{name}{quote}", str(size), f"{quote}{colour}{quote}", str(sky)])
    data, notes = loaded(write(tmp_path / "r.txt", "\n".join(map(separator.join, rows))))
    assert data.content_hash == loaded(FRAME)[0].content_hash
    assert "row-names-column" in notes


def test_a_header_that_merely_lacks_a_name_is_refused(tmp_path):
    with pytest.raises(InputError, match="line 1: the row has 2 values"):
        loaded(write(tmp_path / "t.csv", "size,sky\n1,5,0\n2,6,1\n3,7,1\n"))


@pytest.mark.parametrize("labels", ["sky", "last:1", "tags:colour"])
def test_a_test_files_columns_may_come_in_another_order(tmp_path, labels):
    frame = FRAME.assign(body=ROWS.astype(str), who=ROWS // 2, day=ROWS)
    frame = frame[[*frame.columns.drop("sky"), "sky"]]
    train = write(tmp_path / "train.csv", frame[:12].to_csv())
    same, turned = (
        loaded(train, labels, test=write(tmp_path / "test.csv", test.to_csv()), **roles)[0]
        for roles in [{"text": "body", "group": "who", "time": "day"}]
        for test in (frame[12:], frame.iloc[12:, ::-1])
    )
    assert same.content_hash == turned.content_hash
    assert turned.tables[1].texts[:, 0].tolist() == list(map(str, range(12, 24)))
