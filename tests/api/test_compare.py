import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mlbench as package
from mlbench import InputError, Results
from mlbench.training.protocol import REVISION
from tests.helpers import agreeing_table, make_record, noisy_table, store_table

AWKWARD = [
    *("Max", "mean", "rank", "total", "std", "best", "average rank", "id", "labels", "model"),
    *("fold", "run", "data", "metric", "Mean Teacher", "G-mean", "P1", "nan", "-", "0.5", "1"),
]
NAMES = st.lists(st.sampled_from(AWKWARD), min_size=2, max_size=4, unique=True)


def named_table(datasets, methods):
    return noisy_table(len(datasets), len(methods)).set_axis(datasets).set_axis(methods, axis=1)


@pytest.mark.slow
@given(NAMES, NAMES)
def test_a_frame_keeps_every_name_and_number(datasets, methods):
    table = named_table(datasets, methods)
    long = table.stack().rename_axis(["dataset", "method"]).rename("auc")
    for frame in (table, long.to_frame(), long.reset_index(), table.T.rename_axis("method")):
        assert package.compare(frame, "auc").scores.equals(table)


@pytest.mark.parametrize("flags", [["--format=csv"], ["--format=json"], ["--methods-down"]])
def test_our_own_runs_and_output_keep_such_names(mlbench, flags):
    table = named_table(["total", "data", "mean"], ["Max", "Max std", "rank", "model", "G-mean"])
    for fold, shift in enumerate((0, 0.02)):
        store_table(table + shift, fold=fold, folds=2)
    first = package.compare("results/runs", "auc")
    assert (first.scores - table).stack().tolist() == pytest.approx([0.01] * 15)
    Path("t.txt").write_text(mlbench("compare", "--metric=auc", "--format=csv", *flags).stdout)
    package.load_results().to_frame().to_csv("runs.csv", index=False)
    for saved in ("t.txt", "runs.csv"):
        again = package.compare(saved, "auc")
        pd.testing.assert_frame_equal(again.scores, first.scores)
        pd.testing.assert_frame_equal(again.deviations, first.deviations)


def test_a_files_summaries_are_named_and_can_be_kept():
    Path("t.csv").write_text("dataset,G-mean,B,Max\nd,.5,.6,.6\ntotal,.5,.6,.6\n")
    result = package.compare("t.csv", "auc")
    assert result.scores.to_dict() == {"G-mean": {"d": 0.5}, "B": {"d": 0.6}}
    left_out = [(note.code, note.fields["names"]) for note in result.notes[:1]]
    assert left_out == [("table-summaries-left-out", ["Max", "total"])]
    kept = package.compare("t.csv", "auc", methods=["B", "Max"], datasets="d,total")
    assert kept.scores.shape == (2, 2)


CLEAN = pd.DataFrame({"A": [0.5, 0.25], "B": [0.75, np.nan]}, index=["x", "y"])
LONG = CLEAN.stack().rename_axis(["dataset", "method"]).rename("value").reset_index().dropna()
FRAMES = {
    "text cells": CLEAN.assign(A=["0.5 ± 0.1", "**0.25**"], B=["0.75", "-"]),
    "percent signs": CLEAN.assign(A=["50%", "25 %"], B=["75%", None]),
    "scores in the index": CLEAN.set_index("A", append=True),
    "all text": LONG.assign(fold=1.0).astype(str),
    "nullable": CLEAN.astype("Float64"),
    "decimals": CLEAN.assign(A=[Decimal("0.5"), Decimal("0.25")]),
    "names in a column": CLEAN.rename_axis("name").reset_index(),
    "saved twice": CLEAN.rename_axis("name").reset_index().assign(**{"Unnamed: 0": [0, 1]}),
    "descriptions": CLEAN.assign(domain=["text", "music"], labels=[14, 6]),
    "deviations": CLEAN.rename(columns="{} mean".format).assign(**{"A std": 0.1, "B std": 0.1}),
    "datasets across": CLEAN.rename_axis("dataset").T,
    "other headings": LONG.rename(columns={"method": "classifier_name", "value": "AUC"}),
    "a metric column": LONG.assign(metric="auc", std=0.1, converged=True),
    "percent in a heading": LONG.assign(value=LONG["value"] * 100).rename(
        columns={"value": "auc (%)"}
    ),
    "folds": pd.concat([LONG.assign(fold=0), LONG.assign(fold=1)]),
    "wide, with seeds": pd.concat({0: CLEAN, 1: CLEAN}, names=["seed", "dataset"]),
    "training scores": pd.concat([LONG.assign(split="test"), LONG.assign(split="train", value=1)]),
}


@pytest.mark.parametrize("way", FRAMES)
def test_a_frame_reads_the_same_however_it_is_laid_out(way):
    pd.testing.assert_frame_equal(package.compare(FRAMES[way], "auc").scores, CLEAN)


def test_a_frames_datasets_may_differ_only_in_case():
    assert package.compare(CLEAN.set_axis(["a", "A"]), "auc").scores.index.tolist() == ["a", "A"]


