"""Columns of dates, as features and as times."""

from datetime import date, datetime, timedelta

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlbench import Dataset, InputError, load_dataset
from mlbench._utils.arrays import to_dense
from mlbench.data.new_rows import read_new_rows
from mlbench.data.readers.matching import match_frame
from mlbench.data.readers.options import Reading
from tests.writers import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

EPOCH = datetime(1970, 1, 1)
MOMENTS = [datetime(2024, 1, 2, 15, 30) + timedelta(days=9 * n, hours=5 * n) for n in range(6)]


def days(*moments):
    return pytest.approx([(each - EPOCH) / timedelta(days=1) for each in moments], abs=1e-7)


def csv_of(cells):
    return pd.DataFrame({"when": cells, "x": 2, "sky": 1}).to_csv(index=False)


def first_column(table):
    return to_dense(table.values)[:, 0].tolist()


@pytest.fixture
def load(tmp_path):
    def read(cells, test=None, **options):
        test = test and write(tmp_path / "test.csv", csv_of(test))
        path = write(tmp_path / "t.csv", csv_of(cells))
        return load_dataset(path, test=test, labels="sky", **options)

    return read


@pytest.mark.parametrize(
    "spelling",
    [
        *("%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d-%m-%Y"),
        *("%d %b %Y", "%B %d, %Y", "%d-%b-%y", "%d%b%Y", "%A, %d %B %Y", "%Y%m%dT%H%M%S"),
        *("%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d %H:%M:%S.%f", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p"),
        *("%a, %d %b %Y %H:%M:%S GMT", "%a %b %d %H:%M:%S +0000 %Y", "%Y-%m-%d %H:%M:%S UTC"),
    ],
)
def test_usual_spellings_are_days_since_1970(load, spelling):
    cells = [each.strftime(spelling) for each in MOMENTS]
    expected = days(*(datetime.strptime(cell, spelling) for cell in cells))
    assert first_column(load(cells).tables[0]) == expected
    assert load(cells, time="when").tables[0].times.tolist() == expected


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.lists(st.dates(date(1000, 1, 1)), min_size=1, max_size=5), st.booleans())
@example([date(9999, 12, 31), date(1600, 2, 29)], True)
def test_a_named_order_reads_any_dates(dates, day_first):
    cells = [f"{d.day}/{d.month}/{d.year}" if day_first else f"{d:%m/%d/%Y}" for d in dates]
    order = "day-first" if day_first else "month-first"
    data = load_dataset(pd.DataFrame({"when": cells, "sky": 1}), labels="sky", dates=order)
    assert first_column(data.tables[0]) == [(each - EPOCH.date()).days for each in dates]


def test_zones_are_brought_to_one(load):
    cells = ["2024-03-31T12:00+02:00", "2024-03-31 05:00-0500", "2024-03-31 11:00 GMT+1"]
    cells += ["2024-03-31 10:00", "2024-03-31 10:00 UTC"]
    assert first_column(load(cells).tables[0]) == days(*[datetime(2024, 3, 31, 10)] * 5)


@pytest.mark.parametrize("options", [{}, {"time": "when"}])
@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["01/01/2024", "01/02/2024"], "line 3: '01/02/2024', .*'when', .*dates=\"day-first\""),
        (["25/01/24", "26/01/24"], "line 2: .*more than one date"),
        (["13/01/2024", "01/14/2024"], "line 3: '01/14/2024', .*not a day-first date"),
        (["2024-02-28", "2024-02-30"], "line 3: '2024-02-30', .*not a date"),
        (["2024-02-27", "2024-02-28", "2024-02-29", "today"], "line 5: 'today', .*not a date"),
        (["2024-02-27", "2024-02-28", "2024-02-29", "3 May"], "line 5: '3 May', .*not a date"),
    ],
)
def test_a_doubtful_date_is_refused(load, cells, message, options):
    with pytest.raises(InputError, match=message):
        load(cells, **options)


def test_a_date_that_is_a_feature_gets_a_note_and_may_be_missing(load):
    data = load(["1970-01-03", "", "NA", "1969-12-31"])
    note = data.notes[0]
    assert (note.code, note.fields["column"]) == ("dates-as-feature", "when")
    assert note.fields["could_be_time"]
    np.testing.assert_array_equal(first_column(data.tables[0]), [2, np.nan, np.nan, -1])
    assert data.schema.dates == {0: None}


def test_a_few_named_months_stay_a_category_with_a_note(load):
    data = load(["May 2024", "June 2024"] * 2)
    assert (data.notes[0].code, data.notes[0].fields["column"]) == ("dates-as-category", "when")
    assert data.schema.categories == {0: ("june 2024", "may 2024")}


def test_test_rows_and_new_rows_are_read_in_the_training_order(load, tmp_path):
    data = load(["13/01/2024", "14/01/2024"], ["01/02/2024"])
    assert data.schema.dates == {0: "day-first"}
    path = str(write(tmp_path / "new.csv", csv_of(["01/02/2024"])))
    tables = [
        data.tables[1],
        next(read_new_rows(path, data.schema, 1, Reading())).table,
        match_frame(pd.read_csv(path), data.schema)[0],
        match_frame(pd.DataFrame({"x": 2, "when": [pd.Timestamp("2024-02-01")]}), data.schema)[0],
    ]
    assert [first_column(table) for table in tables] == [days(datetime(2024, 2, 1))] * 4
    other = next(read_new_rows(path, data.schema, 1, Reading(dates="month-first"))).table
    assert first_column(other) == days(datetime(2024, 1, 2))


def test_new_rows_are_not_guessed_at_if_training_needed_no_order(load, tmp_path):
    path = str(write(tmp_path / "new.csv", csv_of(["01/02/2024"])))
    with pytest.raises(InputError, match="more than one date"):
        next(read_new_rows(path, load(["2024-01-02", "2024-01-03"]).schema, 1, Reading()))


@pytest.mark.parametrize("zone", [None, "UTC"])
def test_a_frames_dates_give_what_its_file_does(load, zone):
    column = pd.Series(MOMENTS).dt.tz_localize(zone)
    frame = pd.DataFrame({"when": column, "x": 2, "sky": 1})
    assert load_dataset(frame, labels="sky").content_hash == load(column).content_hash
    data = Dataset.from_arrays(frame[["when"]], frame[["sky"]])
    assert (data.schema.dates, first_column(data.tables[0])) == ({0: None}, days(*MOMENTS))


@pytest.mark.parametrize(
    "cells", ["12.2024 01.2025", "122024 12025", "30122024 01012025", "2024.9 2024.10"]
)
def test_a_time_that_as_a_number_is_out_of_order_is_refused(tmp_path, cells):
    (path := tmp_path / "t.csv").write_text("x,a,t\n1,0," + cells.replace(" ", "\n2,1,"))
    with pytest.raises(InputError, match="as numbers are out of order"):
        load_dataset(path, labels="a", time="t")


@pytest.mark.parametrize(
    "cells",
    ["11999 12000", "202412 202501", "20241230 20250101", "2024.09 2024.10", "2024.5 2024.75"],
)
def test_a_time_that_as_a_number_is_in_order_is_kept(tmp_path, cells):
    (path := tmp_path / "t.csv").write_text("x,a,t\n1,0," + cells.replace(" ", "\n2,1,"))
    times = load_dataset(path, labels="a", time="t").tables[0].times
    assert times.tolist() == list(map(float, cells.split()))
