import math
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

import mlbench
from mlbench.analysis.stats.significance import (
    critical_difference,
    datasets_needed,
    friedman,
    iman_davenport,
    rank,
)
from mlbench.reports.sentences import conclusion
from tests.helpers import agreeing_table, compare


def test_ten_datasets_that_agree():
    result = compare(agreeing_table(), "auc", control="A")
    assert result.ranks == {"A": 1, "B": 2, "C": 3, "D": 4}
    assert result.friedman.statistic == pytest.approx(30)
    assert result.friedman.p == pytest.approx(1.38e-6, rel=1e-3)
    assert (result.iman_davenport.statistic, result.iman_davenport.p) == (math.inf, 0)
    assert result.critical_difference == pytest.approx(1.3822, abs=1e-4)
    assert conclusion(result) == (
        "A is significantly better than C and D. It is not significantly different from B."
    )


def test_a_loss_reverses_the_ranks():
    result = compare(agreeing_table(), "loss", higher_is_better=False, control="A")
    assert result.ranks["D"] == 1
    assert conclusion(result).startswith("A is significantly worse than D and C")


@pytest.mark.slow
@given(arrays(int, (6, 4), elements=st.integers(0, 3), fill=st.nothing()))
def test_the_omnibus_tests_agree_with_scipy_and_with_an_anova_of_ranks(scores):
    ranks = rank(scores, True)
    between = 6 * np.sum((ranks.mean(axis=0) - 2.5) ** 2)
    within = np.sum((ranks - ranks.mean(axis=0)) ** 2)
    assume(within > 0)
    expected = stats.friedmanchisquare(*scores.T)
    found = friedman(ranks)
    assert (found.statistic, found.p) == pytest.approx(tuple(expected), abs=1e-6)
    assert iman_davenport(ranks).statistic == pytest.approx((between / 3) / (within / 15))


def test_ties_are_corrected_for_even_when_rounding_hides_them():
    result = compare(agreeing_table(4, A=0.3, B=0.1 + 0.2, C=0.1), "auc")
    assert (result.friedman.statistic, result.friedman.p) == pytest.approx((8, 0.0183), abs=1e-4)


def test_critical_values_match_demsars_table():
    table = [1.960, 2.241, 2.394, 2.498, 2.576, 2.638, 2.690, 2.734, 2.773]
    found = [critical_difference("bonferroni-dunn", k, k * (k + 1) / 6, 0.05) for k in range(2, 11)]
    assert found == pytest.approx(table, abs=6e-4)


@pytest.mark.parametrize("methods", [2, 3, 4])
@pytest.mark.parametrize("test", ["bonferroni-dunn", "holm", "nemenyi", "wilcoxon-holm"])
def test_the_number_of_datasets_said_to_be_needed_is_exact(methods, test):
    scores, needed = {f"m{at}": -at for at in range(methods)}, datasets_needed(test, methods, 0.05)
    assert compare(
        agreeing_table(needed, **scores), "auc", test=test, control="m0"
    ).different_from_control
    too_few = compare(agreeing_table(needed - 1, **scores), "auc", test=test, control="m0")
    assert too_few.different_from_control == []
    assert f"it takes {needed} datasets" in conclusion(too_few)
    has_a_wide_gap = "holm" not in test and methods > 2
    assert ("exceeds the range of the ranks" in conclusion(too_few)) == has_a_wide_gap


def test_equal_scores_show_no_difference():
    result = compare(agreeing_table(A=0.5, B=0.5, C=0.5), "auc")
    assert (result.friedman.statistic, result.friedman.p, result.iman_davenport.p) == (0, 1, 1)
    assert "no difference" in conclusion(result)


def test_no_pair_differs_unless_the_omnibus_test_rejects():
    others = np.array([np.roll(np.arange(1, 17), shift) for shift in range(16)])
    extremes = np.tile([[99, 0], [99, 0], [99, 0], [0, 99]], (4, 1))
    result = compare(
        pd.DataFrame(np.c_[extremes, others], columns=list("ABCDEFGHIJKLMNOPQR")).rename(index=str),
        "auc",
    )
    assert result.ranks["B"] - result.ranks["A"] > result.critical_difference
    assert result.iman_davenport.p > 0.05
    assert result.different_from_control == []


@pytest.mark.parametrize(
    ("missing", "statistic", "rank_of_b"),
    [
        ("auto", 27, 2),
        ("drop-dataset", 27, 2),
        ("drop-method", 20, None),
        ("rank-last", 26.76, 2.2),
    ],
)
def test_a_missing_cell_is_named(missing, statistic, rank_of_b):
    table = agreeing_table()
    table.loc["d3", "B"] = np.nan
    result = compare(table, "auc", control="A", missing=missing)
    assert result.friedman.statistic == pytest.approx(statistic)
    assert result.ranks.get("B") == rank_of_b
    codes = {"rank-last": "ranked-last", "drop-method": "method-not-ranked"}
    (note,) = result.notes
    assert note.code == codes.get(missing, "dataset-not-ranked")
    assert (note.fields["methods"], note.fields["datasets"]) == (["B"], ["d3"])


def test_the_control_is_lrml_or_else_not_picked_by_its_results():
    assert mlbench.compare(agreeing_table(A=0.9, lrml=0.1), "auc").control == "lrml"
    assert (
        mlbench.compare(agreeing_table(**{"A": 0.9, "lrml:C=1": 0.1}), "auc").control == "lrml:C=1"
    )
    assert mlbench.compare(agreeing_table(A=0.1, B=0.9), "auc").control == "A"


def test_other_features_of_the_same_examples_count_once():
    table = agreeing_table(5).set_axis(["corel5k", "corel5k-mulan", "corel5k:Gist", "a:b", "c"])
    table.loc["corel5k", "A"] = float("nan")
    result = mlbench.compare(table, "auc")
    assert (result.datasets, len(result.ranks)) == (["corel5k-mulan", "a:b", "c"], 4)
    note = result.notes[0]
    assert (note.code, note.fields["kept"]) == ("same-examples", "corel5k-mulan")


def test_a_users_catalogue_can_name_a_family():
    entries = "".join(f"  {name}: {{path: {name}.csv, family: mail}}\n" for name in ("d0", "d2"))
    Path("datasets.yaml").write_text(f"format_version: 1\ndatasets:\n{entries}")
    assert mlbench.compare(agreeing_table(4), "auc").datasets == ["d0", "d1", "d3"]
