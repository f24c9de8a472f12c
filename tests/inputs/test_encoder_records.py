"""The cache of vectors as runs use it, and what records say of an encoder."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from importlib.metadata import PackageNotFoundError
from pathlib import Path
from types import SimpleNamespace

import pytest

import mlbench as package
from mlbench import InputError
from mlbench.analysis.gate.tolerances import same_code
from mlbench.reports.tables.runs import repeating_command
from mlbench.runs.records import current
from mlbench.runs.records.store import save_record
from mlbench.solvers.pretrained import encoder, hub
from mlbench.solvers.pretrained.network import TextNetwork
from tests.encoders import tickets
from tests.helpers import make_record
from tests.inputs.running import READING, finished, halves

METHOD = "ml-fro:C=0.01,encoder=tiny,mix=0.5"
RUN = "run", "-d", "t.csv", *READING, "--folds=2", "--in-process"


@pytest.fixture
def frame():
    made = tickets(40)
    made.to_csv("t.csv", index=False)
    return made


def stored(folder="results/runs"):
    return package.load_results(folder).records


def codes(result):
    return {note.code for note in result.notes}


def test_a_text_is_encoded_once_for_all_folds_methods_and_runs(mlbench, frame, encoded):
    first = mlbench(*RUN, "-m", METHOD, "-m", "ml-knn:encoder=tiny", "--seed=0", "--seed=1")
    assert sorted(encoded) == sorted(set(frame.body))
    assert first.stderr.count("Encoding 40 texts of t with tiny.") == 1

    encoded.clear()
    longer = tickets(45)
    longer.to_csv("t.csv", index=False)
    mlbench(*RUN, "-m", "prior:encoder=tiny", "--out=other")
    assert sorted(encoded) == sorted(longer.body[40:])
    assert "Encoding" not in mlbench("train", "-m", METHOD, *RUN[1:-1], "--out=t.model").stderr
    assert len(encoded) == 5


@pytest.mark.slow
def test_a_second_method_imports_no_torch_and_its_workers_share_the_cache(mlbench, frame, tiny):
    mlbench(*RUN, "-m", METHOD)
    Path("barred/torch").mkdir(parents=True)
    Path("barred/torch/__init__.py").write_text("raise SystemExit('torch was imported')")
    start = "import sys; sys.path.insert(0, 'barred'); from mlbench.cli import main; main()"
    second = [*RUN[:-1], "-m", "ml-knn:encoder=tiny,n_neighbors=3"]
    done = subprocess.run([sys.executable, "-c", start, *second], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert [run.status for run in stored()] == ["ok"] * 4


def test_a_terminal_gets_a_bar_and_a_quiet_run_gets_nothing(tiny, capsys, monkeypatch):
    finished(METHOD, halves())
    assert capsys.readouterr().err == ""
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "200")
    package.run(METHOD, halves(tickets(100)), in_process=True)
    lines = capsys.readouterr().err.splitlines()
    assert any("100%" in line and "Encoding 10 texts of tickets" in line for line in lines)


def test_a_runs_times_include_the_encoding_that_was_done_before_it(tiny, monkeypatch):
    """By the encoder's clock, each text takes 100 seconds."""
    embed, delay = TextNetwork.embed, [0]

    def slowly(network, texts):
        delay[0] += 100 * len(texts)
        return embed(network, texts)

    clock = SimpleNamespace(perf_counter=lambda: time.perf_counter() + delay[0])
    monkeypatch.setattr(encoder, "time", clock)
    monkeypatch.setattr(TextNetwork, "embed", slowly)
    for _ in ("encoding", "from the cache"):
        (run,) = finished(METHOD, halves())
        parts = [run.train_seconds, run.fit_seconds, run.predict_seconds]
        assert parts == pytest.approx([6000, 6000, 3000], rel=0.05)
        assert [run.seconds, run.cpu_seconds] == pytest.approx([9000, 9000], rel=0.01)
        assert run.search_seconds < 60


def test_a_dry_run_encodes_nothing(mlbench, frame, encoded):
    assert "0 done, 2 to run" in mlbench(*RUN, "-m", METHOD, "--dry-run").stdout
    assert encoded == []


