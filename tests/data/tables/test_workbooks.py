"""Which sheets of a workbook are read, and the cells that have no value."""

import io
import json
import re
import shlex
import struct
import warnings
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from mlbench._utils.arrays import to_dense
from mlbench.notes.note import Note
from tests.writers import workbook_of, write, zip_of

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

HEADER = ["x", "tags"]
JAN = [HEADER, [1, "a"], [2, "b"]]
FEB = [HEADER, [3, "a;b"], [4, "b"], [5, "a"]]
README = [["field", "meaning"], ["x", "a size"], ["tags", "the topics"]]


def load(content, **options):
    return load_dataset(write_book(content), **{"labels": "tags:tags"} | options)


def write_book(content, name="d.xlsx"):
    return write(Path(name), content)


def first_feature(data):
    return to_dense(data.X_train)[:, 0].tolist()


def hiding(name, **sheets):
    book = openpyxl.load_workbook(io.BytesIO(workbook_of(**sheets)))
    book[name].sheet_state = "hidden"
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def advised(message, flag):
    """Return the flag with its value, as the message spells them."""
    return shlex.split(re.search(f"{flag} '[^']*'", message)[0])


def n_rows(result):
    return [dataset["rows"] for dataset in json.loads(result.stdout)]


# Sheets


def test_several_sheets_are_refused_until_they_are_chosen(mlbench):
    command = "datasets", write_book(workbook_of(Jan=JAN, Feb=FEB)), "--labels=tags:tags"
    message = mlbench(*command, status=2).stderr
    assert "'Jan', 'Feb'" in message
    command += ("--format=json", *advised(message, "--sheet"))
    assert n_rows(mlbench(*command)) == [2]
    assert n_rows(mlbench(*command, "--sheet=feb")) == [5]


@pytest.mark.slow
@settings(derandomize=True, deadline=None, max_examples=10)
@given(st.lists(st.booleans(), min_size=2, max_size=4), st.randoms(use_true_random=False))
def test_sheets_are_joined_in_the_order_asked_whatever_their_columns_order(are_reversed, random):
    sheets = {}
    for number, is_reversed in enumerate(are_reversed):
        rows = [HEADER, [2 * number, "a"], [2 * number + 1, "b"]]
        sheets[f"s{number}"] = [row[::-1] if is_reversed else row for row in rows]
    order = random.sample(range(len(sheets)), len(sheets))
    data = load(workbook_of(**sheets), sheet=[f"s{number}" for number in order])
    assert first_feature(data) == [2 * number + at for number in order for at in (0, 1)]
    assert data.Y_train.tolist() == [[1, 0], [0, 1]] * len(sheets)


@pytest.mark.parametrize("other", [README, [], [[*HEADER, "body"]], [["tags", "count"], ["a", 1]]])
def test_the_only_sheet_that_fits_needs_no_choice(other):
    rows = [["x", "tags", "body"], [1, "a", "late"], [2, "b", "slow"]]
    assert first_feature(load(workbook_of(other=other, data=rows), text="body")) == [1, 2]


@pytest.mark.parametrize(
    "more",
    [[[3, "a", "u"]], [["x", "tag", "kind"], [3, "a", "u"]]],
    ids=["no header", "a misspelt header"],
)
def test_a_sheet_that_goes_on_with_the_rows_is_not_passed_over(more):
    with pytest.raises(InputError, match="2 sheets could hold the rows"):
        load(workbook_of(a=[[*HEADER, "kind"], [1, "a", "u"], [2, "b", "u"]], b=more))


def test_a_hidden_sheet_is_neither_left_out_nor_read_unasked():
    with pytest.raises(InputError, match=r"'Jan', 'Feb' \(hidden\)"):
        load(hiding("Feb", Jan=JAN, Feb=FEB))
    content = hiding("Feb", Readme=README, Feb=FEB)
    with pytest.raises(InputError, match=r'only the sheet .Feb. \(hidden\) fits.*sheet="Feb"'):
        load(content)
    assert first_feature(load(content, sheet="Feb")) == [3, 4, 5]


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ([["y", "tags"], [1, "a"]], r"\(b\), row 1: its columns differ"),
        ([HEADER, [1, "a"], ["one", "a"]], "row 3 of the sheet 'b': 'one'"),
        ([], r"\(b\): the sheet is empty"),
    ],
)
def test_a_fault_in_a_later_sheet_names_that_sheet(other, message):
    with pytest.raises(InputError, match=message):
        load(workbook_of(a=FEB, b=other), sheet=["a", "b"])


def test_a_sheet_may_be_named_for_one_file_alone():
    content, test = workbook_of(Jan=JAN, Feb=FEB), write_book(workbook_of(a=JAN), "test.xlsx")
    with pytest.raises(InputError, match=r"test.xlsx: no sheet is named 'Feb'") as refusal:
        load(content, test=test, sheet="Feb")
    sheet = re.search(r'sheet="(.*)"', str(refusal.value))[1].replace("FILE", "d.xlsx")
    data = load(content, test=test, sheet=sheet)
    assert (first_feature(data), data.X_test.tolist()) == ([3, 4, 5], [[1], [2]])


