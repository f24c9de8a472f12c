"""`compare`, `inspect`, `report` and `check` on runs with many labels or a hierarchy."""

import io
import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file
from sklearn.metrics import f1_score, precision_recall_fscore_support

import mlbench as package
from mlbench import Dataset, InputError, MultiLabelClassifier
from mlbench._utils.top_scores import best_of
from mlbench.analysis.gathering.metrics import default_metrics
from mlbench.analysis.stats import standings
from mlbench.api.results import Results
from mlbench.runs.records.predictions import load_output, pack_predictions
from tests.generated import topics
from tests.helpers import make_record

QUIET = {"in_process": True, "progress": False}
N_LABELS, N_TEST = 6000, 300
MANY = ["top-1", "top-3", "top-5", "ndcg-5", "recall-5", "psp-5"]
SCORES = ["precision", "recall", "micro-f1"]


class Centroids(MultiLabelClassifier):
    def train(self, rows, draft):
        self.weights_ = sparse.csr_matrix(rows.X.T @ rows.labels.present.astype(float))

    def compute_scores(self, X):
        return sparse.csr_matrix(X @ self.weights_).toarray()

    def compute_top_k(self, X, k):
        return best_of(sparse.csr_matrix(X @ self.weights_).sorted_indices(), k)


@pytest.fixture(scope="module")
def data():
    X, Y = topics(1500, 3000, N_LABELS, n_used=400)
    vocabulary = pd.DataFrame({"label": np.arange(N_LABELS).astype(str)})
    vocabulary["text"] = "<b>Topic " + vocabulary["label"]
    parts = X[N_TEST:], Y[N_TEST:], X[:N_TEST], Y[:N_TEST]
    return Dataset.from_arrays(*parts, "wide", vocabulary=vocabulary)


@pytest.fixture(scope="module")
def runs(data, tmp_path_factory):
    out = tmp_path_factory.mktemp("runs")
    methods = {"mine": Centroids(), "prior": "prior"}
    return package.run(methods, data, out=out, save_predictions=True, **QUIET)


def own_run(runs):
    return next(run for run in runs.records if run.method == "mine")


def stacked_tags(records):
    outputs = [load_output(run, "micro-f1:model") for run in records]
    truth = sparse.vstack([output.labels.present for output in outputs])
    tags = sparse.vstack([sparse.csr_matrix(output.scores) for output in outputs])
    return truth.toarray(), tags.toarray()


def test_the_default_columns_suit_many_labels(runs, mlbench):
    assert repr(runs).split()[:9] == ["dataset", "method", *MANY, "micro-f1:model"]
    compared = json.loads(
        mlbench("compare", runs.folder, "--resamples=100", "--format=json").stdout
    )
    assert list(compared["metrics"]) == [*MANY, "micro-f1:model", "micro-f1"]
    assert not {"hamming-loss", "brier"} & set(package.inspect(runs).scores)


def test_the_bootstrap_gives_the_interval_of_a_mean_over_rows(runs):
    tested = load_output(own_run(runs), "top-1")
    best = np.asarray(tested.scores.argmax(axis=1)).ravel()
    is_right = tested.labels.dense[np.arange(N_TEST), best]
    own, rival = package.compare(runs, "top-1").intervals.itertuples()
    assert own.high - own.score == pytest.approx(1.96 * is_right.std() / N_TEST**0.5, rel=0.1)
    assert (own.method, rival.verdict) == ("mine", "worse")


def test_draws_are_the_same_whether_or_not_they_are_kept(monkeypatch):
    def draw():
        folds = [standings.Units(256), standings.Units(70_000)]
        return standings.resample(lambda rows: sum(map(np.mean, rows)), folds, 60).tolist()

    kept = draw()
    monkeypatch.setattr(standings, "_MOST_UNITS_KEPT", 0)
    assert draw() == kept
    assert np.mean(kept) == pytest.approx(127.5 + 35_000, rel=0.001)


def test_another_tools_best_scores_are_paired_with_ours(data, mlbench):
    for half, X, labels in zip(
        ("train", "test"), (data.X_train, data.X_test), data.labels, strict=True
    ):
        with Path(f"{half}.txt").open("wb") as stream:
            stream.write(f"{X.shape[0]} {X.shape[1]} {N_LABELS}\n".encode())
            dump_svmlight_file(X, labels.present.astype(int), stream, multilabel=True)
    wide = package.load_dataset("train.txt", test="test.txt")
    (ours,) = package.run(
        {"mine": Centroids()}, wide, out="r", save_predictions=True, **QUIET
    ).records
    sparse.save_npz("theirs.npz", best_of(load_output(ours, "top-1").scores, 20))
    truth = "--truth=train.txt", "--test=test.txt"
    mlbench("evaluate", *truth, "--scores=theirs.npz", "--method=theirs", "--out=r")
    (pair,) = package.compare("r", "psp-5", resamples=100).bootstrap.itertuples()
    assert (pair.low, pair.high, pair.verdict) == (pytest.approx(0), pytest.approx(0), "undecided")
    assert set(package.inspect("r").frequencies["method"]) == {"mine", "theirs"}


