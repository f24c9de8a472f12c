"""The gate compares a method whose training data has changed, if its test rows have not."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge

import mlbench as package
from mlbench import Dataset, Results
from mlbench.analysis.gate.retraining import rescale_to_labels_of
from mlbench.notes.gate import compared_with_predecessor
from mlbench.runs.records.identity import hash_test_rows
from tests.helpers import make_record, random_problem

X, Y = random_problem(700, 6, 4)
TEST = slice(400, None)


def run(n_rows, labels=Y, name="data", test=TEST, method="ml-none", **options):
    data = Dataset.from_arrays(X[:n_rows], labels[:n_rows], X[test], labels[test], name)
    return package.run(method, data, in_process=True, progress=False, **options)


def shuffled():
    return np.vstack([np.random.default_rng(0).permutation(Y[:400]), Y[TEST]])


def as_of_release_2(results, **changes):
    return Results([replace(each, test_rows_hash=None, **changes) for each in results.records])


def write_table(path, rows, labels=Y):
    frame = pd.DataFrame(X[rows], columns=list("abcdef"))
    frame["tags"] = [";".join(np.array(list("pqrs"))[row != 0]) for row in labels[rows]]
    frame.to_csv(path, index=False)


@pytest.mark.parametrize("of_models", [False, True])
def test_grown_data_passes_and_spoilt_data_fails_whatever_the_file_is_called(mlbench, of_models):
    def check(name, *flags, status):
        data = "-m", "ml-none", "-d", f"{name}.csv", "--test=test.csv", "--labels=tags:tags"
        made = "m.model" if of_models else "runs"
        mlbench(*(["train"] if of_models else ["run", "--in-process"]), *data, "--out", made)
        return mlbench("check", made, "--baseline=base", *flags, status=status).stdout

    write_table("test.csv", TEST)
    write_table("v1.csv", slice(350))
    write_table("v2.csv", slice(400))
    write_table("spoilt.csv", slice(400), shuffled())
    check("v1", "--update", status=0)
    notes = json.loads(check("v2", "--format=json", status=0))["notes"]
    assert notes[0] == compared_with_predecessor("v2", "v1")
    findings = json.loads(check("spoilt", "--format=json", status=1))["findings"]
    assert {each["dataset"] for each in findings if each["status"] == "regressed"} == {"spoilt"}


def test_a_tolerance_that_is_given_is_not_widened():
    baseline, grown = run(350), run(400)
    tolerances = package.check(grown, baseline).to_frame().set_index("metric")["tolerance"]
    expected = {"micro-f1": 0.6, "example-f1:model": 0.6, "top-1": 0.75, "top-3": 0.5, "auc": 0.5}
    for metric, amount in {**expected, "subset-accuracy": 1, "macro-f1": 2}.items():
        assert tolerances[metric] == pytest.approx(amount / np.sqrt(300))
    assert "psp-1" not in tolerances, "its weights come from the training rows"
    assert set(package.check(grown, baseline, tolerance=0.001).to_frame()["tolerance"]) == {0.001}


def test_a_check_that_passes_still_shows_the_tolerances_in_force():
    def in_force(result):
        (note,) = (note for note in result.notes if note.code == "tolerances-in-force")
        assert note in repr(result)
        return note.fields["tolerances"]

    baseline, grown = run(350), run(400)
    result = package.check(grown, baseline, tolerance={"auc": 0.2})
    assert result.passed
    assert in_force(result)["micro-f1"] == pytest.approx(0.035, abs=5e-4)
    assert in_force(result)["auc"] == 0.2
    of_top_3 = in_force(package.check(grown, baseline, metrics="top-3"))
    assert of_top_3 == {"top-3": pytest.approx(0.029, abs=5e-4)}
    assert package.check(run(350), baseline).notes == []


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_training_rows_may_gain_a_category_that_the_test_rows_have():
    frame = pd.DataFrame(X, columns=list("abcdef"))
    frame["town"] = [*["x", "y"] * 175, *["x", "y", "z", "w", "x"] * 70]
    frame["tags"] = [";".join(np.array(list("pqrs"))[row != 0]) for row in Y]

    def run_on(n_rows):
        data = package.load_dataset(frame[:n_rows], test=frame[TEST], labels="tags:tags")
        return package.run("ml-none", data, in_process=True, progress=False)

    assert package.check(run_on(400), run_on(350)).passed


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_rows_of_nothing_but_categories_are_told_apart_by_their_order():
    def hash_with(tags):
        training = pd.DataFrame({"town": list("xyxy"), "tags": list("pqqp")})
        test = pd.DataFrame({"town": list("xy"), "tags": list(tags)})
        return hash_test_rows(package.load_dataset(training, test=test, labels="tags:tags"))

    assert hash_with("pq") != hash_with("qp")


def test_other_test_rows_or_other_folds_are_not_compared():
    easier = Dataset.from_arrays(X[:400], Y[:400], 2 * X[TEST], Y[TEST])
    same_labels = package.run("ml-none", easier, in_process=True, progress=False)
    for runs, baseline in (
        (run(400, test=slice(401, None)), run(400)),
        (same_labels, run(400)),
        (run(400, folds=2), run(350, folds=2)),
    ):
        assert package.check(runs, baseline).to_frame()["status"].tolist() == ["incomparable"]
    assert "baseline's labels, but other features" in repr(package.check(same_labels, run(400)))


def test_a_baseline_with_only_a_hash_of_its_test_labels_is_compared():
    baseline = as_of_release_2(run(350, name="v1"), dataset_arguments=["--dataset", "v1.csv"])
    assert package.check(run(400, name="v2"), baseline).passed
    assert "regressed" in package.check(run(400, shuffled(), "v2"), baseline).summary
    other_features = as_of_release_2(run(350, name="of the catalogue"))
    assert package.check(run(400), other_features).compared == 0


def test_labels_that_no_test_row_has_move_no_mean():
    extra = np.zeros((700, 4), int)
    extra[np.arange(4), np.arange(4)] = 1
    # Ridge fits each label by itself, so its tags for the first four labels stay as they were.
    few, many = (
        run(400, labels, method=Ridge(), threshold=0.5) for labels in (Y, np.hstack([Y, extra]))
    )
    assert many.records[0].metrics["macro-f1"] == pytest.approx(
        few.records[0].metrics["macro-f1"] / 2
    )
    metrics = ["macro-f1", "macro-recall", "hamming-loss", "macro-average-precision", "label-f1"]
    for runs, baseline in ((few, many), (many, few)):
        result = package.check(runs, baseline, metrics=metrics, tolerance=1e-9)
        assert set(result.to_frame()["status"]) == {"same"}


def test_a_label_that_is_always_ranked_last_moves_no_score_of_the_ranking():
    random = np.random.default_rng(0)
    truth = np.eye(4, dtype=int)[random.integers(3, size=600)]
    scores = (truth + random.normal(size=truth.shape)).clip(-5, 5)
    scores[:, 3] = -10
    metrics = ["auc", "micro-auc", "ranking-loss", "top-1", "top-5"]

    def scored(width):
        found = package.evaluate(truth[:, :width], scores=scores[:, :width], metrics=metrics)
        labels = {"names": list("abcd")[:width], "support": truth.sum(axis=0)[:width], "rows": 600}
        return replace(make_record(dataset_hash=str(width)), metrics=dict(found), labels=labels)

    few, many = scored(3), scored(4)
    assert many.metrics["auc"] > few.metrics["auc"] + 0.05
    assert rescale_to_labels_of(many, few).metrics == pytest.approx(few.metrics)
    assert rescale_to_labels_of(few, many).metrics == pytest.approx(many.metrics)


def test_a_baseline_that_cannot_pool_its_folds_meets_scores_that_are_not_pooled():
    rare = np.hstack([Y, X[:, :2] > np.sort(X[:, :2], axis=0)[-3]])
    runs = run(400, rare, folds=5)
    own_counts = [{k: v for k, v in each.labels.items() if k != "pooling"} for each in runs.records]
    older = [replace(each, labels=own) for each, own in zip(runs.records, own_counts, strict=True)]
    means = {}
    for name, baseline in (("pooled", runs.records), ("averaged", older)):
        found = package.check(runs, Results(baseline), metrics="macro-average-precision").to_frame()
        assert found["baseline"][0] == found["current"][0]
        means[name] = found["current"][0]
    folds = [each.metrics["macro-average-precision"] for each in runs.records]
    assert means["averaged"] == pytest.approx(np.mean(folds))
    assert abs(means["pooled"] - means["averaged"]) > 0.01


ROWS = st.lists(
    st.tuples(
        st.sampled_from([0.0, 1.0, 2.5, np.nan]),
        st.sampled_from([0.0, 1.0]),
        st.sampled_from(["m", "n", None]),
        st.sampled_from(["p", "q", "p;q"]),
    ),
    min_size=1,
    max_size=3,
)


def hash_of(test_rows, kinds, tags):
    def frame(rows):
        table = pd.DataFrame(rows, columns=["x", "y", "kind", "tags"])
        return table.assign(kind=pd.Categorical(table["kind"], kinds))

    training = [(0.5, 0.25, "m", tags), (1.5, 0.75, "n", "p;q"), (3.5, 0.3, "n", "q")]
    return hash_test_rows(
        package.load_dataset(frame(training), test=frame(test_rows), labels="tags:tags")
    )


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@given(ROWS, ROWS)
def test_the_hash_is_of_the_test_rows_and_of_nothing_else(rows, others):
    plain = hash_of(rows, ["m", "n"], "p")
    assert plain == hash_of(rows[::-1], ["a", "n", "m"], "a;p")

    def without_kinds(some):
        return sorted(repr((x, y, tags)) for x, y, _, tags in some)

    is_same = without_kinds(rows) == without_kinds(others)
    assert (plain == hash_of(others, ["m", "n"], "p")) == is_same
