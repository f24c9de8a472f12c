import math
from statistics import stdev

import pytest

from mlbench.analysis.gathering.caveats import caveats
from mlbench.analysis.gathering.selection import select_comparable
from mlbench.analysis.scores import scores_of
from tests.helpers import make_record


def test_the_newest_record_supersedes_in_any_order():
    old, new = make_record(score=0.9), make_record(status="failed")
    assert select_comparable([new, old]) == select_comparable([old, new]) == ([new], [])


@pytest.mark.parametrize(
    ("odd_one", "pool", "named"),
    [
        ({"dataset": "toy", "generated": True}, "generated", "generated data (toy)"),
        ({"protocol": "paper"}, "protocols", "another protocol (paper)"),
        ({"overrides": {"scale": "none"}}, "protocols", "m on d with scale=none"),
        ({"fold": 0, "folds": 3}, "protocols", "m on d with folds=3"),
    ],
)
def test_unlike_runs_are_pooled_only_on_request(odd_one, pool, named):
    usual = [make_record(), make_record(method="n")]
    records = [*usual, make_record(**odd_one)]
    selected, (note,) = select_comparable(records)
    assert selected == usual
    assert named in note
    pooled, notes = select_comparable(records, pool=[pool])
    assert (len({(each.dataset, each.method) for each in pooled}), notes) == (3, [])


def test_only_the_newest_content_of_a_dataset_is_used():
    records = [make_record(method="n"), make_record(dataset_hash="edited")]
    selected, (note,) = select_comparable(records)
    assert selected == records[1:]
    assert "1 run on earlier content of d" in note
    assert select_comparable(records, pool=["content"])[0] == records


def test_a_protocol_can_be_chosen():
    records = [make_record(protocol="paper"), make_record(), make_record(method="n")]
    assert select_comparable(records, "paper")[0] == records[:1]


def test_folds_and_seeds_make_one_cell():
    runs = [(0, 0, 0.2), (0, 1, 0.4), (1, 0, 0.6), (1, 1, 1.0)]
    records = [
        make_record(score=score, seed=seed, fold=fold, folds=2) for seed, fold, score in runs
    ]
    (score,) = scores_of(records, "auc")
    assert (score.mean, score.deviation) == pytest.approx((0.55, stdev([0.2, 0.4, 0.6, 1.0])))


@pytest.mark.parametrize(
    ("second", "named"),
    [
        ([], "only 1 of its 2 folds"),
        ([make_record(fold=1, folds=2, status="failed", error="no memory")], "failed: no memory"),
    ],
)
def test_a_cell_with_a_fold_missing_has_no_score(second, named):
    records = [make_record(fold=0, folds=2), *second]
    assert math.isnan(scores_of(records, "auc")[0].mean)
    assert named in caveats(records)[0]


def test_an_interrupted_seed_does_not_void_a_finished_one():
    records = [
        make_record(seed=seed, fold=fold, folds=2) for seed, fold in [(0, 0), (0, 1), (1, 0)]
    ]
    selected, (note,) = select_comparable(records)
    assert selected == records[:2]
    assert "m on d, seed 1" in note
    assert select_comparable(records[2:]) == (records[2:], [])


def test_overrides_are_disclosed():
    records = [make_record(overrides={"threshold": 5}), make_record("e")]
    assert caveats(records) == ["Runs on d depart from the protocol, with threshold=5."]


def test_a_run_that_parted_copies_is_not_ranked_against_one_that_kept_them_together():
    leaking = make_record(method="old", score=0.86, fold=0, folds=1)
    guarded = make_record(method="new", score=0.54, fold=0, folds=1, safeguards=["Splits kept."])
    selected, (note,) = select_comparable([leaking, guarded])
    assert selected == [guarded]
    assert "old on d" in note


def test_what_was_done_against_leaks_is_said_once_for_many_datasets():
    records = [
        make_record(f"d{n}", method, safeguards=[f"Splits kept {n} repeated row{'s' * (n > 1)}."])
        for n in range(1, 44)
        for method in "ab"
    ]
    assert caveats(records) == [
        "d1: Splits kept 1 repeated row. Likewise, with other counts, for d2, "
        "d3, d4, d5, d6 and 37 more."
    ]
