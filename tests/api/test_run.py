"""Benchmarks from Python."""

import gc
import json
import re
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator
from sklearn.linear_model import Ridge

import mlbench as package
from mlbench import LRML, Dataset, InputError, MLFro, Prior, Results, load_results, run
from mlbench.notes.gate import code_absent
from mlbench.runs.options import entry
from tests.helpers import make_record, random_problem, write_problem

QUICK = {"in_process": True, "progress": False}


def untimed(records):
    return [
        {key: record[key] for key in record if not key.endswith(("created", "seconds", "bytes"))}
        for record in records
    ]


@pytest.fixture
def toy():
    return Dataset.from_arrays(*random_problem(60, 5, 3), name="toy")


@pytest.mark.slow
def test_python_flags_and_a_file_give_the_same_records(mlbench):
    write_problem(Path("mine"), *random_problem(40, 4, 3))
    Path("e.yaml").write_text(
        "methods: [prior, ml-fro, 'lrml:theta=2']\ndatasets: [mine]\nseeds: [3]\nfolds: 2\n"
        "scale: rows\nselect: macro-auc\nthreshold: 0.4\nmetrics: top-2\n"
    )
    flags = "-m prior,ml-fro -m lrml:theta=2 -d mine --seed 3 --folds 2 --scale rows"
    flags += " --select macro-auc --threshold 0.4 --metric top-2"
    results = run(
        ["prior", MLFro, LRML(theta=2)],
        Path("mine"),
        seeds=[3],
        folds=2,
        scale="rows",
        select="macro-auc",
        threshold=0.4,
        metrics="top-2",
        out="python",
    )
    for arguments in (flags.split(), ["e.yaml"]):
        printed = mlbench("run", *arguments, "--force", "--in-process", "--format=json").stdout
        assert untimed(json.loads(printed)) == untimed(results.to_dicts())
    assert "Skipping 6 finished" in mlbench("run", "e.yaml", "--out=python").stderr


def test_without_a_folder_nothing_is_written_and_the_frame_has_a_row_a_run(toy):
    results = run({"base": Prior(), "ridge": "ml-fro"}, [toy, "digits-few"], progress=False)
    frame = results.to_frame()
    assert list(Path().iterdir()) == []
    assert list(frame)[:7] == ["dataset", "method", "seed", "fold", "status", "seconds", "micro-f1"]
    assert frame.groupby(["dataset", "method"]).size().to_dict() == {
        ("digits-few", "base"): 1,
        ("digits-few", "ridge"): 1,
        ("toy", "base"): 5,
        ("toy", "ridge"): 5,
    }
    assert frame["fold"].isna().sum() == 2
    assert frame["auc"].tolist() == [record.metrics["auc"] for record in results.records]


def test_loaded_results_are_the_current_ones(toy):
    run({"m": "ml-fro:C=1"}, toy, folds=2, out="runs", **QUICK)
    newer = run({"m": "ml-fro:C=0.01"}, toy, folds=2, out="runs", **QUICK)
    pd.testing.assert_frame_equal(load_results("runs").to_frame(), newer.to_frame())
    Path("runs/toy/broken.json").write_text("{")
    with pytest.warns() as caught:
        assert len(load_results(Path("runs"))) == 2
    note = caught[0].message.args[0]
    assert note.code == "files-left-out"
    assert "broken.json" in note.fields["problems"][0]
    with pytest.raises(InputError, match="no such file"):
        load_results("absent")


