"""Saved models that have a pretrained encoder, or only some columns."""

import io
import json
import shutil
import socket
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from mlbench import InputError, load_dataset, load_model, run, train
from mlbench.runs.records.predictions import load_output
from mlbench.runs.records.store import load_records
from mlbench.solvers.pretrained import devices, encoder, hub
from mlbench.training.model_format import find_model, read_tree, write_tree
from tests.encoders import save_tiny_encoder, tickets

pytestmark = pytest.mark.slow
FROZEN = "ml-fro:encoder=tiny,mix=1,C=1"
FINE_TUNED = "fine-tune:encoder=tiny,epochs=1"
STACK = "stack:encoder=tiny,members=ml-fro:mix=0+ml-fro:mix=1+fine-tune:epochs=1"
NEW = tickets(20, seed=1)


@pytest.fixture(scope="module")
def encoders(tmp_path_factory):
    folder = tmp_path_factory.mktemp("encoders")
    return [save_tiny_encoder(folder / f"tiny{seed}", seed) for seed in (0, 1)]


@pytest.fixture
def data():
    tickets(90).to_csv("train.csv", index=False)
    NEW.to_csv("test.csv", index=False)
    return load_dataset("train.csv", test="test.csv", text="body", labels="tags:tags")


@pytest.fixture
def tiny(encoders, monkeypatch):
    """The encoder, in single precision, where a vector does not depend on its batch."""
    monkeypatch.setattr(devices, "has_quick_bfloat16", lambda device: False)
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("it used the network"))
    encoder._loaded.cache_clear()
    return Path(shutil.copytree(encoders[0], "tiny"))


def saved(method, data):
    train(method, data).save("m.model")
    encoder._loaded.cache_clear()
    return Path("m.model")


def scores_printed(result):
    return pd.read_csv(io.StringIO(result.stdout), index_col=0).to_numpy()


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("method", "needs_encoder"),
    [
        ("ml-fro:encoder=tiny,mix=0,C=1", False),
        ("ml-fro:encoder=tiny,mix=0.5,C=1", True),
        (FROZEN, True),
        (FINE_TUNED, False),
        (f"{FINE_TUNED},columns=body", False),
        (STACK, True),
        ("stack:encoder=tiny", True),
    ],
)
def test_a_model_gives_its_runs_scores_and_leaves_no_trace(
    mlbench, tiny, data, method, needs_encoder
):
    run(method, data, out="runs", save_models=True, save_predictions=True, in_process=True)
    (record,), _ = load_records([Path("runs")])
    expected = load_output(record, "auc").scores
    encoder._loaded.cache_clear()
    if not needs_encoder:
        shutil.rmtree(tiny)
    shutil.rmtree("data/.vectors", ignore_errors=True)
    before = contents(".")

    model = load_model("runs")
    assert (model.encoder is not None) == needs_encoder
    # Vectors are rounded to half precision, so the last digit of a sum can grow.
    assert model.decision_function(NEW) == pytest.approx(expected, abs=2e-3)
    printed = mlbench("predict", "runs", "test.csv", "--scores")
    assert scores_printed(printed) == pytest.approx(expected, abs=2e-3)
    with pytest.raises(InputError, match="Give some rows"):
        model.predict(NEW[:0])
    odd = pd.DataFrame({"body": ["", " ", None, "☃", "card " * 999], "age": np.nan})
    assert np.isfinite(model.predict_proba(odd)).all()
    assert contents(".") == before


def test_a_model_of_text_alone_takes_a_list(tiny, data):
    for method in (FROZEN, FINE_TUNED):
        model = load_model(saved(f"{method},columns=body", data))
        assert [len(model.predict(texts)) for texts in ([""], ["card", "\ud800"])] == [1, 2]


@pytest.mark.parametrize("column", ["body", "age"])
def test_a_model_of_some_columns_needs_only_those(mlbench, data, column, monkeypatch):
    model = load_model(saved(f"ml-fro:C=1,columns={column}", data))
    expected = model.decision_function(NEW)
    assert model.decision_function(NEW[[column]]) == pytest.approx(expected)
    NEW[[column]].to_csv("narrow.csv", index=False)
    entry = {"path": "train.csv", "test": "test.csv", "text": "body", "labels": "tags:tags"}
    Path("mine.yaml").write_text(json.dumps({"datasets": {"mine": entry}}))
    monkeypatch.setenv("MLBENCH_DATASETS", "mine.yaml")
    for rows in ("narrow.csv", "test.csv", "mine"):
        printed = mlbench("predict", "m.model", rows, "--scores")
        assert scores_printed(printed) == pytest.approx(expected)