def test_one_choice_serves_a_workbook_beside_other_files(mlbench, tmp_path):
    table = write(tmp_path / "t.csv", "x,tags\n1,a\n2,b\n")
    flags = "--labels=tags:tags", "--sheet=Feb", "--format=json"
    book = write_book(workbook_of(Jan=JAN, Feb=FEB))
    assert n_rows(mlbench("datasets", book, table, *flags)) == [3, 2]
    assert "--sheet does not apply" in mlbench("datasets", table, *flags, status=2).stderr


@pytest.mark.slow
def test_predict_reads_the_sheet_that_has_the_models_columns(mlbench):
    rows = [["x", "tags"], *([at % 8 * 5, "ab"[at % 8 > 3]] for at in range(40))]
    training = write_book(workbook_of(a=rows))
    mlbench("train", "-m", "ml-fro:C=1", "-d", training, "--labels=tags:tags", "--out=m.model")

    def tags(*flags, status=0, **sheets):
        book = write_book(workbook_of(**sheets), "new.xlsx")
        result = mlbench("predict", "m.model", book, *flags, status=status)
        return result.stderr if status else pd.read_csv(io.StringIO(result.stdout)).iloc[:, -1]

    low, high = [["x", "remark"], [0, "=A2"], [1, "#REF!"]], [["x", "remark"], [39, "new"]]
    assert list(tags(Readme=README, low=low)) == ["a", "a"]
    assert "2 sheets could hold" in tags(low=low, high=high, status=2)
    assert list(tags("--sheet=high", "--sheet=low", low=low, high=high)) == ["b", "a", "a"]
    assert "cell A3: it holds the error #N/A" in tags(a=[["x"], [1], ["#N/A"]], status=2)


def test_an_empty_row_in_a_lone_column_of_tags_has_no_tags(tmp_path):
    files = {"X.csv": "x\n1\n2\n3\n", "Y.xlsx": workbook_of(a=[["tags"], ["a"], [], ["b"]])}
    data = load_dataset(write(tmp_path / "d", files), labels="tags:tags")
    assert data.Y_train.tolist() == [[1, 0], [0, 0], [0, 1]]


def test_no_librarys_warning_is_given():
    with warnings.catch_warnings(record=True) as given_warnings:
        warnings.simplefilter("always")
        load(workbook_of(a=JAN))
    assert [w.message for w in given_warnings if not isinstance(w.message, Note)] == []


# Formulas and errors


def with_formulas(*cells, was_calculated=False):
    """Put the XML of these cells, each as its attributes and its content, in the column `y`."""
    rows = [["x", "y", "tags"], *([at + 1, 1000 + at, "a"] for at in range(len(cells)))]
    with zipfile.ZipFile(io.BytesIO(workbook_of(data=rows))) as book:
        parts = {name: book.read(name).decode() for name in book.namelist()}
    sheet = "xl/worksheets/sheet1.xml"
    for row, (attributes, content) in enumerate(cells, start=2):
        cell = f'<c r="B{row}"{attributes}>{content}</c>'
        parts[sheet] = re.sub(f'<c r="B{row}".*?</c>', cell, parts[sheet])
    if was_calculated:
        parts["xl/workbook.xml"] = parts["xl/workbook.xml"].replace('fullCalcOnLoad="1"', "")
    return zip_of(parts)


NUMBER = "", "<v>7</v>"
ZERO = "", "<f>A2-A2</f><v>0</v>"


@pytest.mark.parametrize(
    ("cell", "cause"),
    [
        (("", "<f>A3*2</f><v></v>"), "no calculated value"),
        (("", "<f>A3*2</f><v />"), "no calculated value"),
        ((' t="str"', "<f>A3*2</f>"), "no calculated value"),
        (("", '<f t="shared" si="0"/>'), "no calculated value"),
        (ZERO, "no calculated value"),
        ((' t="e"', "<f>1/0</f><v>#DIV/0!</v>"), "the error #DIV/0!"),
        ((' t="e"', "<v>#N/A</v>"), "the error #N/A"),
    ],
)
def test_a_cell_with_no_value_is_refused_unless_its_column_is_dropped(mlbench, cell, cause):
    content = with_formulas(NUMBER, cell)
    message = mlbench("datasets", write_book(content), "--labels=tags:tags", status=2).stderr
    assert re.search(rf"d.xlsx \(data\), cell B3: .*{cause}", message)
    data = load(content, drop=advised(message, "--drop")[1])
    assert (data.feature_names, first_feature(data)) == (("x",), [1, 2])


@pytest.mark.parametrize(
    ("cells", "was_calculated", "values"),
    [
        ([ZERO, ZERO], True, [0, 0]),
        ([NUMBER, (' t="str"', '<f>""</f><v></v>')], True, [7, np.nan]),
        ([NUMBER, (' t="str"', '<f>""</f><v/>')], True, [7, np.nan]),
        ([NUMBER, ("", '<f t="shared" si="0"/><v>4</v>')], True, [7, 4]),
        ([ZERO, ("", "<f>A3*2</f><v>4</v>")], False, [0, 4]),
    ],
)
def test_a_formula_that_has_its_value_is_read(cells, was_calculated, values):
    data = load(with_formulas(*cells, was_calculated=was_calculated))
    np.testing.assert_equal(to_dense(data.X_train)[:, 1], values)