def test_an_absent_metric_says_why_and_asks_for_no_new_run(runs):
    cause = "auc needs a score for every label"
    with pytest.raises(InputError, match=cause):
        package.compare(runs, "auc")
    copies = Results(runs.records)
    checked = package.check(copies, runs, metrics=["auc", "label-auc"]).to_frame()
    assert set(checked["status"]) == {"incomparable"}
    assert checked["detail"].str.startswith(cause).all()

    small = [
        replace(run, dataset="small", top_k=None, metrics={"auc": 0.7}) for run in runs.records
    ]
    mixed = package.compare(Results([*runs.records, *small]), "auc")
    assert mixed.datasets == ["small"]
    assert any(note.startswith(f"On wide, {cause}") for note in mixed.notes)
    assert "Get those scores" not in mixed.conclusion
    assert default_metrics([*runs.records, *small]) == [*MANY, "micro-f1"]


def test_bands_of_frequency_have_scikit_learns_scores(runs, data):
    truth, tags = stacked_tags([own_run(runs)])
    scores = load_output(own_run(runs), "top-5").scores
    in_top_five = best_of(scores, 5).astype(bool).toarray()
    seen = data.labels[0].present.getnnz(axis=0)
    bands = package.inspect(runs, methods="mine").frequencies.set_index("rows")
    assert list(bands.index) == ["100 to 999", "10 to 99", "1 to 9", "0"]
    for name, least, most in [("10 to 99", 10, 99), ("1 to 9", 1, 9), ("0", 0, 0)]:
        band, columns = bands.loc[name], (seen >= least) & (seen <= most)
        Y, given = truth[:, columns], tags[:, columns]
        expected = precision_recall_fscore_support(Y, given, average="micro", zero_division=0)
        assert band[SCORES].tolist() == pytest.approx(expected[:3])
        assert (band["labels"], band["support"]) == (columns.sum(), Y.sum())
        assert band["found"] == (Y & given).any(axis=0).sum()
        assert band["in-top-5"] == pytest.approx(in_top_five[:, columns][Y].mean(), abs=0.02)


def test_the_worst_rows_and_confusions_are_those_of_dense_tags(runs):
    truth, tags = stacked_tags([own_run(runs)])
    found = package.inspect(runs, methods="mine")
    assert found.rows["wrong"].tolist() == sorted((truth != tags).sum(axis=1), reverse=True)[:10]
    for pair in found.confusions.itertuples():
        is_missed, is_extra = (
            (truth > tags)[:, int(pair.missed)],
            (truth < tags)[:, int(pair.given)],
        )
        assert pair.rows == (is_missed & is_extra).sum()
    assert len(found.confusions) == 10


def test_output_is_short_and_shows_the_labels_texts(runs, mlbench):
    worst = package.inspect(runs).labels.iloc[0]
    assert worst["text"] == f"<b>Topic {worst['label']}"
    printed = mlbench("inspect", runs.folder, "--table=labels").stdout
    assert f"{worst['label']} (<b>Topic {worst['label']})" in printed
    assert "These are the worst 200 of" in printed
    assert "AUC" not in printed
    exported = mlbench("inspect", runs.folder, "--format=csv").stdout
    assert len(pd.read_csv(io.StringIO(exported))) == 2 * N_LABELS

    mlbench("report", runs.folder, "--metric=top-1", "--resamples=100")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "from head to tail" in page
    assert "&lt;b&gt;Topic" in page
    assert "<b>Topic" not in page
    assert page.count("<tr>") < 250


def test_the_f1_plot_averages_many_labels():
    support, hits = [1, 2, 3, 8] * 300, [0, 2, 0, 8] * 300
    counts = {"support": support, "predicted": hits, "hits": hits}
    labels = {"rows": 50, "names": list(map(str, range(1200))), **counts}
    above, below = package.inspect(Results([make_record(labels=labels)])).f1_plot().axes
    assert above.lines[0].get_xydata().tolist() == [[1, 0], [2.5, 0.5], [8, 1]]
    assert below.lines[0].get_ydata().tolist() == [300, 600, 300]


