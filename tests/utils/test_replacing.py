import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mlbench._utils.errors import InputError
from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import protecting_inputs, require_replaceable
from mlbench._utils.files.writing import write_atomically, write_file
from mlbench.reports.tables.base import Number, Table
from mlbench.reports.tables.formats import as_text, csv_lines, to_csv, to_latex, to_markdown

TAGS = kinds.predictions(["a", "b"])
OLD, NEW = "row,tags\n1,a\n", "row,tags\n1,b\n"
NAMES = st.text(st.characters(codec="utf-8"), min_size=1, max_size=8)


def other_name(way):
    """Return another path of folder/old.csv."""
    if way == "symlink":
        Path("link.csv").symlink_to("folder/old.csv")
    elif way == "hard link":
        Path("link.csv").hardlink_to("folder/old.csv")
    elif way == "linked folder":
        Path("link").symlink_to("folder", target_is_directory=True)
        return Path("link/old.csv")
    else:
        return Path(way)
    return Path("link.csv")


@pytest.mark.parametrize(
    "way",
    ["symlink", "hard link", "linked folder", "folder/../folder/old.csv", "new/../folder/old.csv"],
)
def test_an_input_is_kept_by_whatever_path_it_is_named(way):
    write_file(Path("folder/old.csv"), OLD)
    out = other_name(way)
    with protecting_inputs():
        Path("folder/old.csv").read_bytes()
        with pytest.raises(InputError, match="overwrite an input"):
            write_file(out, NEW, TAGS)
    assert out.resolve().read_text() == OLD
    with protecting_inputs():
        write_file(out, NEW, TAGS)
    assert out.resolve().read_text() == NEW


def test_an_input_that_is_opened_only_while_writing_is_kept():
    path = Path("folder/old.csv")
    write_file(path, OLD)
    with (
        protecting_inputs(),
        pytest.raises(InputError, match="overwrite an input"),
        write_atomically(path, TAGS) as stream,
    ):
        stream.write(path.read_bytes().upper())
    assert [file.read_text() for file in path.parent.iterdir()] == [OLD]


def test_checking_a_file_does_not_make_it_an_input_and_a_store_is_always_rewritten():
    path = Path("old.csv")
    path.touch()
    with protecting_inputs():
        for text in (OLD, NEW):
            require_replaceable(path, TAGS)
            write_file(path, text, TAGS)
        assert path.read_text() == NEW
        write_file(path, "a record")
    assert path.read_text() == "a record"


@pytest.mark.skipif(os.name == "nt", reason="Windows has no named pipes among its files")
def test_a_pipe_or_a_folder_is_not_replaced():
    os.mkfifo("pipe")
    for path in (Path("pipe"), Path()):
        with pytest.raises(InputError, match="a folder or a device"):
            write_file(path, NEW, TAGS)
    assert Path("pipe").is_fifo()


@given(st.lists(NAMES, min_size=1, max_size=3), NAMES, st.lists(NAMES, max_size=2), st.booleans())
def test_every_table_is_known_again_whatever_its_names(names, title, notes, has_rows):
    rows = [[name, Number(0.5, 3, best=True)] for name in names if has_rows]
    table = Table(["method", names[0]], rows, f"A {title}.", text=notes)
    for text, kind in (
        (to_markdown(table), kinds.MARKDOWN_TABLE),
        (to_latex(table), kinds.LATEX_TABLE),
        (to_csv(table), kinds.csv_table(table.header)),
        (as_text([table]) + "\n", kinds.text_table(as_text([table]).partition("\n")[0])),
    ):
        write_file(Path("table"), text)
        assert kind.describes(Path("table")), text


@given(st.lists(st.floats().filter(lambda x: x not in (0, 1)), min_size=2, max_size=2))
def test_any_scores_are_known_again_even_after_a_label_has_gone(values):
    write_file(Path("scores.csv"), csv_lines([["", "=a", "b", "gone"], ["x1", *values, 0.5]]))
    assert kinds.predictions(["=a", "b", "new"]).describes(Path("scores.csv"))


def test_a_users_files_are_of_no_kind():
    labels = pd.DataFrame({"a": [0, 1], "b": [1, 1]})
    texts = [
        labels.to_csv(),
        labels.astype(float).to_csv(),
        labels.astype(float).assign(x=[0.25, 0.5]).to_csv(),
        pd.DataFrame(np.full((2, 5), 0.5), columns=list("abxyz")).to_csv(),
        "id,body,tags\n1,hello,a\n",
        "metric,dataset,method,value\nauc,yeast,mine,0.8\n",
        '[\n  {"body": "hello", "tags": ["a"]}\n]\n',
        '{\n  "metrics": {\n    "auc": 0.8\n  }\n}\n',
        "# My project\n\nIt tags tickets.\n",
        "### Results\n\n| a |\n|---|\n| 1 |\n\n### More\n",
        "\\documentclass{article}\n\\begin{tabular}{l}\n",
        '<?xml version="1.0"?>\n<testsuites name="pytest tests"/>\n',
        "<!doctype html>\n<html>\n<title>Home</title>\n",
        "%PDF-1.5\n",
        "PK\x03\x04\0\0",
    ]
    every_kind = [kind for kind in vars(kinds).values() if isinstance(kind, kinds.Kind)]
    every_kind += [TAGS, kinds.csv_table(["metric", "dataset", "mine"]), kinds.text_table("auc")]
    every_kind += [kinds.figure(b"%PDF-1.4 Matplotlib"), kinds.exactly("ours", "#")]
    for text in texts:
        write_file(Path("theirs"), text)
        assert [kind.name for kind in every_kind if kind.describes(Path("theirs"))] == [], text
