"""Intervals on one dataset. benchmarks/coverage.py measures their coverage with whole runs."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import mlbench as package
from mlbench.analysis.stats.standings import Units, bootstrap_margin, corrected_margin, resample
from mlbench.runs.records.store import save_record
from tests.helpers import make_record, random_problem

QUIET = {"in_process": True, "progress": False}
FOLDS = {
    "a": [0.80, 0.82, 0.79, 0.83, 0.81],
    "b": [0.81, 0.80, 0.79, 0.81, 0.80],
    "c": [0.70, 0.73, 0.69, 0.72, 0.72],
}


def store_folds(**changes):
    for method, scores in FOLDS.items():
        for fold, score in enumerate(scores):
            record = make_record("d", method, score, fold=fold, folds=5, **changes)
            save_record(Path("results/runs"), record)


@pytest.mark.parametrize(("split_by", "ratio"), [([], 1 / 4), (["time"], 5 / 15)])
def test_folds_get_nadeau_and_bengios_intervals(split_by, ratio):
    store_folds(split_by=split_by)
    found = package.compare("results/runs", "auc").intervals.set_index("method")

    def interval(values, level):
        error = np.sqrt(np.var(values, ddof=1) * (1 / 5 + ratio))
        return pytest.approx(stats.t.interval(level, 4, np.mean(values), error))

    for name, scores in FOLDS.items():
        assert tuple(found.loc[name, ["low", "high"]]) == interval(scores, 0.95)
    for name in "bc":
        ends = tuple(found.loc[name, ["difference_low", "difference_high"]])
        assert ends == interval(np.subtract(FOLDS[name], FOLDS["a"]), 0.975)
    assert found["verdict"].tolist()[1:] == ["undecided", "worse"]


def test_a_loss_and_a_control_turn_the_verdicts(mlbench):
    store_folds()
    loss = package.compare("results/runs", "hamming-loss")
    assert loss.conclusion == (
        "c has the best hamming-loss, 0.712. It is significantly better than b and a."
    )
    against = package.compare("results/runs", "auc", control="c")
    assert against.intervals["verdict"].tolist()[:2] == ["better", "better"]
    assert against.conclusion.endswith("c is significantly worse than a and b.")
    printed = mlbench("compare", "--metric=auc", "--interval-plot").stdout
    assert printed.splitlines()[3].split()[:2] == ["a", "*0.8100"]
    assert "rank" not in printed
    assert Path("results/runs/figures/intervals-auc.svg").exists()
    assert mlbench("compare", "--metric=auc", "--format=csv").stdout.startswith("metric,dataset,a")


@pytest.mark.slow
def test_the_bootstraps_error_is_that_of_a_mean_and_draws_whole_groups():
    X, Y = random_problem(360, 4, 3)
    frame = pd.DataFrame(X).add_prefix("x").join(pd.DataFrame(Y).add_prefix("y"))
    frame["owner"] = frame.index
    widths = []
    # Copies of a row tell nothing new, if they are known to be one group.
    for copies, role in ((1, "drop"), (4, "group"), (4, "drop")):
        test = pd.concat([frame[60:]] * copies)
        data = package.load_dataset(frame[:60], test=test, labels="prefix:y", **{role: "owner"})
        runs = package.run(
            "ml-fro:C=0.1,prior",
            data,
            threshold=0.5,
            out=f"{copies}{role}",
            save_predictions=True,
            **QUIET,
        )
        result = package.compare(runs, "hamming-loss")
        best, pair = result.intervals.iloc[0], result.bootstrap.iloc[0]
        widths.append([best["high"] - best["low"], pair["high"] - pair["low"]])
        assert 0 < best["predict_seconds"] < best["train_seconds"]
        if copies == 1:
            stored = np.load(runs.records[0].path.with_suffix(".npz"))
            tags = stored.get("predictions.hamming-loss", stored["predictions"])
            losses = (stored["truth"] != tags).mean(axis=1)
            expected = stats.ttest_1samp(losses, 0).confidence_interval()
            assert (best["low"], best["high"]) == pytest.approx(tuple(expected), abs=0.002)
    assert np.divide(widths[1:], widths[0]).ravel() == pytest.approx([1, 1, 0.5, 0.5], abs=0.12)


def test_the_bootstrap_covers_with_groups_and_would_not_without():
    random, groups, held = np.random.default_rng(0), np.arange(100) // 5, []
    for _ in range(200):
        values = random.normal(size=20)[groups] + random.normal(size=100) / 2
        for owners in (groups, None):
            fold = Units(100, owners)
            draws = resample(lambda rows, values=values: values[rows[0]].mean(), [fold], 100)
            held.append(abs(values.mean()) < bootstrap_margin(draws, fold.count, 0.05))
    by_group, by_row = np.reshape(held, (-1, 2)).mean(axis=0)
    assert by_row < 0.8 < 0.91 < by_group < 0.99


def test_the_correction_covers_where_the_plain_interval_does_not():
    """The folds' scores have the correlation that Nadeau and Bengio suppose, 1/K."""
    random = np.random.default_rng(0)
    folds = 0.2**0.5 * random.normal(size=(1500, 1)) + 0.8**0.5 * random.normal(size=(1500, 5))
    plain, corrected = (
        np.mean([abs(row.mean()) < corrected_margin(row, ratio, 0.05) for row in folds])
        for ratio in (0, 1 / 4)
    )
    assert plain < 0.9 < 0.935 < corrected < 0.965


