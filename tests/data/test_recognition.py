import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbench import InputError, load_dataset
from mlbench.data.contents import assemble
from mlbench.data.readers import recognition
from mlbench.data.readers.tables.table import table_of_file


def test_a_format_is_one_function_and_one_registry_line(mlbench, monkeypatch):
    def read_json(sources, xml, reading):
        contents = [json.loads(source.text().removeprefix("<rows>")) for source in sources]
        return assemble(sources, [(np.array(each["X"]), np.array(each["Y"])) for each in contents])

    Path("d.rows").write_text(
        "<rows>" + json.dumps({"X": [[1], [5]] * 9, "Y": [[1, 0], [0, 1]] * 9})
    )
    with pytest.raises(InputError, match="HTML or XML"):
        load_dataset("d.rows")
    added = recognition.FileFormat(lambda source: source.head.startswith(b"<rows>"), read_json)
    monkeypatch.setitem(recognition.FORMATS, "rows", added)
    with pytest.raises(InputError, match="labels= does not apply"):
        load_dataset("d.rows", labels=2)
    mlbench(
        "run", "-m", "ml-none", "-d", "d.rows", "--test=d.rows", "--save-models", "--in-process"
    )
    assert mlbench("predict", "results", "d.rows").stdout.split()[:3] == ["row,tags", "1,0", "2,1"]


def test_a_format_of_tables_serves_datasets_new_rows_and_predictions(mlbench, monkeypatch):
    def read_feather(source, reading):
        return table_of_file(source, pd.read_feather(io.BytesIO(source.read())), reading)

    added = recognition.table_format(lambda source: source.head.startswith(b"ARROW1"), read_feather)
    monkeypatch.setitem(recognition.FORMATS, "feather", added)
    frame = pd.DataFrame({"x": [1, 5] * 9, "tags": [["a"], ["b"]] * 9})
    frame.to_feather("d.feather")
    data = "-d", "d.feather", "--test=d.feather", "--labels=tags:tags"
    mlbench("run", "-m", "ml-none", *data, "--save-models", "--in-process")
    assert mlbench("predict", "results", "d.feather").stdout.split()[1:3] == ["1,a", "2,b"]
    scored = mlbench("evaluate", *data, "--predictions=d.feather", "--format=json")
    assert json.loads(scored.stdout)["metrics"]["micro-f1"] == 1
    frame.assign(x=["1", "2", "one", *"3" * 15]).to_feather("d.feather")
    assert "d.feather, row 3: 'one'" in mlbench("predict", "results", "d.feather", status=2).stderr
