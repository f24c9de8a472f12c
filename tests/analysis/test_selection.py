"""Which runs a comparison takes, and what it says of them."""

import math
from statistics import stdev

import pytest

from mlbench import Results, compare
from mlbench.notes.note import in_brief
from mlbench.notes.training import copies_kept_together
from tests.helpers import make_record


def compared(records, **options):
    return compare(Results(records), "auc", **options)


def kept_together(n_copies):
    return copies_kept_together(n_copies, search_only=False)


def scored_cells(result):
    return result.scores.stack().dropna().to_dict()


def fields_of(result, code):
    return [note.fields for note in result.notes if note.code == code]


def left_out(result):
    return [note.code for note in result.notes if note.code.startswith("left-out")]


def test_the_newest_record_supersedes_in_any_order():
    old, new = make_record(score=0.9), make_record(score=0.2)
    for records in ([old, new], [new, old]):
        result = compared(records)
        assert (scored_cells(result), left_out(result)) == ({("d", "m"): 0.2}, [])
    failed = make_record(status="failed")
    assert scored_cells(compared([failed, old, make_record(method="n")])) == {("d", "n"): 0.5}


@pytest.mark.parametrize(
    ("odd_one", "pool", "code", "name"),
    [
        ({"dataset": "toy", "generated": True}, "generated", "left-out-generated", "toy"),
        ({"protocol": "paper"}, "protocols", "left-out-other-protocol", "paper"),
        (
            {"overrides": {"scale": "none"}},
            "protocols",
            "left-out-other-options",
            "m on d with scale=none",
        ),
    ],
)
def test_unlike_runs_are_pooled_only_on_request(odd_one, pool, code, name):
    records = [make_record(), make_record(method="n"), make_record(score=0.9, **odd_one)]
    apart = compared(records)
    assert scored_cells(apart) == {("d", "m"): 0.5, ("d", "n"): 0.5}
    assert fields_of(apart, code) == [{"count": 1, "names": [name]}]
    pooled = compared(records, pool=pool)
    assert (sorted(scored_cells(pooled).values()), left_out(pooled)) == ([0.5, 0.5, 0.9], [])


def test_a_cross_validation_is_not_pooled_with_a_fixed_split():
    folded = [make_record(score=0.9, fold=fold, folds=2) for fold in (0, 1)]
    records = [make_record(), make_record(method="n"), *folded]
    assert fields_of(compared(records), "left-out-other-options") == [
        {"count": 2, "names": ["m on d with folds=2"]}
    ]
    assert scored_cells(compared(records, pool="protocols"))["d", "m [folds=2]"] == 0.9


def test_only_the_newest_content_of_a_dataset_is_used():
    records = [make_record(method="n"), make_record(dataset_hash="edited")]
    result = compared(records)
    assert list(scored_cells(result)) == [("d", "m")]
    assert fields_of(result, "left-out-earlier-content") == [{"count": 1, "names": ["d"]}]
    assert len(scored_cells(compared(records, pool="content"))) == 2


def test_a_protocol_can_be_chosen():
    records = [make_record(score=0.9, protocol="paper"), make_record(), make_record(method="n")]
    assert scored_cells(compared(records, protocol="paper")) == {("d", "m"): 0.9}


def test_folds_and_seeds_make_one_cell():
    runs = [(0, 0, 0.2), (0, 1, 0.4), (1, 0, 0.6), (1, 1, 1.0)]
    result = compared(
        [make_record(score=score, seed=seed, fold=fold, folds=2) for seed, fold, score in runs]
    )
    assert result.scores.loc["d", "m"] == pytest.approx(0.55)
    assert result.deviations.loc["d", "m"] == pytest.approx(stdev([0.2, 0.4, 0.6, 1.0]))


@pytest.mark.parametrize(
    ("second", "code", "fields"),
    [
        ([], "folds-missing", {"done": 1, "folds": 2}),
        ([{"status": "failed", "error": "no memory"}], "run-failed", {"error": "no memory"}),
    ],
)
def test_a_cell_with_a_fold_missing_has_no_score(second, code, fields):
    records = [make_record(method="n", fold=fold, folds=2) for fold in (0, 1)]
    records.append(make_record(fold=0, folds=2))
    records += [make_record(fold=1, folds=2, **changes) for changes in second]
    result = compared(records)
    assert math.isnan(result.scores.loc["d", "m"])
    (found,) = fields_of(result, code)
    assert fields.items() <= found.items()


def test_an_interrupted_seed_does_not_void_a_finished_one():
    records = [
        make_record(score=score, seed=seed, fold=fold, folds=2)
        for seed, fold, score in [(0, 0, 0.5), (0, 1, 0.5), (1, 0, 0.9)]
    ]
    result = compared(records)
    assert scored_cells(result) == {("d", "m"): 0.5}
    assert fields_of(result, "left-out-unfinished-seeds") == [
        {"count": 1, "names": ["seed 1 of m on d"]}
    ]
    alone = compared([records[2], make_record("e")])
    assert (left_out(alone), len(fields_of(alone, "folds-missing"))) == ([], 1)


def test_options_that_were_given_are_a_detail_and_folds_are_not_among_them():
    records = [make_record(overrides={"threshold": 5}, fold=0, folds=2), make_record("e")]
    (note,) = (n for n in compared(records).notes if n.code == "runs-with-options")
    assert (note.fields, note.is_detail) == ({"datasets": ["d"], "options": ["threshold=5"]}, True)


def test_a_run_that_parted_copies_is_not_ranked_against_one_that_kept_them_together():
    leaking = make_record(method="old", score=0.86)
    guarded = make_record(method="new", score=0.54, safeguards=[kept_together(9)])
    result = compared([leaking, guarded])
    assert scored_cells(result) == {("d", "new"): 0.54}
    assert fields_of(result, "left-out-other-safeguards") == [{"count": 1, "names": ["old on d"]}]


def test_a_caveat_on_many_datasets_is_one_short_note():
    records = []
    for n in range(43):
        guarded = {"safeguards": [kept_together(n + 1)], "sampling": "half the rows"}
        records += [
            make_record(f"d{n}", "a", **guarded),
            make_record(f"d{n}", "b", seed=1, **guarded),
        ]
    notes = compared(records).notes
    for code in ("runs-safeguarded", "seeds-differ", "runs-used-a-sample"):
        (note,) = (note for note in notes if note.code == code)
        assert len(note) < 200


@pytest.mark.slow
def test_what_the_published_runs_lack_is_a_detail():
    notes = compare("reference", "auc", datasets="delicious").notes
    caveats = [note for note in notes if note.code == "reference-caveat"]
    assert {note.fields["caveat"]["code"] for note in caveats} == {
        "run-skipped",
        "runs-used-a-sample",
    }
    assert in_brief(caveats) == []


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"overrides": {"hide_positives": 0.5}}, "training-rows-altered"),
        ({"converged": False}, "runs-not-converged"),
    ],
)
def test_what_changes_how_a_score_reads_is_no_detail(changes, code):
    (note,) = (note for note in compared([make_record(**changes)]).notes if note.code == code)
    assert not note.is_detail


def test_many_failures_are_all_named_although_a_terminal_shows_few_causes():
    records = []
    for dataset in "xyz":
        for method in "xyz":
            failure = {"status": "failed", "error": f"no {method}"} if method == dataset else {}
            records.append(make_record(dataset, method, **failure))
    result = compared(records)
    assert fields_of(result, "many-without-scores") == [{"cells": ["x on x", "y on y", "z on z"]}]
    (fields,) = fields_of(result, "many-ranked-last")
    assert fields["failures"] == {name: [name] for name in "xyz"}
