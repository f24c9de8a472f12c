"""Tables whose truth is known: no gap, direction or quirk of a test may name the wrong winner."""

import csv
import io
import json
import math
from itertools import combinations_with_replacement, permutations, product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import mlbench as package
from mlbench import InputError, Results
from mlbench.analysis.imported.headings import known_direction
from mlbench.analysis.options import TESTS
from mlbench.analysis.stats.overview import Overview
from mlbench.analysis.stats.significance import sign_test
from mlbench.reports.sentences import evidence, recommendation
from mlbench.reports.tables.formats import to_csv
from mlbench.reports.tables.runs import runs_table
from mlbench.runs.records.store import save_record
from tests.helpers import agreeing_table, compare, make_record, store_table

METHODS = ["best", "second", "third"]
FATES = st.sampled_from(["ok"] * 8 + ["failed", "skipped", "not run", "metric not stored"])


def runs_with_fates(fates):
    """The methods score in the order of METHODS on every dataset, wherever they have a score."""
    runs = []
    for (row, column), fate in np.ndenumerate(np.array(fates)):
        cell = f"d{row}", METHODS[column], 0.9 - column / 10
        if fate == "metric not stored":
            runs.append(make_record(*cell, metrics={"top-1": 0.5}))
        elif fate in ("failed", "skipped"):
            runs.append(make_record(*cell, status=str(fate), error="no memory", metrics={}))
        elif fate == "ok":
            runs.append(make_record(*cell))
    return Results(runs)


@given(
    st.lists(st.lists(FATES, min_size=3, max_size=3), min_size=1, max_size=9),
    st.sampled_from(["auto", "rank-last"]),
    st.booleans(),
)
def test_a_failure_counts_as_last_and_an_absence_never_does(fates, missing, as_frame):
    fates = [["ok"] * 3, *fates]
    results = runs_with_fates(fates)
    result = package.compare(results.to_frame() if as_frame else results, "auc", missing=missing)

    shared = [row for row in fates if set(row) <= {"ok", "failed", "skipped"} and "ok" in row]
    losses = [[at if fate == "ok" else 9 for at, fate in enumerate(row)] for row in shared]
    expected = stats.rankdata(losses, axis=1).mean(axis=0)
    assert result.ranks == pytest.approx(dict(zip(METHODS, expected, strict=True)))
    assert len(result.datasets) == len(shared)


@pytest.mark.slow
@given(
    st.lists(st.lists(FATES, min_size=3, max_size=3), min_size=1, max_size=6),
    st.sampled_from(["csv", "frame", "markdown", "runs"]),
)
def test_our_own_tables_rank_as_their_runs_do_when_read_again(tmp_path_factory, fates, kind):
    results = runs_with_fates([["ok"] * 3, *fates])
    direct = package.compare(results, "auc")
    path = tmp_path_factory.mktemp("again") / ("scores.md" if kind == "markdown" else "scores.csv")
    if kind == "runs":
        path.write_text(to_csv(runs_table(results.records, ["auc"], for_programs=True)))
    elif kind == "markdown":
        path.write_text(direct.table("markdown"))
    else:
        path.write_text(direct.table("csv"))
    again = pd.read_csv(path).iloc[:-1] if kind == "frame" else path
    assert package.compare(again, "auc", methods=METHODS).ranks == pytest.approx(direct.ranks)


@pytest.mark.parametrize("layout", [[], ["--methods-down"]])
def test_compares_csv_keeps_a_failure_and_its_scores_stay_numbers(mlbench, layout):
    store_table(agreeing_table(2, A=0.9, B=0.8))
    store_table(agreeing_table(1, A=0.9), status="failed", error="no memory", metrics={})
    Path("saved.csv").write_text(mlbench("compare", "--metric=auc", "--format=csv", *layout).stdout)
    assert package.compare("saved.csv", "auc").ranks == {"A": 1.5, "B": 1.5}
    assert pd.read_csv("saved.csv").iloc[:, 2].dtype == float


