"""Finding an encoder. The libraries read their variables once, so these start processes."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from mlbench import InputError
from mlbench.solvers.pretrained import hub
from mlbench.solvers.pretrained.encoder import Encoder
from tests.encoders import require_text_extra, tickets
from tests.hub import COMMIT, environment, serving
from tests.writers import write

FILES = {"config.json": "{}", "model.safetensors": "weights", "tokenizer.json": "{}"}
FIND = """
import json, sys
from mlbench import InputError
from mlbench.solvers.pretrained.encoder import Encoder
for name in sys.argv[1:]:
    try:
        encoder = Encoder.find(name)
        print(json.dumps([encoder.sha256, encoder.commit, encoder.folder().name]))
    except InputError as error:
        print(json.dumps(str(error)))
"""


@pytest.fixture
def server():
    require_text_extra()
    unwanted = {"pytorch_model.bin": "pickle", "modeling.py": "code", "onnx/config.json": "{}"}
    with serving(write(Path("tiny"), FILES | unwanted)) as server:
        yield server


def python(server, *arguments, **variables):
    variables = environment(server, Path("home").absolute()) | variables
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=variables, capture_output=True, text=True, timeout=120)


def find(server, *names, **variables):
    return list(
        map(json.loads, python(server, "-c", FIND, *names, **variables).stdout.splitlines())
    )


@pytest.mark.slow
def test_a_model_is_downloaded_without_pickles_or_code_and_then_needs_no_network(server):
    names = "own/tiny", "own/absent", "own/failing", "own/silent"
    found, absent, failing, silent = find(server, *names)
    assert found == [Encoder.find("tiny").sha256, COMMIT, COMMIT]
    assert {path.partition(f"{COMMIT}/")[2] for path in server.asked} == {"", *FILES}
    assert "Cannot get own/absent from Hugging Face (there is no such model" in absent
    assert "500" in failing
    assert "timed out" in silent

    server.asked.clear()
    again, other = find(server, "own/tiny", "own/other", HF_HUB_OFFLINE="1")
    assert (again, server.asked) == (found, [])
    assert "HF_HUB_OFFLINE is set" in other


@pytest.mark.slow
def test_an_encoder_that_cannot_be_had_stops_a_benchmark_before_any_run(server):
    tickets().to_csv("t.csv", index=False)
    data = "-d", "t.csv", "--text=body", "--labels=tags:tags", "--out=runs"
    ended = python(server, "-m", "mlbench", "run", *data, "-mprior", "-mml-fro:encoder=own/absent")
    assert (ended.returncode, ended.stderr.count("Cannot get own/absent")) == (2, 1)
    assert "Traceback" not in ended.stderr
    assert not list(Path("runs").rglob("*.json"))


@pytest.mark.parametrize(
    "name", ["./tinny", "../tinny", "/tinny", "~/tinny", "a/b/c", "tinny/", r"C:\tinny", "models/x"]
)
def test_a_wrong_path_is_not_taken_for_a_repository(name):
    Path("models").mkdir()
    with pytest.raises(InputError, match="There is no folder"):
        hub.folder_named(name)


def test_a_name_is_a_folder_if_there_is_one():
    write(Path("tiny"), FILES)
    assert hub.folder_named("tiny") == Path("tiny")
    assert hub.folder_named("all-MiniLM-L6-v2") is hub.folder_named("own/e5.small_v2") is None
    with pytest.raises(InputError, match="is a file"):
        hub.folder_named("tiny/model.safetensors")
