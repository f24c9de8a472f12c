"""The user's own datasets.yaml."""

import hashlib
import json
from pathlib import Path

import pytest

from mlbench import InputError, load_dataset
from tests.helpers import random_problem
from tests.writers import libsvm, table, write

X, Y = random_problem(30, 4, 3)
OWN = """
datasets:
  mine: {path: files/a.csv, test: files/a.csv, labels: [y0, y1], drop: y2, suite: lab}
  no: {path: files/b.svm, suite: lab}
suites:
  mixed: [mine, digits-few]
"""


def test_it_adds_datasets_and_suites_with_paths_from_its_own_folder(mlbench, monkeypatch):
    files = {"files/a.csv": table(X, Y), "files/b.svm": libsvm(X, Y), "datasets.yaml": OWN}
    monkeypatch.setenv("MLBENCH_DATASETS", str(write(Path("lab"), files) / "datasets.yaml"))
    listed = json.loads(mlbench("datasets", "lab", "mixed", "--format=json").stdout)
    shapes = [(row["name"], row["test"], row["features"], row["labels"]) for row in listed]
    assert shapes == [("mine", 30, 4, 2), ("no", None, 4, 3), ("digits-few", 600, 64, 10)]


def test_the_list_goes_on_past_a_file_that_is_not_there(mlbench):
    write(Path("datasets.yaml"), OWN)
    result = mlbench("datasets", "--format=json")
    statuses = {row["name"]: row["status"] for row in json.loads(result.stdout)}
    assert statuses["no"] == "unreadable"
    assert "b.svm: there is no such file" in result.stderr


def test_it_can_name_a_download(server):
    server.files["a.csv"] = content = table(X, Y)
    file = f"{{name: a.csv, size: {len(content)}, sha256: {hashlib.sha256(content).hexdigest()}}}"
    entry = f"{{url: '{server.url}', labels: 3, files: {{train: {file}}}}}"
    write(Path("datasets.yaml"), f"datasets:\n  mine: {entry}")
    assert load_dataset("mine").Y_train.tolist() == Y.tolist()


def test_a_download_may_have_several_addresses(server):
    server.files |= dict.fromkeys(("a.csv", "copy.csv"), content := table(X, Y))
    server.faults = [404, 404]
    file = {"name": "a.csv", "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
    entry = {
        "url": [f"{server.url}/first", f"{server.url}/second"],
        "labels": 3,
        "files": {"train": file | {"also": f"{server.url}/copy.csv"}},
    }
    write(Path("datasets.yaml"), json.dumps({"datasets": {"mine": entry}}))
    assert load_dataset("mine").Y_train.tolist() == Y.tolist()
    assert server.requests == ["/first/a.csv", "/second/a.csv", "/copy.csv"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datasets:\n  a:\n    pth: x", "line 3: Unknown key 'pth'. Did you mean 'path'"),
        ("datasets:\n  a: {labels: 3}", "line 2: a: give either path"),
        ("datasets:\n  a: x.csv", "line 2: a: expected pairs of KEY: VALUE"),
        ("datasets:\n  a: {path: x}\n  a: {path: y}", "line 3: 'a' is given twice"),
        ("datasets:\n  ../a: {path: x}", "line 2: expected a name"),
        ("datasets:\n\ta: 1", "line 2: this is not valid YAML"),
        ("suites:\n  s: [yaest]", "line 2: s: .*Did you mean 'yeast'"),
        ("datasets:\n  a: {path: x}\nsuites:\n  a: [scene]", "line 4: the name 'a' is taken"),
        ("datasets:\n  a:\n    path: x\n    dates: dmy", "line 4: dates: Unknown order"),
        ("datasets:\n  a:\n    path: x\n    hold_out: true", "line 4: Unknown key 'hold_out'"),
        (
            "datasets:\n  a:\n    url: x\n    files: {train: {name: t}}",
            "line 4: 'sha256' is missing",
        ),
        ("new: 1\nformat_version: 3", "line 2: .*Upgrade mlbench"),
    ],
)
def test_a_mistake_gets_its_line(text, message):
    write(Path("datasets.yaml"), text)
    with pytest.raises(InputError, match=f"datasets.yaml.*{message}"):
        load_dataset("scene")


def test_an_address_in_place_of_a_path_is_refused_and_not_shown(mlbench):
    address = "http://me:s3cret@127.0.0.1:1/f.csv"
    told = mlbench("datasets", address, status=2).stderr
    Path("datasets.yaml").write_text(f"datasets:\n  mine: {{path: '{address}'}}")
    told += mlbench("datasets", "mine", status=2).stderr
    assert told.count("address is no") == 2
    assert "s3cret" not in told