def test_runs_give_the_commands_numbers_in_every_form(mlbench):
    for seed, fold in [(0, 0), (0, 1), (1, 0), (1, 1)]:
        store_table(noisy_table(6, 4, seed=2 * seed + fold), seed=seed, fold=fold, folds=2)
    store_table(noisy_table(1, 1, seed=9), seed=2, fold=0, folds=2)
    store_table(noisy_table(2, 2)[["m1"]], fold=1, folds=2, status="failed", metrics={})
    store_table(noisy_table(1, 3)[["m2"]], fold=1, folds=2, metrics={"auc": None})
    flags = "--metric=auc", "--test=holm", "--missing=rank-last", "--format=json"
    printed = json.loads(mlbench("compare", *flags).stdout)["metrics"]["auc"]
    assert printed["scores"]["d1"]["m1"] is None
    results = package.load_results()
    for scores in (results, "results/runs", [Path("results/runs")], results.to_frame()):
        result = package.compare(scores, "auc", test="holm", missing="rank-last")
        assert result.to_dict() | {"notes": []} == printed | {"notes": []}
        assert result.time_plot().get_figwidth() == pytest.approx(3.5)
        assert "--" not in " ".join(result.notes)


def test_runs_and_a_frame_stand_side_by_side_chosen_and_renamed():
    store_table(agreeing_table(3))
    published = agreeing_table(3, E=0.95)
    result = package.compare(
        [package.load_results(), published],
        "auc",
        methods=["E", "B"],
        datasets=["d2", "d0"],
        rename={"B": "ours"},
        control="B",
    )
    assert result.scores.to_dict("list") == {"E": [0.95] * 2, "ours": [0.8] * 2}
    assert (result.datasets, result.control) == (["d2", "d0"], "ours")


def test_the_bootstrap_gives_the_commands_interval(mlbench):
    arguments = {"in_process": True, "progress": False}
    runs = package.run("ml-fro,prior", "digits-few", out="r", save_predictions=True, **arguments)
    printed = mlbench("compare", "r", "--metric=auc", "--resamples=100", "--format=json").stdout
    for test in ({}, {"test": "bootstrap"}):
        result = package.compare(runs, "auc", resamples=100, **test)
        assert result.to_dict()["bootstrap"] == json.loads(printed)["metrics"]["auc"]["bootstrap"]
        assert result.bootstrap["verdict"].tolist() == ["better"]
        assert "significantly better than prior" in repr(result)


def test_revisions_that_differ_are_named(mlbench):
    now = package.LRML.revision
    store_table(
        agreeing_table(2, lrml=0.5, prior=0.4), revisions={"protocol": REVISION, "lrml": now}
    )
    assert not any("revision" in note.code for note in package.compare("results/runs", "auc").notes)
    store_table(agreeing_table(1, lrml=0.6), revisions={"protocol": REVISION, "lrml": 99})
    (mixed, *_) = package.compare("results/runs", "auc").notes
    assert (mixed.code, mixed.fields["seen"]) == ("revisions-differ", {"lrml": [now, 99]})
    assert mixed in mlbench("compare", "--metric=auc").output
    (newer, *_) = package.compare(Results([make_record(revisions={"protocol": 99})]), "auc").notes
    assert newer.fields == {"seen": {"protocol": [99]}, "installed": {"protocol": REVISION}}


def test_the_result_displays_as_tables_with_names_escaped():
    result = package.compare(agreeing_table(**{"<i>": 0.9, "B": 0.1}), "<u>", better="higher")
    assert "<i>" not in result._repr_html_()
    assert "<u>" not in result._repr_html_()
    assert result._repr_html_().count("<table>") == 2
    assert "average rank" in repr(result)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"scores": {"A": [1]}}, "scores: expected Results"),
        ({"scores": CLEAN["A"]}, "not a Series"),
        ({"scores": []}, "scores is empty"),
        ({"scores": CLEAN.assign(A=[np.inf, 1])}, "row 1: 'inf', for A on x, is not a score"),
        ({"scores": CLEAN.assign(A=[0.5, "O.7"])}, "'O.7', for A on y"),
        ({"scores": CLEAN.set_axis(["x", None])}, "row 2: the dataset's name is missing"),
        ({"scores": CLEAN.set_axis(["x", "x"])}, "duplicate score"),
        ({"scores": CLEAN.assign(A=[50, 25]), "metric": "auc"}, "Mend them.$"),
        ({"scores": CLEAN.set_axis(["auc", "top-1"], axis=1)}, "its columns are metrics"),
        ({"scores": Results([make_record()])}, "Choose one with metric="),
        ({"scores": Results([make_record()]), "metric": "top-7"}, 'metrics="top-7"'),
        ({"metric": ["auc"]}, "metric: expected a name"),
        ({"metric": "auc", "lower_is_better": True}, 'better="lower" is for'),
        ({"lower_is_better": "perhaps"}, "lower_is_better: expected true or false"),
        ({"alpha": "low"}, "alpha: expected a number"),
        ({"test": 3}, "test: expected one of"),
        ({"test": "bootstrap", "metric": "auc"}, "save_predictions=True"),
        ({"missing": "drop"}, "Did you mean"),
        ({"pool": "protocol"}, "Did you mean 'protocols'"),
        ({"resamples": 2.5}, "whole number"),
        ({"methods": "a,Z"}, "Unknown method 'Z'"),
        ({"rename": {"A": None}}, "rename: expected a name"),
        ({"percent": "t.csv"}, 'percent="t.csv"'),
    ],
)
def test_bad_arguments_are_named_in_pythons_words(arguments, message):
    with pytest.raises(InputError, match=message) as caught:
        package.compare(**{"scores": CLEAN} | arguments)
    assert "--" not in str(caught.value)


def test_bad_arguments_of_the_results_methods_are_named():
    result = package.compare(agreeing_table(), "auc")
    for call, message in (
        (result.time_plot, "Give them as seconds="),
        (lambda: result.time_plot([1]), "must be a DataFrame"),
        (lambda: result.cd_diagram("wide"), "width: expected a number"),
        (lambda: result.table(digits=-1), "digits: expected a whole number"),
    ):
        with pytest.raises(InputError, match=message):
            call()