def test_no_analysis_holds_a_value_for_each_row_and_label(runs):
    """The rows and labels are repeated until a boolean for each cell would take 240 MB."""
    run, n_rows = own_run(runs), 40_000
    tested, tags = load_output(run, "top-1"), load_output(run, "micro-f1").scores
    rows = np.arange(n_rows) % N_TEST
    content = pack_predictions(
        tested.labels.take(rows),
        {"scores": best_of(tested.scores, 5)[rows]},
        {"micro-f1": best_of(tags.astype(float), 5).astype(bool)[rows]},
        {},
    )
    Path("run.npz").write_bytes(content)
    tall = Results([replace(run, path=Path("run.json"))])
    tracemalloc.start()
    package.compare(tall, "psp-5", resamples=100)
    assert "the worst rows" in repr(package.inspect(tall))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < n_rows * N_LABELS / 3


@pytest.mark.parametrize(
    ("before", "now", "passes"),
    [
        (0.5, 0.491, True),
        (0.5, 0.489, False),
        (0.008, 0.0071, True),
        (0.008, 0.006, False),
        (0.05, 0.046, True),
        (0.05, 0.044, False),
    ],
)
def test_a_small_score_over_many_labels_cannot_vanish_unnoticed(before, now, passes):
    def side(score, loss):
        return Results([make_record(top_k=100, metrics={"psp-5": score, "hamming-loss": loss})])

    result = package.check(side(now, 2e-4), side(before, 1e-4))
    assert (result.passed, result.compared) == (passes, 1)


def test_a_trained_model_is_inspected_and_checked(runs, data):
    model = package.train(Centroids(), data, progress=False)
    assert package.inspect(model).labels["text"].str.startswith("<b>Topic").all()
    assert package.check(model, "accepted", update=True).accepted == 1
    assert package.check(model, "accepted", labels="all").compared > N_LABELS


def test_a_linear_model_of_many_labels_gives_the_worst_labels_features():
    X, Y = topics(120, 20, N_LABELS, n_used=5)
    wide = Dataset.from_arrays(X[20:], Y[20:], X[:20], Y[:20])
    found = package.inspect(package.train("ml-fro:C=1", wide, progress=False))
    assert set(found.features["label"]) == set(map(str, Y[:20].indices))
    assert "features" not in repr(found)


# Hierarchies


@pytest.fixture(scope="module")
def folds(tmp_path_factory):
    """Labels 0 to 5 lie below 6 and 7, and 7 lies below 8. So 6 and 8 are at the top."""
    X, leaves = topics(240, 40, 6)
    parents = ["6", "6", "6", "7", "7", "7", "", "8", ""]
    vocabulary = pd.DataFrame({"label": list("012345678"), "parent": parents})
    tree = Dataset.from_arrays(X, leaves, name="tree", vocabulary=vocabulary)
    out = tmp_path_factory.mktemp("folds")
    options = {"folds": 3, "seeds": [0, 1], "out": out, "save_predictions": True, **QUIET}
    return package.run({"mine": Centroids()}, tree, **options)


def test_scores_by_depth_are_scikit_learns_over_the_pooled_folds(folds, mlbench):
    truth, tags = stacked_tags(folds.records)
    depths = package.inspect(folds).depths.set_index("depth")
    for depth, columns in {1: [6, 8], 2: [0, 1, 2, 7], 3: [3, 4, 5]}.items():
        Y, given = truth[:, columns], tags[:, columns]
        expected = precision_recall_fscore_support(Y, given, average="micro")[:3]
        assert depths.loc[depth, SCORES].tolist() == pytest.approx(expected)
        assert depths.loc[depth, "macro-f1"] == pytest.approx(f1_score(Y, given, average="macro"))
        assert depths.loc[depth, ["labels", "support"]].tolist() == [len(columns), Y.sum() / 2]

    assert "labels by depth" in mlbench("inspect", folds.folder).stdout
    as_json = mlbench("inspect", folds.folder, "--table=depths", "--format=json").stdout
    assert json.loads(as_json) == package.inspect(folds).depths.to_dict("records")
    as_csv = mlbench("inspect", folds.folder, "--table=depths", "--format=csv").stdout
    assert pd.read_csv(io.StringIO(as_csv))["recall"].tolist() == pytest.approx(
        depths["recall"].tolist()
    )


def test_flat_labels_have_no_depths_and_say_so(runs, mlbench):
    assert package.inspect(runs).depths.empty
    assert "need runs on labels that have a hierarchy" in (
        mlbench("inspect", runs.folder, "--table=depths").stderr
    )


def test_hierarchical_f1_is_shown_where_it_is_not_micro_f1(folds):
    assert default_metrics(folds.records)[-1] == "micro-average-precision"
    first = folds.records[0]
    unclosed = replace(first, metrics=first.metrics | {"micro-f1": 0.1})
    assert default_metrics([unclosed])[-1] == "hierarchical-f1:model"
