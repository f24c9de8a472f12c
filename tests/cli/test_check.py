import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

import mlbench as package
from mlbench.notes.gate import made_by_another_copy, tie_not_proven
from mlbench.runs.records.store import save_record
from tests.helpers import make_record

CHECK = ("check", "now", "--baseline=base")
CODE = {"mlbench": "one hash"}
ROOT = Path(__file__).parents[2]


def store(folder, *arguments, **changes):
    save_record(Path(folder), make_record(*arguments, **changes))


def statuses(mlbench, *flags, status):
    findings = json.loads(mlbench(*CHECK, *flags, "--format=json", status=status).stdout)[
        "findings"
    ]
    return [finding["status"] for finding in findings]


@pytest.mark.parametrize(
    ("score", "expected", "status"),
    [
        (0.5, ["same", "same"], 0),
        (0.49, ["same", "same"], 0),
        (0.45, ["regressed", "improved"], 1),
        (0.55, ["improved", "regressed"], 1),
        (float("nan"), ["missing", "missing"], 1),
    ],
)
def test_each_metric_is_checked_in_its_direction(mlbench, score, expected, status):
    for folder, value in (("base", 0.5), ("now", score)):
        store(folder, score=value), store(folder, "e")
    assert statuses(mlbench, status=status)[:2] == expected


@pytest.mark.parametrize(
    ("tolerances", "expected"),
    [
        (["0.1"], "same same same"),
        (["10%"], "same same same"),
        (["9%"], "regressed regressed regressed"),
        (["auc=0.1", "d=0"], "regressed regressed same"),
        (["d/lrml:C=1/auc=0.1", "d=0", "0"], "same regressed regressed"),
    ],
)
def test_the_most_specific_tolerance_applies(mlbench, tolerances, expected):
    for cell in (("d", "lrml:C=1"), ("d", "m"), ("e", "m")):
        store("base", *cell, 0.5), store("now", *cell, 0.45)
    flags = ["--metric=auc", *(f"--tolerance={each}" for each in tolerances)]
    assert statuses(mlbench, *flags, status=int("regressed" in expected)) == expected.split()


@pytest.mark.parametrize(
    ("before", "after", "expected", "status"),
    [
        ([{}], [], "missing", 1),
        ([{}], [{}, {"status": "failed"}], "failed", 1),
        ([], [{"status": "failed"}], "failed", 1),
        ([{}], [{"status": "skipped"}], "failed", 1),
        ([{}, {"seed": 1}], [{}], "missing", 1),
        ([{"fold": at, "folds": 2} for at in (0, 1)], [{"fold": 0, "folds": 2}], "missing", 1),
        ([{"status": "skipped"}], [{"status": "skipped"}], "skipped", 0),
        ([], [{}], "new", 0),
        ([{}], [{}, {"seed": 1, "score": 0}], "same", 0),
        ([{}], [{}, {"dataset_hash": "edited"}], "incomparable", 2),
        ([{}], [{"protocol": "paper"}], "incomparable", 2),
        ([{}], [{"overrides": {"scale": "none"}}], "incomparable", 2),
        ([{}], [{"seed": 1}], "incomparable", 2),
    ],
)
def test_runs_that_are_missing_failed_or_unlike(mlbench, before, after, expected, status):
    for folder, runs in (("base", before), ("now", after)):
        store(folder, "a")
        for changes in runs:
            store(folder, **changes)
    assert statuses(mlbench, "--metric=auc", status=status)[1] == expected


@pytest.mark.parametrize(
    ("settings", "validation", "flags", "status"),
    [
        ({"C": 2}, 0.8001, [], 0),
        ({"C": 2}, 0.8025, [], 0),
        ({"C": 2}, 0.8001, ["--tolerance=0.01"], 1),
        ({"C": 2}, 0.79, [], 1),
        ({"C": 2, "tol": 1}, 0.8, [], 1),
        ({}, 0.8, [], 1),
    ],
)
def test_defaults_widen_only_for_a_search_that_tipped(mlbench, settings, validation, flags, status):
    search = {"settings": ["C"], "score": 0.8}
    store("base", score=0.5, parameters={"C": 1}, search=search, code=CODE)
    store(
        "now",
        code=CODE,
        revisions={"protocol": 1, "ml-fro": 1},
        score=0.46,
        parameters={"C": 1} | settings,
        search={"settings": ["C"], "score": validation},
    )
    assert statuses(mlbench, "--metric=auc", *flags, status=status) == [
        ("same", "regressed")[status]
    ]


@pytest.mark.parametrize(
    ("rule", "validation", "expected"),
    [("per-label", 0.8, "same"), ("per-label", 0.79, "regressed"), ("global", 0.8, "regressed")],
)
def test_a_rule_that_tipped_widens_only_its_own_metric(mlbench, rule, validation, expected):
    for side, score, kind, validated in (
        ("base", 0.5, "global", 0.8),
        ("now", 0.46, rule, validation),
    ):
        store(
            side,
            code=CODE,
            metrics={"micro-f1": score, "macro-f1": score},
            search={"settings": ["C"], "score": validated},
            thresholds={"micro-f1": {"rule": kind}, "macro-f1": {"rule": "global"}},
        )
    assert statuses(mlbench, status=1) == [expected, "regressed"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {}),
        ({"code": CODE}, {"code": {"mlbench": "another hash"}}),
        ({"code": CODE}, {"code": CODE | {"mine": "a hash"}}),
        ({"code": CODE}, {"code": CODE, "specification": "m:C=1|2"}),
        ({"code": CODE}, {"code": CODE, "revisions": {"protocol": 2}}),
    ],
)
def test_a_tie_widens_nothing_unless_the_code_is_provably_the_same(mlbench, before, after):
    search = {"settings": ["C"], "score": 0.8}
    store("base", score=0.5, parameters={"C": 1}, search=search, **before)
    store("now", score=0.46, parameters={"C": 2}, search=search, **after)
    assert tie_not_proven(["m on d"]) in mlbench(*CHECK, "--metric=auc", status=1).stderr