def test_an_encoder_that_has_moved_is_found_by_its_new_folder(mlbench, tiny, data):
    path = saved(FROZEN, data)
    named = load_model(path).encoder
    assert (named.name, named.sha256) == ("tiny", encoder.Encoder.find("tiny").sha256)
    expected = mlbench("predict", path, "test.csv", "--scores").stdout
    tiny.rename("moved")
    message = mlbench("predict", path, "test.csv", status=2).stderr
    assert "folder tiny is not here. Give the folder of the right one with --encoder" in message
    assert mlbench("predict", path, "test.csv", "--scores", "--encoder=moved").stdout == expected
    load_model(path, encoder=Path("moved")).save("again.model")
    assert load_model("again.model").encoder.name == "moved"
    for wrong, message in (("nowhere", "folder nowhere is not here"), (3, "path of a folder")):
        with pytest.raises(InputError, match=message):
            load_model(path, encoder=wrong)


@pytest.mark.parametrize("working", [".", "home/alice/work"])
def test_a_model_holds_no_absolute_path_and_still_finds_its_encoder(
    tiny, data, tmp_path, monkeypatch, working
):
    monkeypatch.setattr(Path, "home", lambda: tmp_path / "home/alice")
    folder = shutil.copytree(tiny, tmp_path / "home/alice/encoder")
    (tmp_path / working).mkdir(exist_ok=True)
    monkeypatch.chdir(working)
    path = saved(f"ml-fro:encoder={folder},mix=1,C=1", data).absolute()
    assert "alice" not in str(read_tree(find_model(path)))
    monkeypatch.chdir(tmp_path / "tiny")
    expected = load_model(path).decision_function(NEW)

    monkeypatch.setenv("MLBENCH_DATA", str(tmp_path / "another-machine"))
    with pytest.raises(InputError, match="folder encoder is not here"):
        load_model(path)
    load_model(path, encoder=folder).save("again.model")
    assert "alice" not in str(read_tree(find_model("again.model")))
    assert (load_model("again.model").decision_function(NEW) == expected).all()


def test_a_folder_serves_for_an_encoder_that_was_downloaded(tiny, data):
    tree = read_tree(find_model(saved(FROZEN, data)))
    (step,) = (step for step in tree["preprocessing"] if step["name"] == "vectors")
    step["parameters"] |= {"name": "own/tiny", "commit": "1" * 40}
    write_tree("m.model", tree)
    assert load_model("m.model", encoder=tiny).predict(NEW).shape == (20, 3)


def test_other_weights_are_refused(tiny, data, encoders):
    path = saved(FROZEN, data)
    load_model(path)
    with pytest.raises(InputError, match="other weights"):
        load_model(path, encoder=encoders[1])
    shutil.copy(encoders[1] / "model.safetensors", tiny)
    with pytest.raises(InputError, match="The encoder tiny has other weights"):
        load_model(path)


def test_a_model_that_needs_no_encoder_takes_none(mlbench, tiny, data):
    path = saved(FINE_TUNED, data)
    message = mlbench("predict", path, "test.csv", "--encoder=tiny", status=2).stderr
    assert "Leave out --encoder" in message


@pytest.mark.parametrize("method", [FROZEN, FINE_TUNED])
def test_without_the_extra_a_model_says_what_to_install(mlbench, tiny, data, method, monkeypatch):
    path = saved(method, data)
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    message = mlbench("predict", path, "test.csv", status=2).stderr
    assert "pip install '.[text]'" in message
    assert "damaged" not in message


def test_the_files_within_a_model_are_held_to_the_rules_of_a_folder(tiny, data):
    path = saved(FINE_TUNED, data)
    code = "open('ran', 'w').close()"
    own_config = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}}
    outside = [{"path": "../x", "type": "sentence_transformers.models.Pooling"}]
    cases = [
        ({"own.py": code, "modules.json": '[{"path": "", "type": "own.A"}]'}, "never run"),
        ({"own.py": code, "config.json": json.dumps(own_config)}, "without code of its own"),
        ({"model.safetensors": None, "pytorch_model.bin": ""}, "pickles"),
        ({"modules.json": json.dumps(outside)}, "outside its folder"),
        ({str(Path("ran").absolute()): ""}, "damaged"),
        ({"../ran": ""}, "damaged"),
        ({"config.json/inner": ""}, "damaged"),
        ({"model.safetensors": "cut short"}, "It must be whole"),
    ]
    for changes, message in cases:
        tree = read_tree(find_model(path))
        stored = tree["estimator"]["state"]["files_"]
        files = dict(stored["value"])
        for name, text in changes.items():
            if text is None:
                del files[name]
            else:
                files[name] = np.frombuffer(text.encode(), np.uint8)
        stored["value"] = list(files.items())
        write_tree("edited.model", tree)
        with pytest.raises(InputError, match=message):
            load_model("edited.model")
        assert not Path("ran").exists()
