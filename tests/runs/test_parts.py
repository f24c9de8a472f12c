"""Experiment files that have parts, and that write their own tables and figures."""

from pathlib import Path

import pandas as pd
import pytest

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


def test_one_comparison_does_not_silently_replace_anothers_file(mlbench):
    Path("lab/e.yaml").write_text(TOP + "compare:\n- {table: scores}\n- {table: scores, digits: 2}")
    assert "line 7: it wrote lab/paper/scores-" in mlbench(*COMMAND, status=2).stderr


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("compare: {metrik: auc}", "line 5: Unknown key of compare 'metrik'"),
        ("compare: {metric: auk}", "line 5: Unknown metric 'auk'"),
        ("compare: {metric: recall-7}", "line 5: no run stores recall-7. Add it to `metrics`"),
        ("compare: {control: priors}", "Did you mean 'prior'"),
        ("compare: {panel: maybe}", "line 5: panel is true or false"),
        ("compare: {control: [a, b]}", "line 5: control takes one value"),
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