@pytest.mark.parametrize("n_datasets", [1, 3])
@pytest.mark.parametrize("layout", [[], ["--methods-down"]])
def test_compares_markdown_is_read_again_with_its_sentences(mlbench, n_datasets, layout):
    table = agreeing_table(n_datasets, **{"a_b|c": 0.9, "B": 0.8, "C": 0.7})
    for method, scores in table.items():
        for dataset, score in scores.items():
            metrics = {"auc": score, "hamming-loss": 1 - score}
            save_record(Path("runs"), make_record(dataset, method, metrics=metrics))
    asked = "--metric=auc", "--metric=hamming-loss", "--format=markdown"
    Path("saved.md").write_text(mlbench("compare", "runs", *asked, *layout).stdout, "utf-8")
    for metric, scores in (("auc", table), ("hamming-loss", 1 - table)):
        again = package.compare("saved.md", metric).scores.loc[table.index, table.columns]
        assert again.to_numpy() == pytest.approx(scores.to_numpy(), abs=1e-4)


def test_each_table_of_a_markdown_file_has_the_metric_of_its_own_heading():
    table = "| data | A | B |\n|-|-|-|\n| yeast | {} | 0.7 |\n\nSo A wins, 1, 2, 3.\n\n"
    Path("two.md").write_text(f"# AUC\n{table.format(0.8)}# Hamming loss\n{table.format(0.1)}")
    assert package.compare("two.md", "auc").scores.loc["yeast", "A"] == 0.8
    assert package.compare("two.md", "hamming-loss").scores.loc["yeast", "A"] == 0.1


def test_a_score_whose_rivals_are_all_absent_is_not_marked_as_the_best():
    results = runs_with_fates(
        [["ok"] * 3, ["not run", "ok", "not run"], ["failed", "ok", "failed"]]
    )
    rows = package.compare(results, "auc").table("markdown").splitlines()
    assert "| d1 | - | 0.8000 | - |" in rows
    assert "| d2 | failed | **0.8000** | failed |" in rows


def test_one_empty_cell_does_not_make_the_report_advise_the_loser(mlbench):
    table = agreeing_table(12, alpha=0.8, beta=0.6, gamma=0.5).rename_axis("micro-f1")
    table.loc["d0", "alpha"] = np.nan
    table.to_csv("gap.csv")
    mlbench("report", "gap.csv")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "Use alpha, which has the best average rank over 11 datasets" in page
    assert "Left out for a missing score: d0." in page
    mlbench("report", "gap.csv", "--missing=drop-method")
    page = Path("report.html").read_text(encoding="utf-8")
    assert ("Use " in page, "Not ranked: alpha." in page) == (False, True)


@pytest.mark.parametrize(("cell", "rank"), [("DNF", 1.1), ("OOM", 1.1), ("-", 1), ("n/a", 1)])
def test_a_table_may_say_that_a_method_failed(mlbench, cell, rank):
    table = agreeing_table(A=0.9, B=0.8).astype(object)
    table.loc["d0", "A"] = cell
    table.to_csv("t.csv")
    assert package.compare(table, "auc").ranks["A"] == pytest.approx(rank)
    Path("t.json").write_text(mlbench("compare", "t.csv", "--metric=auc", "--format=json").stdout)
    assert package.compare("t.json").ranks["A"] == pytest.approx(rank)


def test_methods_that_share_too_few_datasets_get_no_winner():
    table = agreeing_table(A=0.9, B=0.8, C=0.7)
    table.loc["d1":, "A"] = np.nan
    result = package.compare(table, "auc")
    assert "on 1 dataset, which is too few. There is none of A on d1" in result.conclusion
    with pytest.raises(InputError, match="too few"):
        result.cd_diagram()


def test_a_method_whose_runs_were_all_left_out_is_named_in_the_conclusion():
    store_table(agreeing_table(A=0.5, B=0.4))
    store_table(agreeing_table(C=0.9), protocol="paper")
    assert package.compare("results/runs", "auc").conclusion.endswith("comparable scores: C.")


def test_on_one_dataset_a_method_without_a_score_keeps_its_row():
    results = runs_with_fates([["failed", "metric not stored", "ok"]])
    result = package.compare(results, "auc")
    assert "best gave no result. second cannot be placed" in result.conclusion
    rows = [line.split() for line in repr(result).splitlines()]
    assert ["best", "-", "failed", "-"] in rows


