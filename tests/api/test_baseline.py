"""Accepting runs into a baseline: all at once, with nothing lost, and with both scores shown."""

import errno
import json
import os
import shutil
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import mlbench as package
from mlbench import Results
from mlbench.analysis.gate.baseline import baseline_runs
from mlbench.runs.records.store import load_records, save_record
from tests.helpers import make_record

BASELINE = Path("baseline")


def folds(score, dataset="d", count=3, **changes):
    return [
        make_record(dataset, score=score, fold=at, folds=count, **changes) for at in range(count)
    ]


def accept(records, folder=BASELINE):
    return package.check(Results(records), folder, update=True)


def notes_of(result):
    return {note.code: note.fields for note in result.notes}


def scores(records):
    return {run.slot: run.metrics["auc"] for run in records}


def accepted_scores(folder=BASELINE):
    records, damaged = load_records([folder])
    assert damaged == []
    return scores(baseline_runs(records))


def contents(folder=BASELINE):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def stored_ids(folder=BASELINE):
    return {json.loads(path.read_text())["id"] for path in folder.rglob("*.json")}


class Killed(BaseException):
    pass


def fail_from(patch, step, fault):
    """Make the step-th change to the disk fail. After a kill, so does every later one."""
    steps, failures = count(), []

    def failing(real):
        def call(*arguments, **keywords):
            if next(steps) == step or (failures and fault is Killed):
                failures.append(real)
                raise Killed if fault is Killed else OSError(errno.ENOSPC, "No space left")
            return real(*arguments, **keywords)

        return call

    for name in ("mkdir", "fsync", "replace", "rename", "unlink", "rmdir"):
        patch.setattr(os, name, failing(getattr(os, name)))
    return failures


@pytest.mark.slow
@pytest.mark.parametrize("fault", [Killed, OSError])
@pytest.mark.parametrize("origin", ["an update", "a run", "nothing"])
def test_a_fault_at_any_step_leaves_the_old_baseline_or_the_new_one(monkeypatch, origin, fault):
    old = [*folds(0.5, count=2), *folds(0.4, count=2, seed=1), make_record("e", score=0.3)]
    old = [] if origin == "nothing" else old
    new = [*folds(0.6, count=2), make_record("e", score=0.7)]
    Path("start").mkdir()
    if origin == "an update":
        accept(old, Path("start"))
    for run in old if origin == "a run" else ():
        save_record(Path("start"), run)

    outcomes = set()
    for step in count():
        folder = Path(shutil.copytree("start", f"step{step}"))
        with monkeypatch.context() as patch:
            failures = fail_from(patch, step, fault)
            try:
                accept(new, folder)
            except (Killed, OSError, package.InputError):
                assert failures
        if not failures:
            break
        assert accepted_scores(folder) in (scores(old), scores(new))
        outcomes.add(accepted_scores(folder) == scores(new))
        accept(new, folder)
        assert accepted_scores(folder) == scores(new)
        assert stored_ids(folder) == {run.id for run in (*old, *new)}
        assert {path.name for path in folder.iterdir()} <= {"d", "e", "_superseded"}
    assert outcomes == {False, True}


def test_a_folder_of_runs_keeps_every_file_and_checks_only_what_was_accepted():
    old = [make_record(seed=seed) for seed in (0, 1)]
    for run in old:
        save_record(BASELINE, run)
    before = contents()
    new = [replace(old[0], metrics={"auc": 0.9, "hamming-loss": 0.1})]
    assert notes_of(accept(new))["baseline-kept-records"]["count"] == 2
    assert before.items() <= contents().items()
    assert package.check(Results(new), BASELINE, tolerance=0).passed
    assert {run.seed for run in package.load_results(BASELINE).records} == {0, 1}


def test_updates_change_the_same_files_and_set_the_old_records_apart():
    accept(folds(0.5))
    files = sorted(BASELINE.glob("d/*"))
    for score in (0.6, 0.7):
        accept(last := folds(score))
    assert sorted(BASELINE.glob("d/*")) == files
    archives = sorted(BASELINE.glob("_superseded/*/d"))
    assert [package.load_results(each).records[0].metrics["auc"] for each in archives] == [0.5, 0.6]
    assert (BASELINE / "_superseded/.gitignore").read_text() == "*\n"
    before = contents()
    accept([replace(run, seconds=9.0) for run in last])
    assert contents() == before


def test_an_update_of_one_method_on_new_data_still_expects_the_others():
    accept([make_record(method="a"), make_record(method="b")])
    new = [make_record(method="a", dataset_hash="grown")]
    assert notes_of(accept(new))["baseline-still-expects"] == {"cells": ["b on d"]}
    assert "1 missing" in package.check(Results(new), BASELINE).summary


def test_a_renamed_dataset_takes_the_place_of_each_before_it():
    def version(name):
        return make_record(name, dataset_hash=name, test_rows_hash="same")

    save_record(BASELINE, version("v1"))
    for name in ("v2", "v3", "v3"):
        accept([version(name)])
        assert [slot[0] for slot in accepted_scores()] == [name]


@pytest.mark.parametrize(
    "changes", [{}, {"dataset_hash": "other"}, {"overrides": {"scale": "none"}}]
)
def test_an_update_shows_the_old_and_new_scores_however_close_or_unlike(mlbench, changes):
    accept(folds(0.5))
    for run in folds(0.498, **changes):
        save_record(Path("runs"), run)
    printed = mlbench("check", "runs", "--baseline", BASELINE, "--update", "--junit=j.xml").stdout
    (row,) = (line.split() for line in printed.splitlines() if " auc " in line)
    assert row[-4:-2] == ["0.5000", "0.4980"]


@settings(max_examples=25)
@given(
    st.lists(st.tuples(st.sampled_from("de"), st.sets(st.integers(0, 2), min_size=1)), max_size=4)
)
def test_the_baseline_is_each_cells_last_update_and_no_run_is_lost(tmp_path_factory, updates):
    folder, expected, ids = tmp_path_factory.mktemp("baseline"), {}, set()
    for at, (dataset, seeds) in enumerate(updates):
        expected[dataset] = [make_record(dataset, score=at / 10, seed=seed) for seed in seeds]
        accept(expected[dataset], folder)
        ids |= {run.id for run in expected[dataset]}
    assert accepted_scores(folder) == scores(run for runs in expected.values() for run in runs)
    assert stored_ids(folder) == ids


def test_an_update_from_runs_of_an_earlier_revision_says_why_it_is_refused():
    (run,) = package.run("prior", "digits-few", in_process=True, progress=False).records
    earlier = replace(run, revisions={**run.revisions, "protocol": 1})
    with pytest.raises(package.InputError, match="revision or libraries have changed"):
        package.check(Results([earlier]), "accepted", update=True)
