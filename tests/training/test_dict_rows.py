"""A model reads dictionaries as it reads the same rows in a DataFrame."""

import warnings
from collections import defaultdict
from datetime import UTC, date
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from scipy import sparse

import mlbench
from mlbench import InputError
from mlbench._utils.arrays import to_dense
from mlbench.data.dict_rows import are_dicts, match_dicts
from mlbench.data.readers.matching import match_frame
from mlbench.data.schema import Schema
from mlbench.notes.catching import catching_notes

SCHEMA = Schema(
    ("size", "colour", "day"),
    categories={1: ("7", "Blue", "blue", "inf", "na", "red", "true")},
    dates={2: "day-first"},
    texts=("body",),
)
ROW = {"size": 2.5, "colour": "red", "day": "2025-01-31", "body": "late again"}
MISSING = st.sampled_from([None, np.nan, pd.NA])
MOMENTS = st.datetimes(timezones=st.sampled_from([None, UTC])).filter(lambda at: at.year > 1700)
ROWS = st.fixed_dictionaries(
    {
        "size": MISSING | st.floats(-1e9, 1e9) | st.integers(-(2**70), 2**70) | st.booleans(),
        "colour": MISSING
        | st.sampled_from(["red", "Red", "RED ", "BLUE", "Blue", "NA", "Inf", "07", "", "pink"])
        | st.sampled_from([7, 7.0, 8, True]),
        "day": MISSING
        | st.dates(date(1700, 1, 1), date(2200, 1, 1))
        | MOMENTS.filter(lambda at: at.year < 2200).map(lambda at: at.isoformat())
        | st.sampled_from(["03/04/2025", "2025-01-31 14:30+02:00", "?"]),
        "body": MISSING | st.text(max_size=5),
    }
)


@given(ROWS)
@example(ROW | {"size": "3.5"})
@example(ROW | {"size": Decimal("0.1"), "day": pd.Timestamp("2025-01-31 14:30", tz="CET")})
@example(ROW | {"size": np.float32(0.5), "day": np.datetime64("2025-01-31")})
def test_a_dict_is_read_as_the_table_reader_reads_it(row):
    table, notes = match_dicts(row, SCHEMA)
    expected, expected_notes = match_frame(pd.DataFrame([row], dtype=object), SCHEMA)
    # A row is known by the hash of its values, so they must agree to the last digit.
    np.testing.assert_array_equal(to_dense(table.values), to_dense(expected.values))
    assert table.texts.tolist() == expected.texts.tolist()
    assert [note.code for note in notes] == [note.code for note in expected_notes]


def test_fields_are_found_in_any_case_nested_encoded_or_in_a_vector():
    schema = Schema(("user.age", "v[0]", "v[1]", "colour"), {3: ("blue", "red")})
    rows = [
        {"user": {"age": 30, "name": "x"}, "V": [1, 2], "Colour": "red", "other": object()},
        {"user": None, "v": None, "colour": "blue"},
        {"user.age": 5, "v": np.array([3, 4]), "colour": None},
    ]
    expected = [[30, 1, 2, 1], [np.nan, np.nan, np.nan, 0], [5, 3, 4, np.nan]]
    np.testing.assert_array_equal(match_dicts(rows, schema)[0].values, expected)
    encoded = dict(zip(schema.feature_names, [30, 1, 2, 0, 1], strict=True))
    assert match_dicts(encoded, schema)[0].matrix.tolist() == [[30, 1, 2, 0, 1]]
    with pytest.raises(InputError, match=r"'v' is a list of 3 values, .* a list of 2 numbers"):
        match_dicts(rows[0] | {"V": [1, 2, 3]}, schema)


def test_one_key_does_not_stand_for_two_fields():
    with pytest.raises(InputError, match="lacks 1 field that the model needs: 'A'"):
        match_dicts({"a": 1}, Schema(("a", "A")))


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ({"Bdy": "x", "size": 1}, "lacks 3 fields .*: 'colour', 'day', 'body'. It has 'Bdy', 's"),
        ([ROW, {}], "Row 1 of the list lacks 4 fields .* It has no keys. Give None"),
        (defaultdict(int), "The row lacks 4 fields"),
        ([ROW, "late"], "Row 1 of the list is of type str"),
        (ROW | {"body": 5}, "'body' is of type int, but the model needs a string"),
        (ROW | {"body": ["a", "b"]}, "give several rows as a list of dicts"),
        (ROW | {"colour": {"r": 1}}, "'colour' is of type dict, but the model needs a single"),
        ([ROW, ROW | {"size": "big"}], "row 1: 'big', in the column 'size', is not a number"),
        (ROW | {"size": np.inf}, "'size' is infinite"),
        (ROW | {"size": 10**400}, "'size' is (infinite|too large)"),
        (ROW | {"size": date(2025, 1, 31)}, "in the column 'size', is not a number"),
        (ROW | {"day": "2025-02-30"}, "in the column 'day', is not a date"),
        (ROW | {"day": 1738281600}, "in the column 'day', is not a date"),
    ],
)
def test_a_missing_or_mistyped_field_is_named(rows, message):
    with pytest.raises(InputError, match=message):
        match_dicts(rows, SCHEMA)


def test_no_matrix_is_taken_for_dicts():
    assert not any(map(are_dicts, [sparse.dok_matrix((1, 1)), [], [[1]], ["text"], np.eye(2)]))


def test_every_call_of_a_model_takes_dicts():
    sizes = np.random.default_rng(0).normal(size=60)
    frame = pd.DataFrame(
        {"size": sizes, "colour": ["red", "blue"] * 30, "x": sizes**2, "y": sizes**3}
    )
    labels = pd.DataFrame({"big": sizes > 0, "red": (frame["colour"] == "red") & (sizes > -1)})
    data = mlbench.Dataset.from_arrays(frame[:40], labels[:40], frame[40:], labels[40:])
    with warnings.catch_warnings(action="ignore"):
        model = mlbench.train("ml-none", data, progress=False)
    rows = frame[40:].to_dict("records")
    for call in (model.decision_function, model.predict, model.predict_proba):
        assert call(rows) == pytest.approx(call(frame[40:]))
        assert call(rows[0]) == pytest.approx(call(frame[40:41]))
    assert model.top_k(rows[0], 1).nnz == 1
    assert model.predict_tags({"colour": "red", "size": 1, "x": 1, "y": 1}) == [["big", "red"]]
    with catching_notes() as notes:
        model.predict_tags(rows[0] | {"colour": "pink"})
        model.predict_tags(frame[:40].to_dict("records"))
    assert [note.code for note in notes] == ["unseen-categories", "rows-were-learnt"]