def test_a_journals_table_counts_a_failure_as_a_loss_and_gives_an_absence_no_rank():
    results = runs_with_fates([["failed", "ok", "ok"], ["not run", "ok", "ok"], ["ok"] * 3])
    text = package.compare(results, "auc", control="best").table("csv", journal=True)
    failed, absent, _, _, totals = csv.DictReader(io.StringIO(text))
    assert (failed["best rank"], absent["best rank"], totals["second"]) == ("3.0", "", "0/0/1")


# Three orders of the methods, each on many datasets, make ranks and wins disagree.
ORDERS = arrays(float, (3, 5), elements=st.sampled_from([0.1, 0.2, 0.3, 0.31, 0.32, 0.9, math.nan]))


@given(ORDERS, st.lists(st.integers(1, 14), min_size=3, max_size=3), st.sampled_from([*TESTS][:4]))
def test_no_verdict_or_advice_names_a_winner_that_another_part_contradicts(orders, counts, test):
    scores = pd.DataFrame(np.repeat(orders, counts, axis=0), columns=list("ABCDE")).rename(str)
    result = compare(scores, test=test, missing="rank-last")
    if not result.pairs:
        return
    ranked = scores.loc[result.datasets].fillna(-1)

    def lead(method, other):
        return (ranked[method] > ranked[other]).sum() - (ranked[method] < ranked[other]).sum()

    for pair in result.pairs:
        if pair.different:
            names = pair.method, pair.other
            winner, loser = names if pair.verdict == "better" else names[::-1]
            assert lead(winner, loser) >= 0
            assert result.ranks[winner] <= result.ranks[loser]
            assert not any({winner, loser} <= set(bar) for bar in result.groups)
    overview = Overview.of(result, scores * np.nan)
    best = overview.methods.index[0]
    assert all(lead(best, other) >= 0 for other in overview.outranked)
    for pair in result.pairs:
        if best in (pair.method, pair.other):
            rival = pair.other if pair.method == best else pair.method
            assert (rival in overview.outranked) == pair.different
    if recommendation(overview).startswith("Use"):
        assert result.ranks[best] == min(result.ranks.values())
        assert all(lead(best, other) >= 0 for other in scores)


def test_the_other_methods_cannot_make_the_loser_of_a_pair_its_winner():
    # B beats A by one place on 22 datasets, and is last on the other 18, where A is first.
    rows = [[0.8, 0.9, 0.4, 0.3, 0.2, 0.1]] * 22 + [[0.9, 0.0, 0.4, 0.3, 0.2, 0.1]] * 18
    scores = pd.DataFrame(rows, columns=list("ABCDEF")).rename(str)
    result = compare(scores, control="A")
    pair = next(pair for pair in result.pairs if pair.other == "B")
    assert (pair.p < 0.05, pair.verdict) == (True, "undecided")
    assert "but B beats it on 22" in recommendation(Overview.of(result, scores * np.nan))


@pytest.mark.parametrize("test", ["bonferroni-dunn", "holm", "nemenyi"])
@pytest.mark.parametrize("datasets", [4, 5, 8, 11, 16])
def test_two_equal_methods_are_told_apart_no_more_often_than_alpha(test, datasets):
    chance = 0
    for wins in range(datasets + 1):
        scores = pd.DataFrame({"A": [0.6] * wins + [0.4] * (datasets - wins), "B": 0.5})
        if compare(scores.rename(str), test=test).pairs[0].different:
            chance += stats.binom.pmf(wins, datasets, 0.5)
    assert chance <= 0.05
    assert (chance > 0) == (datasets > 5)


@pytest.mark.slow
@pytest.mark.parametrize("test", ["bonferroni-dunn", "holm", "nemenyi"])
@pytest.mark.parametrize("datasets", [3, 4])
def test_three_equal_methods_on_few_datasets_are_told_apart_no_more_often_than_alpha(
    test, datasets
):
    chance = 0.0
    for orders in combinations_with_replacement(permutations([0.1, 0.2, 0.3]), datasets):
        result = compare(pd.DataFrame(orders, columns=METHODS).rename(str), test=test)
        if any(pair.different for pair in result.pairs):
            chance += len(set(permutations(orders))) / 6**datasets
    assert 0 < chance <= 0.05