@pytest.mark.parametrize("labels", ["tags:y", "last:1", "prefix:y", "y"])
def test_dropping_the_labels_is_never_advised(labels):
    with pytest.raises(InputError, match="cell B3: its formula") as refusal:
        load(workbook_of(a=[["x", "y"], [1, 0], [2, "=A3>1"]]), labels=labels)
    assert "drop" not in str(refusal.value)


def test_a_last_row_or_column_of_nothing_but_formulas_is_seen():
    with pytest.raises(InputError, match="cell A4"):
        load(workbook_of(a=[*JAN, ["=A3+1", "=B3"]]))
    with pytest.raises(InputError, match="cell C1"):
        load(workbook_of(a=[[*row, "=A1"] for row in JAN]))


def test_a_fault_outside_the_table_stops_nothing():
    content = workbook_of(Summary=[["=Jan!A2"], ["#REF!"]], Jan=[["=TODAY()"], *JAN])
    assert first_feature(load(content)) == [1, 2]


def open_document(cell):
    """The cell is B5, after an empty row that is stored once for two."""

    def text(word):
        paragraph = f"<text:p>{word}</text:p>"
        return f'<table:table-cell office:value-type="string">{paragraph}</table:table-cell>'

    def row(*cells):
        return f"<table:table-row>{''.join(cells)}</table:table-row>"

    gap = '<table:table-row table:number-rows-repeated="2"><table:table-cell/></table:table-row>'
    rows = row(text("x"), text("tags")) + row(text(1), text("a")) + gap + row(text(2), cell)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    content = (
        f'<office:document-content {spaces} xmlns:calcext="urn:calcext"><office:body>'
        f'<office:spreadsheet><table:table table:name="data">{rows}</table:table>'
        "</office:spreadsheet></office:body></office:document-content>"
    )
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr("content.xml", content)
    return stream.getvalue()


def test_formulas_and_errors_in_open_documents():
    formula = '<table:table-cell table:formula="of:=[.B2]"'
    with pytest.raises(InputError, match=r"\(data\), cell B5: its formula has no calculated"):
        load(open_document(f"{formula}/>"))
    error = 'office:value-type="string" office:string-value="" calcext:value-type="error"'
    with pytest.raises(InputError, match="cell B5: it holds the error #REF!"):
        load(open_document(f"{formula} {error}><text:p>#REF!</text:p></table:table-cell>"))
    data = load(open_document(f"{formula}><text:p/></table:table-cell>"))
    assert data.Y_train.tolist() == [[1], [0]]


def old_workbook(stream_names):
    """An .xls file whose cell B3 is a formula with an empty text, in a container of one stream."""

    def record(kind, content):
        return struct.pack("<HH", kind, len(content)) + content

    def text(row, column, word):
        return record(0x204, struct.pack("<4HB", row, column, 0, len(word), 0) + word.encode())

    def start(kind):
        return record(0x809, struct.pack("<HH12x", 0x600, kind))

    end = record(0xA, b"")
    book = start(5) + record(0x85, struct.pack("<IHBB", 37, 0, 1, 0) + b"a") + end + start(16)
    for row, cells in enumerate([("x", "tags"), ("1", "a"), ("2",)]):
        book += b"".join(text(row, column, word) for column, word in enumerate(cells))
    book += record(6, struct.pack("<3HQ8x", 2, 1, 0, 0xFFFF000000000003)) + end

    def entry(name, kind, child, first_sector, size):
        spelt = f"{name}\0".encode("utf-16-le")
        fields = len(spelt), kind, 1, -1, -1, child, first_sector, size
        return spelt.ljust(64, b"\0") + struct.pack("<HBB3i36xiQ", *fields)

    # Sector 0 has the chains of sectors, 1 the directory, and the next eight the stream.
    header = struct.pack("<16x5H10x2i4x6i", 62, 3, 0xFFFE, 9, 6, 1, 1, 4096, -2, 0, -2, 0, 0)
    chains = struct.pack("<10i", -3, -2, *range(3, 10), -2).ljust(512, b"\xff")
    directory = entry("Root Entry", 5, 1, -2, 0) + entry("Workbook", 2, -1, 2, 4096)
    directory += b"".join(entry(name, 2, -1, -2, 0) for name in stream_names)
    header = (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + header).ljust(512, b"\xff")
    return header + chains + directory.ljust(512, b"\0") + book.ljust(4096, b"\0")


def test_an_empty_formula_in_an_old_workbook_is_trusted_only_from_a_spreadsheet_program():
    with pytest.raises(InputError, match="cell B3: its formula has no calculated value"):
        load(old_workbook([]))
    assert load(old_workbook(["\x05SummaryInformation"])).Y_train.tolist() == [[1], [0]]