@pytest.mark.slow
def test_a_fixed_test_set_needs_predictions_and_the_advice_works(mlbench):
    run = "run", "-m", "ml-fro,ml-knn,prior", "-d", "digits-few", "--in-process"
    mlbench(*run)
    assert package.compare("results/runs", "auc").notes[-1].code == "no-difference-tested"
    mlbench(*run, "--save-predictions")
    Path("theirs.csv").write_text("dataset,theirs\ndigits-few,0.6\n")
    compare = "compare", "results/runs", "theirs.csv", "--metric=auc", "--format=json"
    found = json.loads(mlbench(*compare).stdout)["metrics"]["auc"]["intervals"]
    assert [(row["method"], row["test"], row["verdict"]) for row in found[2:]] == [
        ("theirs", None, None),
        ("prior", "bootstrap", "worse"),
    ]
    mlbench("report", "--test=bootstrap", "--resamples=100", "--metric=auc")
    page = Path("report.html").read_text(encoding="utf-8")
    parts = ("paired bootstrap over 600 test rows", "own scores", "labels, worst first")
    assert sorted(parts, key=page.index) == list(parts)
    assert ("rank" in page.split("<img")[0], page.count("<img")) == (False, 4)


def test_every_format_ends_on_one_conclusion(mlbench):
    run = "run", "-m", "ml-fro,ml-knn", "-d", "digits-few", "--folds=2", "--save-predictions"
    mlbench(*run, "--in-process")
    result = package.compare("results/runs", "auc", resamples=100)
    for flag in ("--format=table", "--format=csv", "--table=pairs"):
        printed = mlbench("compare", "--metric=auc", "--resamples=100", flag).output
        assert (result.conclusion in printed, "On digits-few" in printed) == (True, False)
    notes = package.compare("results/runs", "auc", test="bayesian", resamples=100).notes
    assert "test-needs-several-datasets" in [note.code for note in notes]


def test_what_cannot_be_paired_gets_advice_that_would_pair_it():
    store_folds()
    for fold in range(5):
        save_record(Path("results/runs"), make_record("d", "e", 0.5, fold=fold, folds=5, seed=1))
    note = package.compare("results/runs", "auc").notes[-1]
    assert note.code == "methods-not-tested"
    assert (note.fields["methods"], note.fields["control"]) == (["e"], "a")
    theirs = pd.DataFrame({"theirs": [0.9]}, index=["d"])
    note = package.compare(["results/runs", theirs], "auc").notes[-1]
    assert (note.code, note.fields["control"]) == ("control-has-no-interval", "theirs")


def test_a_difference_has_one_interval_however_many_datasets_are_compared():
    datasets, methods = ["digits-few", "digits-pairs"], "ml-fro:C=0.01,ml-fro:C=0.1,prior"
    runs = package.run(methods, datasets, out="runs", save_predictions=True, **QUIET)
    options = {"test": "bootstrap", "control": "prior", "resamples": 100}
    pairs = package.compare(runs, "micro-f1", **options).bootstrap.set_index(["dataset", "other"])
    for dataset in datasets:
        alone = package.compare(runs, "micro-f1", datasets=dataset, **options).intervals
        for rival in alone[alone["method"] != "prior"].itertuples():
            pair = pairs.loc[dataset, rival.method]
            assert (pair["low"], pair["high"]) == (-rival.difference_high, -rival.difference_low)
            assert (pair["verdict"], rival.verdict) == ("worse", "better")


def test_folds_are_resampled_on_a_seed_that_the_methods_share():
    def run(method, seeds):
        options = {"folds": 2, "seeds": seeds, "out": "runs", "save_predictions": True}
        package.run(method, "digits-few", **options, **QUIET)

    run("ml-fro:C=0.1", [0, 1])
    run("prior", [2])
    with pytest.raises(package.InputError, match="not tested on the same rows"):
        package.compare("runs", "auc", test="bootstrap", resamples=100)
    assert package.compare("runs", "auc", resamples=100).bootstrap is None
    run("prior", [1])
    pairs = package.compare(
        "runs", "auc", test="bootstrap", control="prior", resamples=100
    ).bootstrap
    assert pairs[["seed", "rows", "verdict"]].to_numpy().tolist() == [[1, 750, "worse"]]