def test_results_display_as_tables_in_which_names_stay_text(toy):
    results = run({"<b>&": "prior"}, toy, folds=2, metrics=["top-2"], **QUICK)
    assert repr(results).split()[:3] == ["dataset", "method", "top-2"]
    assert "&lt;b&gt;&amp;</td>" in results._repr_html_()
    assert "<b>" not in results._repr_html_()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"methods": "lrlm"}, "Did you mean 'lrml'"),
        ({"methods": []}, "methods is empty"),
        ({"methods": [3]}, "but got 3"),
        ({"methods": {1: "prior"}}, "must be some text"),
        ({"methods": {"a": "norms"}}, "is several methods"),
        ({"methods": MLFro(C=-1)}, "C must be"),
        ({"methods": BaseEstimator}, "it has no fit, predict"),
        ({"datasets": "yeest"}, "Did you mean 'yeast'"),
        ({"datasets": "yeast"}, "could not get"),
        ({"datasets": None}, "Give datasets"),
        ({"methods": "absent.yaml"}, "no such experiment file"),
        ({"datasets": []}, "datasets is empty"),
        ({"datasets": pd.DataFrame({"a": [1]})}, "mlbench.load_dataset"),
        ({"datasets": (np.eye(3), np.eye(3))}, "Dataset.from_arrays"),
        ({"folds": 1}, "folds: there must be 2 folds"),
        ({"folds": 2.5}, "folds: expected a whole number"),
        ({"folds": 9999}, "or change folds="),
        ({"seeds": 3}, "could be a seed or a count"),
        ({"seeds": [-1]}, "seeds: expected a whole number"),
        ({"seeds": []}, "the list is empty"),
        ({"protocol": "tunde"}, "Did you mean 'tuned'"),
        ({"stratify": "label"}, "Did you mean 'labels'"),
        ({"scale": False}, "scale: expected one of"),
        ({"select": "train-hamming-loss"}, 'use select="hamming-loss"'),
        ({"threshold": float("nan")}, "must be finite"),
        ({"threshold": False}, "Unknown threshold"),
        ({"metrics": ["f1"]}, "Unknown metric"),
        ({"out": 3}, "out: expected a path"),
        ({"save_models": True}, 'Give out="runs"'),
        ({"force": "perhaps"}, "force: expected true or false"),
        ({"scheduler": 3}, "scheduler: expected some text"),
        ({"timeout": True}, "timeout: expected an amount"),
        ({"jobs": 0}, "jobs: expected 1 or more"),
        ({"timeout": "soon"}, "such as 90, 10m or 2h, not 'soon'"),
        ({"max_memory": 4}, "such as 500M or 4G"),
        ({"in_process": True, "jobs": 2}, "in_process=True rules out jobs="),
    ],
)
def test_bad_input_is_explained_in_pythons_words(arguments, message):
    with pytest.raises(InputError, match=re.escape(message)) as raised:
        run(**{"methods": "prior", "datasets": "digits-few"} | arguments)
    assert not re.search(r"--[a-z]", str(raised.value))


@pytest.mark.parametrize("in_process", [True, False])
def test_a_method_that_exits_fails_alone(toy, capsys, in_process):
    class Leaves(Ridge):
        def fit(self, X, Y):
            raise SystemExit(0)

    results = run([Leaves, "prior"], toy, folds=2, in_process=in_process, progress=False)
    assert results.to_frame()["status"].tolist() == ["failed", "failed", "ok", "ok"]
    assert "exited with status 0" in capsys.readouterr().err


