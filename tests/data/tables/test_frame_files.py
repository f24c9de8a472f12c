"""Parquet, JSON and workbooks."""

import io
import json
import sys
from datetime import datetime

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyarrow import parquet

from mlbench import InputError, load_dataset
from mlbench._utils import limits
from mlbench._utils.arrays import to_dense
from mlbench.data.readers.tables import json_rows
from tests.writers import tar_of, workbook_of, write, zip_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ROWS = [
    {"id": "007", "body": "late, again", "hours": 1.125, "plan": "pro", "tags": ["bug", "my ui"]},
    {"id": "7", "body": "NA", "hours": None, "plan": "free", "tags": []},
    {"id": "007", "body": "счёт\n退款", "hours": 3, "plan": "pro", "tags": ["bug"]},
]
FRAME = pd.DataFrame(ROWS)
CELLS = [list(FRAME), *([*list(row.values())[:4], ";".join(row["tags"])] for row in ROWS)]
LINES = "".join(f"{json.dumps(row)}\n" for row in ROWS)
OPTIONS = {"labels": "tags:tags", "text": "body", "group": "id"}


def load(tmp_path, content, **options):
    return load_dataset(write(tmp_path / "d", content), **{"labels": "tags:tags"} | options)


def parquet_of(**columns):
    parquet.write_table(pa.table(columns), stream := io.BytesIO())
    return stream.getvalue()


FILES = {
    "lines": LINES,
    "lines with commas": LINES.replace("\n", ",\n"),
    "two files joined": f"\ufeff{LINES}".replace("\n", "\n\ufeff", 1),
    "indented objects": "\n".join(json.dumps(row, indent=2, ensure_ascii=False) for row in ROWS),
    "an array on one line": FRAME.to_json(orient="records"),
    "an indented array": json.dumps(ROWS, indent=1),
    "a key left out": LINES.replace('"hours": null, ', "").replace(', "tags": []', ""),
    "parquet": FRAME.to_parquet(),
    "parquet with a named index": FRAME.set_index("id").to_parquet(),
    "parquet with row numbers": FRAME.set_axis([9, 2, 4]).to_parquet(),
    "parquet with nullable types": FRAME.convert_dtypes().to_parquet(),
    "parquet with bytes": parquet_of(**dict(FRAME.assign(body=FRAME.body.str.encode("utf-8")))),
    "workbook": workbook_of(a=CELLS),
    "workbook with a title": workbook_of(a=[["Tickets"], ["Saved", 2025], [], *CELLS]),
    "workbook with gaps": workbook_of(a=[], b=[r for row in CELLS for r in ([], [None, *row])]),
    "workbook with totals": workbook_of(a=[*CELLS, ["Total", None, 4.125]]),
    "workbook with a cover": workbook_of(a=[["Saved", "today"]], b=CELLS),
    "a folder": {"rows.json": json.dumps(ROWS), "README.md": ""},
    "a folder with a description": {"rows.jsonl": LINES, "info.json": "{}"},
    "a zip": zip_of({"rows.json": json.dumps(ROWS)}),
    "a tar": tar_of({"rows.xlsx": workbook_of(a=CELLS)}, ""),
}


@pytest.mark.parametrize("kind", FILES)
def test_mixed_columns_read_as_they_were_written(tmp_path, kind):
    data = load(tmp_path, FILES[kind], **OPTIONS)
    assert data.feature_names == ("hours", "plan=free", "plan=pro")
    np.testing.assert_equal(to_dense(data.X_train), [[1.125, 0, 1], [np.nan, 1, 0], [3, 0, 1]])
    assert (data.label_names, data.Y_train.tolist()) == (("bug", "my ui"), [[1, 1], [0, 0], [1, 0]])
    assert data.tables[0].texts[:, 0].tolist() == [row["body"] for row in ROWS]
    assert data.tables[0].groups.tolist() == [0, 1, 0]


@given(st.lists(st.text(st.characters(codec="utf-8")), min_size=1, max_size=5), st.booleans())
def test_any_text_comes_back_from_json_however_the_rows_are_batched(tmp_path, texts, escaped):
    rows = [{"body": text, "n": at or None, "tags": ["a"]} for at, text in enumerate(texts)]
    lines = "\n".join(json.dumps(row, ensure_ascii=escaped) for row in rows)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_rows, "_BLOCK_ROWS", 2)
        data = load(tmp_path, lines, text="body")
    assert data.tables[0].texts[:, 0].tolist() == texts
    np.testing.assert_equal(to_dense(data.X_train)[:, 0], [np.nan, *range(1, len(texts))])


def test_half_of_an_emoji_is_a_question_mark(tmp_path):
    data = load(tmp_path, '{"body": "\\ud83d\\ude00 \\ud83d", "tags": "a"}', text="body")
    assert data.tables[0].texts.tolist() == [["😀 ?"]]


@pytest.mark.parametrize("save", [json.dumps, lambda rows: pd.DataFrame(rows).to_parquet()])
def test_nested_records_become_columns(tmp_path, save):
    rows = [
        {"user": {"age": 30, "home": {"floor": 2}}, "raw": {"a": [1]}, "tags": ["a"]},
        {"user": None, "raw": {"a": []}, "tags": ["b"]},
    ]
    data = load(tmp_path, save(rows), drop="raw")
    assert data.feature_names == ("user.age", "user.home.floor")
    np.testing.assert_equal(data.X_train, [[30, 2], [np.nan, np.nan]])


