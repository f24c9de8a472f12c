"""Experiment files that have parts, and that write their own tables and figures."""

import json
from pathlib import Path

import pandas as pd
import pytest

from mlbench import InputError, run
from mlbench.notes.runs import comparisons_not_written
from mlbench.runs.records.store import load_records

TOP = "format_version: 1\nout: runs\ndatasets: digits-few\nmethods: [prior, 'ml-fro:C=0.01']\n"
PARTS = """\
compare: {format: csv, metric: auc}
parts:
  main:
  missing:
    hide_labels: [0, 0.5]
    compare: {curve: hide-labels}
"""
COMMAND = "run", "lab/e.yaml", "--in-process"


@pytest.fixture(autouse=True)
def lab():
    Path("lab").mkdir()


def test_parts_share_their_runs_and_each_writes_its_own_files(mlbench):
    Path("lab/e.yaml").write_text(TOP + PARTS)
    assert "0 done, 4 to run" in mlbench(*COMMAND, "--dry-run").stdout
    assert not Path("lab/paper").exists()
    mlbench(*COMMAND)
    runs = load_records([Path("lab/runs")])[0]
    assert len(runs) == 4
    written = sorted(path.as_posix() for path in Path("lab/paper").rglob("*.*"))
    assert written == [
        "lab/paper/main/scores.csv",
        "lab/paper/missing/curve-hide-labels-auc.svg",
        "lab/paper/missing/curve-hide-labels.csv",
    ]
    clean = next(run for run in runs if run.method != "prior" and not run.condition)
    assert pd.read_csv(written[0])[clean.method][0] == pytest.approx(clean.metrics["auc"])


def test_python_runs_the_file_and_writes_what_the_command_does(mlbench):
    def written(folder):
        files = (path for path in Path(folder, "paper").rglob("*") if path.is_file())
        return {path.relative_to(folder): path.read_bytes() for path in files}

    for folder in ("lab", "other"):
        Path(folder).mkdir(exist_ok=True)
        Path(folder, "e.yaml").write_text(TOP + PARTS)
    printed = json.loads(mlbench(*COMMAND, "--format=json").stdout)
    results = run("other/e.yaml", in_process=True, progress=False)
    assert [(record.id, record.metrics["auc"]) for record in results.records] == [
        (record["id"], record["metrics"]["auc"]) for record in printed
    ]
    assert results.folder == Path("other/runs").absolute()
    assert len(written("other")) == 3
    assert written("other") == written("lab")


def test_python_may_say_what_is_kept_of_a_files_runs_but_not_which_there_are():
    Path("lab/e.yaml").write_text("methods: prior\ndatasets: [digits-few, rank2-tall]\n")
    results = run(Path("lab/e.yaml"), "rank2-tall", save_predictions=True, in_process=True)
    (record,) = results.records
    assert record.path.parent == Path("results/runs/rank2-tall").absolute()
    assert record.path.with_suffix(".npz").exists()
    with pytest.raises(InputError, match="protocol does not go with an experiment file"):
        run("lab/e.yaml", protocol="tuned")


def test_a_choice_among_the_runs_writes_no_table(mlbench):
    Path("lab/e.yaml").write_text(TOP + "compare: {control: prior}")
    said = mlbench(*COMMAND, "-m", "ml-fro:C=0.01").stderr
    assert comparisons_not_written() in said
    assert not Path("lab/paper").exists()


def test_a_fault_in_a_later_part_stops_the_earlier_ones_too(mlbench):
    Path("lab/e.yaml").write_text(TOP + "parts:\n  first:\n  second: {folds: 9999}")
    assert "too few rows" in mlbench(*COMMAND, status=2).stderr
    assert not Path("lab/runs").exists()


def test_one_comparison_does_not_silently_replace_anothers_file(mlbench):
    Path("lab/e.yaml").write_text(TOP + "compare:\n- {table: scores}\n- {table: scores, digits: 2}")
    assert "line 7: it wrote lab/paper/scores-" in mlbench(*COMMAND, status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("compare: {metrik: auc}", "line 5: Unknown key 'metrik'. Did you mean 'metric'"),
        ("compare: {metric: auk}", "line 5: Unknown metric 'auk'"),
        ("compare: {metric: recall-7}", "line 5: no run stores recall-7. Add it to `metrics`"),
        ("compare: {control: priors}", "Did you mean 'prior'"),
        ("compare: {panel: maybe}", "line 5: panel: expected true or false"),
        ("compare: {control: [a, b]}", "line 5: control: expected a name, not a list"),
        ("compare: {metric: auc, metrics: auc}", "line 5: 'metric' is given twice"),
        ("compare:\n  format: csv\n  alpha: 5", "line 7: alpha: expected a number between"),
        (
            "compare: {format: csv}\nparts: {a: {compare: {tables: [scores, ranks]}}}",
            "line 6: A CSV",
        ),
        ("rule_for: macro-f1\nparts:\n  a:\n  b: {min_precision: 0.9}", "line 8: `min_precision`"),
        ("compare: {table: jornal}", "Did you mean 'journal'"),
        ("parts: {../up: {}}", "a name of letters, digits and hyphens"),
        ("parts: {a: {out: elsewhere}}", "'out'"),
        ("hide_labels: [0.5, 2]", "line 5"),
    ],
)
def test_a_mistake_is_placed_before_anything_runs(mlbench, text, message):
    Path("lab/e.yaml").write_text(f"{TOP}{text}\n")
    assert message in mlbench(*COMMAND, status=2).stderr
    assert not Path("lab/runs").exists()