@pytest.mark.parametrize("suffix", [".model", ".npz"])
def test_a_file_that_fails_its_checksum_is_made_again(suffix):
    options = {"out": "runs", "save_models": True, "save_predictions": True} | QUICK
    (first,) = run("ml-fro", "digits-few", **options).records
    path = first.path.with_suffix(suffix)
    damaged = bytearray(path.read_bytes())
    damaged[len(damaged) // 2] ^= 0xFF
    path.write_bytes(damaged)
    assert run("ml-fro", "digits-few", **options).records[0].created > first.created
    with np.load(path) as stored:
        assert all(stored[name] is not None for name in stored)


def test_one_dataset_is_held_at_a_time(monkeypatch):
    held, most, load = weakref.WeakSet(), [], entry.load

    def counting(*arguments):
        gc.collect()
        most.append(len(held))
        held.add(data := load(*arguments))
        return data

    monkeypatch.setattr(entry, "load", counting)
    results = run("prior,ml-none", "digits-few,rank2-tall,rank4-wide", threshold="native", **QUICK)
    gc.collect()
    assert (len(results), most, len(held)) == (6, [0] * 6, 0)


def test_data_that_changes_after_the_plan_fails_its_runs():
    for name in ("first", "second"):
        write_problem(Path(name), *random_problem(30, 3, 2))

    class Meddles(Ridge):
        def fit(self, X, Y):
            write_problem(Path("second"), *random_problem(30, 3, 2, seed=1))
            return super().fit(X, Y)

    results = run(Meddles, ["first", "second"], folds=2, **QUICK)
    assert [record.status for record in results.records] == ["ok", "ok", "failed", "failed"]
    assert "data has changed" in results.records[-1].error


def test_a_change_in_the_data_since_a_run_is_noticed(toy, monkeypatch):
    write_problem(Path("lab/mine"), *random_problem(30, 3, 2))
    fresh = run("prior", ["lab/mine", "digits-few", toy], out="lab/runs", **QUICK)
    assert fresh.data_changes() == {}
    Path("lab").rename("moved")
    monkeypatch.chdir("moved")
    assert load_results("runs").data_changes() == {"toy": "absent"}
    write_problem(Path("mine"), *random_problem(30, 3, 2, seed=1))
    assert load_results("runs").data_changes()["mine"] == "changed"


def test_data_in_memory_is_not_taken_for_the_dataset_of_its_name():
    run(
        "prior", Dataset.from_arrays(*random_problem(30, 3, 2), name="digits-few"), out="r", **QUICK
    )
    assert load_results("r").data_changes() == {"digits-few": "absent"}


def test_a_revision_makes_only_its_own_methods_runs_again(toy, monkeypatch):
    def created():
        results = run(["prior", "ml-none", Uses], toy, folds=2, out="runs", **QUICK)
        return np.array([record.id for record in results.records][::2])

    class Uses(Ridge):
        def fit(self, X, Y):
            package.MLNone().fit(X, Y)
            return super().fit(X, Y)

    first = created()
    monkeypatch.setattr("mlbench.runs.records.identity._SOURCE_HASH", "a comment was edited")
    assert (created() == first).all()
    monkeypatch.setattr(package.MLNone, "revision", package.MLNone.revision + 1)
    assert (created() == first).tolist() == [True, False, False]


def test_a_dataset_that_is_changed_in_place_makes_new_runs(toy):
    first = run("ml-none", toy, folds=2, out="runs", **QUICK)
    toy.X_train[:, :3] = 0
    assert first.data_changes() == {"toy": "changed"}
    second = run("ml-none", toy, folds=2, out="runs", **QUICK)
    fresh = run("ml-none", Dataset.from_arrays(toy.X_train, toy.Y_train), folds=2, **QUICK)
    assert second.records[0].metrics == fresh.records[0].metrics != first.records[0].metrics

    frame = pd.DataFrame({"size": range(1, 21), "kind": pd.Categorical(["a", "b"] * 10)})
    typed = Dataset.from_arrays(frame, np.eye(2)[[0, 1] * 10])
    typed.X_train[:, 0] *= 2
    with pytest.raises(InputError, match="changed in place"):
        run("prior", typed, **QUICK)


def test_a_loaded_file_is_recorded_and_watched_as_the_command_would(mlbench, monkeypatch):
    np.savetxt("t.csv", np.hstack(random_problem(40, 3, 2)), delimiter=",")
    flags = "run -m prior -d t.csv --labels last:2 --in-process --format=json"
    printed = json.loads(mlbench(*flags.split()).stdout)
    results = run("prior", package.load_dataset("t.csv", labels="last:2"), out="runs", **QUICK)
    assert untimed(results.to_dicts()) == untimed(printed)
    np.savetxt("t.csv", np.hstack(random_problem(30, 3, 2)), delimiter=",")
    loaded = load_results("runs")
    monkeypatch.chdir("results")
    assert results.data_changes() == loaded.data_changes() == {"t": "changed"}
    assert results.records[0].path.is_file()


def test_a_setting_that_no_hash_covers_cannot_widen_the_gate_on_one_blas():
    def side(alpha, score, blas):
        search = {"settings": ["alpha"], "score": 0.8}
        own = {"code": {"mlbench": "a", "mine": "b"}, "versions": {"blas": blas}}
        return Results(
            [make_record(score=score, parameters={"alpha": alpha}, search=search, **own)]
        )

    baseline = side(1, 0.5, "one")
    assert not package.check(side(2, 0.45, "one"), baseline, metrics="auc").passed
    elsewhere = package.check(side(2, 0.45, "other"), baseline, metrics="auc")
    assert elsewhere.passed
    assert code_absent(["mine"]) in elsewhere.notes