def test_a_dry_run_downloads_no_encoder(mlbench, frame, tiny, monkeypatch):
    monkeypatch.setattr(hub, "download", lambda *_, **__: pytest.fail("It was downloaded."))
    methods = "-m", "prior:encoder=nobody/nothing", "-m", "prior"
    planned = json.loads(mlbench(*RUN, *methods, "--dry-run", "--format=json").stdout)
    assert [(task["method"], task["state"]) for task in planned] == [
        ("prior", "to run"),
        ("prior", "to run"),
        ("prior:encoder=nobody/nothing", "to run: the encoder will be fetched"),
    ]


def test_finished_runs_need_no_vectors(mlbench, frame, encoded, monkeypatch):
    mlbench(*RUN, "-m", METHOD)
    encoded.clear()
    monkeypatch.setenv("MLBENCH_DATA", "empty")
    assert "Skipping 2 finished runs" in mlbench(*RUN, "-m", METHOD).stderr
    assert encoded == []


def test_other_weights_under_one_name_make_the_old_runs_stale(mlbench, frame, tiny, saved_encoders):
    mlbench(*RUN, "-m", METHOD, "-m", "prior")
    mlbench("check", "results/runs", "--baseline=baseline", "--update")
    (tiny / "README.md").write_text("A card changes no vector.")
    assert package.check("results/runs", "baseline").passed

    shutil.copytree(saved_encoders[1], tiny, dirs_exist_ok=True)
    result = package.check("results/runs", "baseline")
    assert not result.passed
    assert [note.fields["count"] for note in result.notes if note.code == "left-out-stale"] == [2]
    assert "2 done, 2 to run" in mlbench(*RUN, "-m", METHOD, "-m", "prior", "--dry-run").stdout

    mlbench(*RUN, "-m", METHOD)
    result = package.check("results/runs", "baseline", tolerance=1)
    assert result.passed
    assert "encoder-changed" in codes(result)
    assert not codes(result) & {"left-out-stale", "code-absent"}


def test_a_trained_model_is_gated_and_retrained(mlbench, tiny, saved_encoders):
    frame = tickets(130)
    frame[100:].to_csv("test.csv", index=False)
    train = "train", "-m", "ml-fro:encoder=tiny", "-d", "t.csv", "--test=test.csv", *READING
    frame[:80].to_csv("t.csv", index=False)
    assert "mix=" in mlbench(*train, "--out=old.model").output
    frame[:100].to_csv("t.csv", index=False)
    mlbench(*train, "--out=new.model")
    result = package.check("new.model", "old.model", tolerance=0.5)
    assert result.passed
    assert "training-data-changed" in codes(result)
    shutil.copytree(saved_encoders[1], tiny, dirs_exist_ok=True)
    assert not package.check("new.model", "old.model", tolerance=0.5).passed


def test_a_record_names_no_far_folder_which_is_still_checked(
    mlbench, frame, saved_encoders, monkeypatch
):
    home = Path("home/somebody").absolute()
    far = Path(shutil.copytree(saved_encoders[0], home / "models/tiny"))
    monkeypatch.setattr(Path, "home", lambda: home)
    mlbench(*RUN, "-m", METHOD.replace("tiny", str(far)), "--save-predictions")
    mlbench("check", "results/runs", "--baseline=baseline", "--update")
    mlbench("report", "--out=report.html")
    assert {(run.method, run.specification) for run in stored()} == {(METHOD, METHOD)}
    for path in [*Path("results").rglob("*.json"), Path("report.html")]:
        assert "somebody" not in path.name + path.read_text(encoding="utf-8")

    shutil.copytree(saved_encoders[1], far, dirs_exist_ok=True)
    assert "left-out-stale" in codes(package.check("results/runs", "baseline"))


def test_a_near_folder_is_named_from_here_so_that_its_command_repeats_the_run(mlbench, frame, tiny):
    mlbench(*RUN, "-m", METHOD.replace("tiny", str(tiny.absolute())))
    command = shlex.split(repeating_command(stored()[0]))
    assert "Skipping 2 finished runs" in mlbench(*command[1:]).stderr


