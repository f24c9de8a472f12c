import json
from pathlib import Path

import numpy as np
import pytest

from mlbench import InputError, load_dataset
from mlbench.data.readers import recognition
from mlbench.data.readers.assembly import assemble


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
