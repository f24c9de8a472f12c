import numpy as np
import pandas as pd
import pytest
import scikit_posthocs
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mlbench.analysis.gathering.sources import load_scores
from mlbench.analysis.kinds import family_of, training_rows
from mlbench.analysis.options import ScoreOptions
from mlbench.analysis.stats.overview import Overview, unbeaten
from mlbench.reports.figures.intervals import draw_ranks
from mlbench.reports.figures.time_plot import draw_front
from mlbench.reports.sentences import evidence, recommendation
from tests.helpers import agreeing_table, compare, make_record, noisy_table


def overview(scores, seconds=None, **testing):
    seconds = pd.DataFrame() if seconds is None else seconds
    return Overview.of(compare(scores, missing="rank-last", **testing), seconds)


def test_ranks_gaps_and_times_of_a_small_table():
    scores = pd.DataFrame({"A": [0.1, 0.4], "B": [0.2, 0.3], "C": [0.2, np.nan]}, ["d0", "d1"])
    seconds = pd.DataFrame({"A": [1, 100], "B": [2, 8], "C": [1, 1]}, scores.index)
    found = overview(scores, seconds, higher_is_better=False).methods
    assert found["rank"].to_dict() == {"A": 1.5, "B": 1.75, "C": 2.75}
    assert found["gap"].tolist() == pytest.approx([0.05, 0.05, 0.1])
    assert found["seconds"].tolist() == pytest.approx([10, 4, np.nan], nan_ok=True)
    assert (found["last"].tolist(), found["unbeaten"].tolist()) == ([0, 0, 1], [True, True, False])


@pytest.mark.parametrize("seed", range(3))
def test_intervals_part_where_nemenyis_test_rejects(seed):
    table = noisy_table(15, 9, seed=seed)
    found = overview(table)
    p = scikit_posthocs.posthoc_nemenyi_friedman(table)[found.methods.index[0]]
    assert set(found.outranked) == set(p.index[p < 0.05]) != set()


@given(st.lists(st.tuples(st.integers(0, 4), st.integers(0, 4)), min_size=1, max_size=8))
def test_the_front_is_what_nothing_dominates(points):
    expected = [
        not any(t <= time and g >= gain and (t, g) != (time, gain) for t, g in points)
        for time, gain in points
    ]
    assert unbeaten(*np.array(points, float).T).tolist() == expected


@pytest.mark.parametrize(
    ("seconds", "ending"),
    [
        (
            (8, 1, 1, 1),
            ". B is 8 times as quick in seconds, and its auc is 0.1000 worse on average.",
        ),
        ((2, 1, 1, 1), "."),
        ((9, 9, 1, 1), "."),
    ],
)
def test_a_second_choice_is_much_quicker_and_in_the_better_half(seconds, ending):
    found = overview(agreeing_table(), agreeing_table(**dict(zip("ABCD", seconds, strict=True))))
    opening = "Use A, which has the best average rank over 10 datasets"
    assert recommendation(found) == opening + ending


def test_a_ratio_of_times_comes_with_its_range_and_its_kind_of_seconds():
    seconds = agreeing_table(A=[2, 50] * 5, B=1, C=1, D=1)
    found = Overview.of(compare(agreeing_table()), seconds, time_unit="wall seconds")
    expected = "B is 10 times as quick in wall seconds (from 2 to 50 times, by dataset), and"
    assert expected in recommendation(found)


@pytest.mark.parametrize(
    ("datasets", "words"),
    [
        (5, "too few datasets"),
        (6, "of every other method but B. It beats the next best, B, on 6 of the 6"),
        (10, "of every other method but B."),
        (40, "of every other method."),
    ],
)
def test_the_evidence_grows_with_the_datasets(datasets, words):
    assert words in evidence(overview(agreeing_table(datasets)))


@pytest.mark.parametrize("datasets", [4, 6, 8, 9, 20])
def test_two_methods_differ_as_the_exact_sign_test_says(datasets):
    for wins in range(datasets // 2, datasets + 1):
        table = agreeing_table(datasets, A=0.4, B=0.5)
        table.iloc[:wins, 0] = 0.6
        assert bool(overview(table).outranked) == (stats.binomtest(wins, datasets).pvalue < 0.05)


@pytest.mark.parametrize(
    ("table", "metric", "sentence"),
    [
        (agreeing_table(3), "auc", "A has the best average rank over 3 datasets."),
        (agreeing_table(), "seconds", "A has the best average rank over 10 datasets."),
        (agreeing_table(A=1, B=1), "auc", "A and B share the best average rank over 10 datasets."),
    ],
)
def test_nothing_is_advised_on_few_datasets_a_time_or_a_tie(table, metric, sentence):
    assert recommendation(overview(table, metric=metric)) == sentence


def test_a_method_that_is_nearly_as_good_is_a_second_choice_whatever_its_rank():
    found = overview(agreeing_table(A=0.9, B=0.899), agreeing_table(A=100, B=1))
    assert found.choices == ["A", "B"]


def test_the_training_rows_are_a_folds_where_there_are_folds():
    runs = [make_record("cal500", fold=0, folds=5), make_record("yeast"), make_record("mine")]
    assert training_rows(runs) == {"cal500": 402, "yeast": 1500}


@pytest.mark.parametrize("order", [["time", "train_time"], ["train_time", "time"]])
def test_of_several_columns_of_times_the_whole_time_counts(order):
    table = pd.DataFrame({"dataset": "d", "method": ["A", "B"], "auc": 0.5})
    table[order] = pd.DataFrame({"time": [8, 9], "train_time": [1, 2]})[order]
    assert load_scores([table], ScoreOptions()).seconds.to_numpy().tolist() == [[8, 9]]


def test_of_columns_that_are_all_parts_of_the_time_none_counts():
    times = {"fit_time": [1, 2], "cpu_time": [8, 9]}
    table = pd.DataFrame({"dataset": "d", "method": ["A", "B"], "auc": 0.5, **times})
    found = load_scores([table], ScoreOptions())
    assert found.seconds.isna().all(axis=None)
    assert [note.code for note in found.notes] == ["table-times-ambiguous"]


def test_each_table_may_name_its_time_in_its_own_way():
    tables = [
        pd.DataFrame({"dataset": ["d"], "method": method, "auc": 0.5, column: time})
        for method, column, time in (("A", "time", 8), ("B", "train_time", 2))
    ]
    assert load_scores(tables, ScoreOptions()).seconds.to_numpy().tolist() == [[8, 2]]


def test_of_many_methods_the_front_alone_is_named():
    table = agreeing_table(**{f"m{at}": at / 20 for at in range(20)})
    seconds = agreeing_table(**{name: 1 if name == "m7" else 5 for name in table})
    found = overview(table, seconds)
    names = {text.get_text(): text.get_position()[1] for text in draw_front(found, "T").texts}
    assert names.keys() & set(table) == {"m19", "m7"}
    assert names["m19"] > names["m7"]
    labels = draw_ranks(found, "T").axes[0].get_yticklabels()
    assert [label.get_text() for label in labels] == list(table)[::-1]


@pytest.mark.parametrize(
    ("specification", "family"),
    [
        ("ml-fro:C=0.1,kernel=rbf", "kernels and networks"),
        ("kernel-ridge", "kernels and networks"),
        ("ml-fro:loss=logistic", "linear"),
        ("mine:Model", "other"),
    ],
)
def test_a_method_keeps_its_family_whatever_its_settings(specification, family):
    assert family_of(specification) == family