def test_the_reports_opening_finds_the_lead_that_its_test_finds():
    # This lead is past Bonferroni-Dunn's difference, and short of Nemenyi's.
    scores = pd.DataFrame([[0.9, 0.8, 0.1]] * 13 + [[0.8, 0.9, 0.1]], columns=METHODS).rename(str)
    result = compare(scores, control="second")
    overview = Overview.of(result, scores * np.nan)
    assert (overview.behind_by_interval, overview.outranked) == (["third"], ["second", "third"])
    assert evidence(overview).startswith(
        "By the Bonferroni-Dunn test for second, and Nemenyi's test for the others, best is "
        "significantly ahead of every other method."
    )


def test_the_sign_test_is_scipys():
    for wins, losses in product(range(1, 9), range(9)):
        assert sign_test(wins, losses) == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)


@pytest.mark.slow
def test_on_one_dataset_the_pairs_and_the_intervals_give_one_verdict(mlbench):
    methods = "ml-fro:C=0.01,ml-fro:C=0.1,prior"
    mlbench("run", "-m", methods, "-d", "digits-few", "--folds=3", "--save-predictions")
    for flags in (["--test=bootstrap"], ["-m", "ml-fro:C=0.01", "-m", "ml-fro:C=0.1"]):
        printed = mlbench("compare", "--metric=auc", "--resamples=100", "--format=json", *flags)
        found = json.loads(printed.stdout)["metrics"]["auc"]
        best = found["intervals"][0]["method"]
        rivals = {row["method"]: row for row in found["intervals"][1:]}
        pairs = [pair for pair in found["bootstrap"] if best in (pair["method"], pair["other"])]
        assert pairs
        for pair in pairs:
            rival = rivals[pair["other"] if pair["method"] == best else pair["method"]]
            width = rival["difference_high"] - rival["difference_low"]
            assert pair["high"] - pair["low"] == pytest.approx(width)
            assert (pair["verdict"] == "undecided") == (rival["verdict"] == "undecided")


LOWER = "RL", "OE", "Cov.", "HL", "NLL", "ECE", "Brier score", "margin-loss", "Fit time (s)", "MSE"
HIGHER = "AP", "mAP", "Acc.", "MaF1", "F1 (weighted)", "PSP@5", "Hamming score", "test_roc_auc"
UNKNOWN = "Hamming", "CV", "neg_log_loss", "1 - Hamming loss", "error reduction", "-RL", "size"


@pytest.mark.parametrize("name", [*LOWER, *HIGHER, *UNKNOWN])
def test_a_direction_is_known_or_asked_for(name):
    table = agreeing_table(low=0.1, high=0.4)
    assert known_direction(name) == (None if name in UNKNOWN else name in HIGHER)
    if name in UNKNOWN:
        with pytest.raises(InputError, match='better="higher" or better="lower"'):
            package.compare(table, name)
        assert package.compare(table, name, better="lower").ranks["low"] == 1
    else:
        assert package.compare(table, name).ranks["high" if name in HIGHER else "low"] == 1


def test_a_table_that_names_no_metric_is_refused_and_one_with_a_corner_is_not(mlbench):
    agreeing_table(low=0.1, high=0.4).to_csv("margin-loss.csv", index_label="dataset")
    for command in ("compare", "report"):
        assert "--better lower" in mlbench(command, "margin-loss.csv", status=2).stderr
    agreeing_table(low=0.1, high=0.4).to_csv("t.csv", index_label="RL")
    assert package.compare("t.csv").ranks["low"] == 1


def test_a_direction_for_all_leaves_the_known_metrics_alone(mlbench):
    Path("t.csv").write_text("dataset,method,accuracy,RL,size\nd,A,0.9,0.1,3\nd,B,0.8,0.2,2\n")
    printed = mlbench("compare", "t.csv", "--better=lower", "--format=json").stdout
    found = {
        name: each["higher_is_better"] for name, each in json.loads(printed)["metrics"].items()
    }
    assert found == {"accuracy": True, "RL": False, "size": False}


@pytest.mark.parametrize(
    "corner",
    ["top1_err", "one minus AUC", "Ranks by micro-F1", "Drop in AUC", "rows/seconds", "F1 vs time"],
)
def test_a_title_that_turns_a_metric_round_gives_no_direction(corner):
    Path("scores.csv").write_text(f"{corner},A,B\nd,0.1,0.2\ne,0.1,0.2\n")
    with pytest.raises(InputError, match="higher or lower"):
        package.compare("scores.csv")