def test_two_far_folders_of_one_name_need_names_of_their_own(saved_encoders, monkeypatch):
    home = Path("home/somebody").absolute()
    monkeypatch.setattr(Path, "home", lambda: home)
    methods = {}
    for name, folder in zip("ab", saved_encoders, strict=True):
        far = shutil.copytree(folder, home / name / "final")
        methods[name] = package.with_inputs("ml-fro:C=0.01", encoder=far, mix=1)
    with pytest.raises(InputError, match=r"Two methods are named 'ml-fro:C=0\.01,encoder=final"):
        finished(list(methods.values()), halves())
    finished(methods, halves(), out="runs")
    assert package.check("runs", "baseline", update=True).accepted == 2


def test_the_encoders_files_are_no_inputs_of_a_built_in_method(tiny):
    (run,) = finished("fine-tune:encoder=tiny,epochs=1", halves())
    assert (run.files, run.own_code, len(run.encoder_hash)) == ({}, {}, 64)


def test_inspect_lists_no_features_for_vectors_and_says_why(mlbench, frame, tiny):
    mlbench(*RUN, "-m", METHOD, "--save-models", "--save-predictions")
    assert "the worst rows" in mlbench("inspect").stdout
    assert "vectors have no names" in mlbench("inspect", "--table=features").stderr


# These need no encoder, only records that name one.

LONG_NAME = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"


def encoder_record(dataset="d", name=LONG_NAME, sha256="a" * 64, **changes):
    return make_record(
        dataset,
        f"kernel-ridge:encoder={name}",
        code={f"<encoder {name}>": sha256, "mlbench": "ours"},
        revisions={"encoder": encoder.REVISION},
        versions=dict.fromkeys(encoder.LIBRARIES, "1.0"),
        **changes,
    )


@pytest.mark.slow
def test_records_with_long_names_are_read_and_drawn_without_the_extra(mlbench, monkeypatch):
    def absent(library):
        raise PackageNotFoundError(library)

    monkeypatch.setattr(current, "installed_version", absent)
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    Path("tiny").mkdir()
    names = [LONG_NAME, f"{LONG_NAME}-b", "tiny"]
    for dataset in "abc":
        for at, name in enumerate(names):
            save_record(Path("runs"), encoder_record(dataset, name, score=0.5 + at / 10))
    assert len(list(Path("runs").glob("*/*.json"))) == 9

    table = mlbench("compare", "runs", "--metric=auc", "--figures=figures", "--format=csv").stdout
    assert all(f"kernel-ridge:encoder={name}" in table for name in names)
    assert all(path.is_file() for path in Path("figures").iterdir())
    mlbench("report", "runs", "--out=report.html")
    mlbench("check", "runs", "--baseline=baseline", "--update")
    result = package.check("runs", "baseline")
    assert result.passed
    assert "code-absent" not in codes(result)


def test_a_figure_that_cuts_names_keeps_the_encoders_apart(mlbench):
    names = [f"sentence-transformers/all-MiniLM-{size}-v2" for size in ("L6", "L12")]
    for fold in range(3):
        for at, name in enumerate(names):
            score = 0.5 + at / 10 + fold**at / 100
            save_record(Path("runs"), encoder_record(name=name, score=score, fold=fold, folds=3))
    mlbench("compare", "runs", "--metric=auc", "--figures=figures", "--figure-format=svg")
    (figure,) = Path("figures").iterdir()
    drawn = figure.read_text(encoding="utf-8")
    assert all(re.search(f"kernel.*….*{size}-v2", drawn) for size in ("L6", "L12"))


def test_one_name_for_two_sets_of_weights_is_refused():
    save_record(Path("runs"), encoder_record("d"))
    save_record(Path("runs"), encoder_record("e", sha256="b" * 64))
    with pytest.raises(InputError, match="its encoder's weights differ between its runs on d"):
        package.compare("runs", "auc")


def test_an_encoder_is_not_taken_for_the_users_code_whose_ties_are_unproven():
    run = encoder_record()
    assert same_code(run, run)
    assert not same_code(run, encoder_record(sha256="b" * 64))
    with_own = replace(run, code=run.code | {"mine": "hash"})
    assert not same_code(with_own, with_own)
