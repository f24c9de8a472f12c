"""One name stands for one method or dataset, alone and beside the published runs."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

import mlbench as package
from mlbench import InputError, Results
from mlbench.analysis.gathering.beside_reference import PAPER_RIVALS
from mlbench.notes.training import declared_independent
from mlbench.runs.records.record import timestamp
from mlbench.runs.records.store import load_records, reference_folder, save_record
from tests.helpers import agreeing_table, make_record, store_table

DATASETS = ("birds", "emotions", "enron", "genbase", "medical", "scene", "yeast")


@cache
def published(dataset):
    runs, _ = load_records([reference_folder() / dataset])
    return [run for run in runs if run.method == "ml-knn"]


def store_like_published(method, datasets=DATASETS, **changes):
    """Store runs that have the published splits, and the published scores of ml-knn."""
    fields = {"method": method, "specification": method, "created": timestamp()} | changes
    for dataset in datasets:
        for run in published(dataset):
            save_record(Path("results/runs"), replace(run, **fields))


def datasets_with_other_rows(result):
    (note,) = (note for note in result.notes if note.code == "reference-other-rows")
    return note.fields["datasets"]


@pytest.mark.parametrize(
    "other", [{"specification": "lrml"}, {"code": {"mine": "edited"}}, {"protocol": "external"}]
)
def test_two_methods_under_one_name_are_refused_and_shown_apart(other):
    results = Results(
        [make_record("d", code={"mine": "first"}), make_record("e", **{"code": {}} | other)]
    )
    with pytest.raises(InputError, match="Two methods are named m"):
        package.compare(results, "auc")
    assert results.to_frame()["method"].nunique() == 2


def test_a_method_that_was_run_again_everywhere_replaces_its_older_self():
    store_table(agreeing_table(3, m=0.5), code={"mine": "first"})
    store_table(agreeing_table(3, m=0.7), code={"mine": "edited"})
    assert package.compare("results/runs", "auc").scores["m"].tolist() == [0.7] * 3


def test_namesakes_in_two_folders_can_be_renamed_apart(mlbench):
    store_table(agreeing_table(3, m=0.5), "old", code={"mine": "first"})
    store_table(agreeing_table(3, m=0.7), "new", code={"mine": "edited"})
    assert "--rename new:m=NEW" in mlbench("compare", "old", "new", status=2).stderr
    result = package.compare(["old", "new"], "auc", rename="new:m=n")
    assert result.ranks == {"m": 2, "n": 1}


@pytest.mark.parametrize("rename", [{"A": "B"}, {"d": "e"}])
def test_a_rename_joins_no_different_things(rename):
    runs = [make_record("d", "A"), make_record("e", "B", dataset_hash="other")]
    with pytest.raises(InputError, match=r"Two methods are named B|have different rows"):
        package.compare(Results(runs), "auc", rename=rename)


def test_a_tables_method_joins_runs_of_its_name_only_on_request():
    store_table(agreeing_table(2, A=0.9, B=0.8))
    Path("paper.csv").write_text("dataset,A\nother,0.1\n")
    with pytest.raises(InputError, match="may be another method"):
        package.compare(["results/runs", "paper.csv"], "auc")
    joined = package.compare(["results/runs", "paper.csv"], "auc", rename="paper.csv:A=A")
    assert joined.scores["A"].tolist() == [0.9, 0.9, 0.1]


@pytest.mark.slow
def test_a_method_named_as_a_published_one_is_refused(mlbench):
    store_like_published("mlp", DATASETS[:5], specification="mine:Net")
    given = ["reference", "results/runs"]
    assert "Two methods are named mlp" in mlbench("compare", *given, status=2).stderr
    result = package.compare(given, "auc", rename="results/runs:mlp=net")
    assert (result.control, len(result.ranks), len(result.datasets)) == ("net", 30, 5)


@pytest.mark.slow
def test_a_file_named_as_a_published_dataset_is_refused():
    store_like_published("mine", ["yeast"], dataset_hash="x", dataset_arguments=["-d", "yeast.csv"])
    with pytest.raises(InputError, match="Two datasets are named yeast"):
        package.compare(["reference", "results/runs"], "auc")


def test_two_files_of_one_name_are_refused_and_can_be_renamed_apart(mlbench):
    for folder, table in {"a": {"A": 0.9, "B": 0.8}, "b": {"A": 0.2, "B": 0.1}}.items():
        file = {"dataset_hash": folder, "dataset_arguments": ["--dataset", "d0.csv"]}
        store_table(agreeing_table(1, **table), folder, **file)
    assert "--rename a:d0=NEW" in mlbench("compare", "a", "b", status=2).stderr
    result = package.compare(["a", "b"], "auc", rename="a:d0=first")
    assert result.scores["A"].to_dict() == {"d0": 0.2, "first": 0.9}


@pytest.mark.slow
def test_the_users_method_is_the_control_and_is_ranked_where_it_failed_or_had_the_same_rows():
    store_like_published("mine")
    store_like_published("mine", ["bibtex"], status="failed", error="too sparse", metrics={})
    store_like_published("mine", ["yelp"], dataset_hash="another test set")
    store_like_published("mine", ["cal500"], safeguards=[declared_independent()])
    result = package.compare(["reference", "results/runs"], "micro-f1")
    assert (result.control, result.datasets) == ("mine", sorted([*DATASETS, "bibtex"]))
    assert result.ranks["mine"] > result.ranks["ml-knn"]
    assert datasets_with_other_rows(result) == ["cal500", "yelp"]


@pytest.mark.slow
@pytest.mark.parametrize("mine", ["mine", "ml-knn:k=3"])
def test_the_users_method_is_the_control_although_the_folder_has_runs_of_lrml(mine):
    for method in ("lrml", mine, *(["lrml:theta=2"] if mine == "mine" else [])):
        store_like_published(method)
    assert package.compare(["reference", "results/runs"], "auc").control == mine


@pytest.mark.slow
def test_a_method_with_no_run_like_the_published_ones_is_stopped(mlbench):
    store_like_published("mine", protocol="paper")
    refusal = mlbench("compare", "reference", "results/runs", status=2).stderr
    assert "run: mlbench run --method mine --dataset birds," in refusal


@pytest.mark.slow
def test_a_metric_that_a_published_run_lacks_is_no_loss():
    store_like_published("mine", [*DATASETS, "delicious"], metrics={"psp-5": 0.0})
    result = package.compare(["reference", "results/runs"], "psp-5", missing="rank-last")
    assert (result.datasets, result.ranks["mine"]) == (list(DATASETS), 30)


@pytest.mark.slow
def test_a_lone_method_is_drawn_beside_the_papers_rivals(mlbench):
    store_like_published("lrml")
    store_like_published("lrml", ["yelp"], dataset_hash="another test set")
    printed = mlbench("compare", "--cd-diagram", "--metric=micro-f1").stdout
    assert "No test was made" not in printed
    assert Path("results/runs/figures/cd-micro-f1.svg").stat().st_size
    result = package.compare("results/runs", "micro-f1")
    assert (result.control, set(result.ranks)) == ("lrml", set(PAPER_RIVALS))
    assert result.scores.index.tolist() == list(DATASETS)
    assert datasets_with_other_rows(result) == ["yelp"]
    assert package.compare("results/runs", "auc", methods="lrml").scores.shape == (8, 1)
    for flags, is_said in (([], True), (["--method=lrml"], False)):
        mlbench("report", "--metric=auc", *flags)
        assert ("timed on other machines" in Path("report.html").read_text()) == is_said


@pytest.mark.slow
def test_only_the_methods_that_have_unrepeated_scores_are_shown_with_them(mlbench):
    store_like_published("lrml", unrepeated={"rows": 9, "metrics": {"auc": 0.5}})
    printed = mlbench("compare", "--metric=auc", "--format=markdown").stdout
    header = printed.partition("repeat no training row\n")[2].strip().splitlines()[0]
    assert header.replace("|", " ").split() == ["dataset", "lrml"]
    assert "auc:unrepeated" not in printed


def test_runs_that_read_different_contents_of_one_file_do_not_share_a_name():
    first = make_record("a", files={"config.json": "1"})
    other_file = make_record("b", files={"b.npy": "2"})
    assert package.compare(Results([first, other_file]), "auc").scores.shape == (2, 1)
    other_content = make_record("b", files={"config.json": "2"})
    with pytest.raises(InputError, match=r"its file config\.json differs"):
        package.compare(Results([first, other_content]), "auc")