def test_a_check_of_nothing_never_passes(mlbench):
    store("now")
    assert "nothing was compared" in mlbench(*CHECK, status=2).stderr
    store("base", "other")
    assert "Nothing was compared" in mlbench(*CHECK, "--junit=j.xml", status=2).stdout
    assert ElementTree.parse("j.xml").getroot().get("errors") == "1"
    mlbench("check", "gone", "--baseline=base", "--markdown=g.md", status=2)
    assert "no such file or folder" in Path("g.md").read_text()
    assert "Leave out --metric" in mlbench(*CHECK, "--update", "--metric=auc", status=2).stderr
    assert "overlap" in mlbench("check", ".", "--baseline=base", status=2).stderr
    assert "Did you mean 'auc'" in mlbench(*CHECK, "--tolerance=auk=1", status=2).stderr
    assert "0 or more" in mlbench(*CHECK, "--tolerance=nan", status=2).stderr


def test_a_damaged_record_trips_the_gate(mlbench):
    store("base"), store("now")
    Path("now/d/newer.json").write_text("{")
    assert "newer.json" in mlbench(*CHECK, status=1).stdout
    shutil.move("now/d/newer.json", "base")
    assert "baseline is damaged" in mlbench(*CHECK, status=2).stderr


def test_markdown_and_junit_say_what_moved(mlbench):
    name = "<b>a_b & \x01"
    store("base", "d", name, 0.5), store("now", "d", name, 0.4)
    mlbench(*CHECK, "--markdown=out/gate.md", "--junit=out/gate.xml", status=1)
    markdown = Path("out/gate.md").read_text()
    assert markdown.startswith("### Failed: 2 scores checked; 1 regressed, 1 improved.")
    assert r"| d | \<b\>a\_b \&   | auc | regressed | 0.5000 | 0.4000 | -0.1000 |" in markdown
    root = ElementTree.parse("out/gate.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert "from 0.5 to 0.4" in root.find(".//testcase[@name='auc']/failure").get("message")


def test_update_accepts_new_scores_but_no_failure(mlbench):
    store("now"), store("now", "e")
    mlbench(*CHECK, "--update")
    store("now", score=0.1, dataset_hash="edited")
    mlbench(*CHECK, status=2)
    mlbench(*CHECK, "--update")
    mlbench(*CHECK, "--tolerance=0")
    kept = sorted(Path("base").glob("*/*.json"))
    store("now", "e", status="failed")
    assert "not updated" in mlbench(*CHECK, "--update", status=2).stderr
    assert (sorted(Path("base").glob("*/*.json")), len(kept)) == (kept, 2)


@pytest.mark.slow
def test_a_broken_solver_trips_the_gate(mlbench):
    run = "run", "-d", "rank5-noisy", "-m", "ml-trace", "--in-process"
    mlbench(*run, "--out=base")

    shutil.copytree(Path(package.__file__).parent, "broken/mlbench")
    shutil.copy(ROOT / "datasets.yaml", "broken")
    solver = Path("broken/mlbench/solvers/linear/tail_norm.py")
    without_penalty = """
_solve = solve_tail_norm
def solve_tail_norm(problem, penalty, *others):
    return _solve(problem, type(penalty)(1e-9), *others)
"""
    solver.write_text(solver.read_text(encoding="utf-8") + without_penalty, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": "broken"}
    subprocess.run(
        [sys.executable, "-m", "mlbench", *run, "--out=now"],
        env=environment,
        check=True,
        capture_output=True,
    )
    printed = mlbench(*CHECK, status=1)
    assert "regressed" in printed.stdout
    assert made_by_another_copy(1) in printed.stderr


def test_a_score_that_one_side_lacks_gets_a_remedy(mlbench):
    store("base", metrics={"auc": 0.5, "top-7": 0.5})
    store("now", metrics={"auc": 0.5, "top-9": 0.5})
    for flag, status, remedy in (
        ("top-7", 1, "with --metric top-7"),
        ("top-9", 2, "with --update"),
    ):
        assert remedy in mlbench(*CHECK, f"--metric=auc,{flag}", status=status).stdout


def test_a_terminal_shows_the_worst_few_of_each_status(mlbench):
    for at in range(30):
        store("base", f"d{at}", score=0.9), store("now", f"d{at}", score=0.8 - at / 100)
        store("base", f"gone{at}")

    def rows(*flags):
        lines = mlbench(*CHECK, "--metric=auc", *flags, status=1).stdout.splitlines()
        return [line.replace(",", " ").split() for line in lines]

    fallen = {row[0] for row in rows() if row[3:4] == ["regressed"]}
    assert fallen == {f"d{at}" for at in range(10, 30)}
    assert sum(row[2:3] == ["missing"] for row in rows()) == 20
    for flag in ("--all", "--format=csv"):
        assert sum(row[3:4] == ["regressed"] for row in rows(flag)) == 30
