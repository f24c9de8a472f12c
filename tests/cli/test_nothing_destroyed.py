"""Each command keeps its inputs and the user's other files, and replaces its own output."""

import json
import shutil
from pathlib import Path

import pytest

import mlbench as package
from mlbench import InputError
from tests.stored_samples import STORED

MODEL = "models/t.model"
THEIRS = "x,y\nthe only,copy\n"
SCORES = "dataset,A,B,C\n" + "".join(f"d{at},0.9{at},0.8{at},0.7{at}\n" for at in range(6))
COMPARE = "compare", "auc.csv"
CHECK = "check", MODEL, "--baseline", STORED / "2/trained/runs"


@pytest.fixture(autouse=True)
def files(isolated):
    for folder in ("models", "folder"):
        Path(folder).mkdir()
    shutil.copy(STORED / "2/trained/tagger.model", MODEL)
    shutil.copy(STORED / "1/test.csv", "folder/a.csv")
    Path("auc.csv").write_text(SCORES)


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*.*") if path.is_file()}


@pytest.mark.parametrize(
    "command",
    [
        ("predict", MODEL, "folder", "--out", "folder/a.csv"),
        ("predict", "models", "folder/a.csv", "--out", MODEL),
        ("predict", MODEL, "mine", "--out", "folder/a.csv"),
        ("predict", MODEL, "folder/a.csv", "--out", "auc.csv"),
        (*CHECK, "--markdown", MODEL),
        (*CHECK, "--junit", "models/../models/t.model"),
        ("check", "absent", "--baseline", MODEL, "--markdown", MODEL),
    ],
    ids=lambda command: " ".join([command[0], *command[-2:]]),
)
def test_an_output_that_would_destroy_something_is_refused(mlbench, command):
    Path("datasets.yaml").write_text("datasets:\n  mine: {path: folder/a.csv, labels: [x, y]}\n")
    before = contents()
    assert "would overwrite" in mlbench(*command, status=2).stderr
    assert contents() == before


@pytest.mark.slow
@pytest.mark.parametrize(
    ("command", "out"),
    [
        (("predict", MODEL, "folder", "--out=o/t.csv"), "o/t.csv"),
        (("predict", MODEL, "folder", "--out=o/t.csv", "--scores"), "o/t.csv"),
        (("predict", MODEL, "folder", "--out=o/t.csv", "--top-k=1"), "o/t.csv"),
        (("predict", MODEL, "folder", "--out=o/t.json", "--probabilities"), "o/t.json"),
        (("train", "-m", "prior", "-d", "digits-few", "--folds=2", "--out=o/t.model"), "o/t.model"),
        ((*CHECK, "--markdown=o/README.md"), "o/README.md"),
        ((*CHECK, "--junit=o/junit.xml"), "o/junit.xml"),
        (("report", "auc.csv", "--out=o/index.html"), "o/index.html"),
        ((*COMPARE, "--out=o"), "o/scores-auc.txt"),
        ((*COMPARE, "--out=o", "--format=csv"), "o/scores.csv"),
        ((*COMPARE, "--out=o", "--format=json"), "o/comparison.json"),
        ((*COMPARE, "--out=o", "--format=markdown"), "o/pairs-auc.md"),
        ((*COMPARE, "--out=o", "--format=latex"), "o/scores-auc.tex"),
        (("inspect", MODEL, "--f1-plot", "--figures=o"), "o/f1-*.svg"),
        (("reproduce", "table-1", "--quick", "--out=o"), "o/table-1.md"),
    ],
)
def test_a_command_replaces_its_own_output_and_nothing_else(mlbench, command, out):
    mlbench(*command)
    (path,) = Path().glob(out)
    first = path.stat().st_ino
    mlbench(*command)
    assert path.stat().st_ino != first
    path.write_text(THEIRS)
    assert f"{path}: writing there would overwrite a file" in mlbench(*command, status=2).stderr
    assert path.read_text() == THEIRS


def test_a_table_that_was_read_is_kept_though_it_is_of_the_same_kind(mlbench):
    mlbench(*COMPARE, "--out=o", "--format=csv")
    again = "compare", "o/scores.csv", "-m", "A,B", "--out=o", "--format=csv"
    before = contents()
    assert "overwrite an input" in mlbench(*again, status=2).stderr
    assert contents() == before


def test_a_comparison_may_be_written_again_among_its_runs(mlbench):
    mlbench("run", "-m", "prior,ml-fro", "-d", "digits-few", "--out=runs", "--in-process")
    for metric in ("auc", "micro-f1"):
        mlbench("compare", "runs", "--metric", metric, "--format=json", "--out=runs/tables")
        assert list(json.loads(Path("runs/tables/comparison.json").read_text())["metrics"]) == [
            metric
        ]


def test_train_refuses_before_it_works(mlbench):
    Path("data.model").write_text(THEIRS)
    train = "train", "-m", "prior", "-d", "digits-few", "--runs=runs", "--out=data.model"
    assert "Tuning" not in mlbench(*train, status=2).stderr
    assert not Path("runs").exists()


def test_a_model_is_saved_over_a_model_alone():
    model = package.load_model(MODEL)
    model.save(MODEL)
    with pytest.raises(InputError, match="not a model"):
        model.save("auc.csv")
    assert Path("auc.csv").read_text() == SCORES


@pytest.mark.slow
@pytest.mark.parametrize("name", ["f.svg", "f.pdf", "f.png", "f.jpg", "f"])
def test_a_figure_is_saved_over_a_figure_alone(name):
    found, path = package.inspect(MODEL), Path(name if "." in name else "f.png")
    found.f1_plot().savefig(name, dpi=30)
    first = path.read_bytes()
    found.reliability_diagram().savefig(name, dpi=30)
    assert path.read_bytes() != first
    path.write_text("%PDF-1.5 a paper")
    with pytest.raises(InputError, match="not a figure"):
        found.f1_plot().savefig(name, dpi=30)
    assert path.read_text() == "%PDF-1.5 a paper"