@pytest.mark.parametrize("kind", ["json", "parquet", "workbook"])
def test_dates_and_a_test_half_in_another_order(tmp_path, kind):
    frame = pd.DataFrame({"x": [1, 2], "at": [datetime(1970, 1, 3, 12), datetime(1970, 2, 1)]})
    frame["y"] = [True, False]
    for half, rows in (("train", frame[:1]), ("test", frame.iloc[1:, ::-1])):
        if kind == "json":
            rows.to_json(f"{half}.json", orient="records", date_format="iso")
        elif kind == "parquet":
            rows.to_parquet(f"{half}.parquet")
        else:
            rows.to_excel(f"{half}.xlsx")
    train, test = (next(tmp_path.glob(f"{half}.*")) for half in ("train", "test"))
    data = load_dataset(train, test=test, labels="y", time="at")
    assert [table.times.tolist() for table in data.tables] == [[2.5], [31]]
    assert (data.X_test.tolist(), data.Y_train.tolist()) == ([[2]], [[1]])


def test_the_only_visible_table_is_read_and_the_others_are_named(tmp_path):
    sheets = {"old": [["low", "high"], ["a", "b"]], "notes": [["x"]], "new": [[2, 1], [3, 0]]}
    book = openpyxl.load_workbook(io.BytesIO(workbook_of(**sheets)))
    book["old"].sheet_state, book.active = "hidden", 1
    book.save("d.xlsx")
    data = load_dataset("d.xlsx", labels="last:1")
    assert (data.X_train.tolist(), data.feature_names) == ([[2], [3]], ("1",))
    (note,) = data.notes
    assert note.code == "worksheets-skipped"
    assert note.fields == {"file": "d.xlsx", "read": "new", "skipped": ["old", "notes"]}


def far_cell():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["XFD1048576"] = "x", 1
    book.save(stream := io.BytesIO())
    return stream.getvalue()


ROW = '{"x": 1, "tags": ["a"]}\n'


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{ROW}\n{ROW[:-4]}", "line 3, column 19: this is not valid JSON"),
        (f"[{ROW},{ROW}", "line 3, column 1: this is not valid JSON"),
        (f"[{ROW}]\n[{ROW}]", "line 3, column 1: .*more follows the array"),
        (f"{ROW}[1, 2]", "line 2: this row is no object"),
        (f"{ROW * 2}\n" + ROW.replace("1", '"one"'), "line 4: 'one', in the column 'x'"),
        (ROW + ROW.replace('["a"]', '{"a": 1}'), "line 2: the tags are a dictionary"),
        (ROW + ROW.replace("1", "[1]"), "line 1: the column 'x' has '1', which is no .*list"),
        (ROW + ROW.replace("1", "Infinity"), "line 2: .*infinite"),
        (ROW + '{"x":' * 100_000, "nested too deeply"),
        (FRAME.to_json(), "one JSON object, and not rows.*orient='records'"),
        (FRAME.to_json(orient="table"), "one JSON object, and not rows"),
        ("[\n]", "no rows"),
        (f"// rows\n{ROW}", "line 1, column 1: this is not valid JSON"),
        (json.dumps([{"x": x, "tags": "a"} for x in (1, 2, "one")]), "row 3: 'one'"),
        (parquet_of(x=["1", "2", "one"], tags=["a"] * 3), "row 3: 'one'"),
        (FRAME[:0].to_parquet(), "no rows"),
        (FRAME.to_parquet()[:-9], "cannot read it as Parquet"),
        (workbook_of(a=[["x", "tags"], [1, "a"], [], [2, "a"], ["one", "a"]]), "row 5: 'one'"),
        (workbook_of(a=[[], ["x", "x", "tags"], [1, 2, "a"]]), "row 2: two columns are named 'x'"),
        (
            workbook_of(a=[["Cover"]], b=[["x", "tag"], [1, "a"]]),
            r"\(b\): no column is named 'tags'",
        ),
        (workbook_of(a=[]), "no worksheet has any cells"),
        (far_cell(), "reaches column XFD and row 1,048,576"),
        (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "cannot read it as a workbook"),
    ],
    ids=lambda value: value[:30] if isinstance(value, str) else "",
)
def test_a_bad_file_gets_its_cause_and_place(tmp_path, content, message):
    with pytest.raises(InputError, match=f"^{tmp_path / 'd'}.*{message}"):
        load(tmp_path, content)


@pytest.mark.parametrize("kind", ["lines", "parquet", "workbook"])
def test_too_many_rows_are_refused(tmp_path, monkeypatch, kind):
    monkeypatch.setattr(limits, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="the number of rows, 3, is past the limit"):
        load(tmp_path, FILES[kind], **OPTIONS)


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "python_calamine", None)
    with pytest.raises(InputError, match=r"needs py.*pip install '\.\[tables\]'"):
        load(tmp_path, FILES["workbook"], **OPTIONS)


def test_a_merged_cell_holds_for_each_of_its_rows(tmp_path):
    book = openpyxl.Workbook()
    for row in [("x", "tags"), (1, "a"), (2, None), (4, "b")]:
        book.active.append(row)
    book.active.merge_cells("B2:B3")
    book.save(stream := io.BytesIO())
    assert load(tmp_path, stream.getvalue()).Y_train.tolist() == [[1, 0], [1, 0], [0, 1]]
