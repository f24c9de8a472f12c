"""Known answers on the Mulan datasets."""

import json

import numpy as np
import pytest
from sklearn.preprocessing import scale

from mlbench import LRML, MLTrace, load_dataset
from mlbench.data.catalogue.registry import registry, suites
from mlbench.data.splits import stratified_folds
from mlbench.solvers.linear.least_squares import decompose
from tests.helpers import objective

pytestmark = pytest.mark.usefixtures("real_data")

# Mulan's own figures: train, test, features, labels, cardinality and distinct label sets.
PUBLISHED = {
    "bibtex": (4880, 2515, 1836, 159, 2.402, 2856),
    "birds": (322, 323, 260, 19, 1.014, 133),
    "cal500": (502, None, 68, 174, 26.044, 502),
    "corel5k-mulan": (4500, 500, 499, 374, 3.522, 3175),
    "delicious": (12920, 3185, 500, 983, 19.020, 15806),
    "emotions": (391, 202, 72, 6, 1.869, 27),
    "enron": (1123, 579, 1001, 53, 3.378, 753),
    "flags": (129, 65, 19, 7, 3.392, 54),
    "foodtruck": (407, None, 21, 12, 2.290, 116),
    "genbase": (463, 199, 1185, 27, 1.252, 32),
    "medical": (333, 645, 1449, 45, 1.245, 94),
    "scene": (1211, 1196, 294, 6, 1.074, 15),
    "tmc2007-500": (21519, 7077, 500, 22, 2.158, 1341),
    "yeast": (1500, 917, 103, 14, 4.237, 198),
}


@pytest.mark.slow
def test_statistics_match_the_published_ones_and_the_registry(mlbench):
    mlbench("fetch")
    rows = {row["name"]: row for row in json.loads(mlbench("datasets", "--format=json").stdout)}
    assert list(PUBLISHED) == suites()["mulan"]
    for name, (train, test, features, labels, cardinality, distinct) in PUBLISHED.items():
        row = rows[name]
        assert row["rows"] == train + (test or 0)
        assert (row["train"], row["test"]) == (train if test else None, test)
        assert (row["features"], row["labels"], row["distinct"]) == (features, labels, distinct)
        # Mulan rounds emotions' 1.8685 up.
        assert row["cardinality"] == pytest.approx(cardinality, abs=6e-4)
        shape = {"train": train, "test": test, "features": features, "labels": labels}
        assert registry()[name].shape == {key: size for key, size in shape.items() if size}
    repeated = [rows[name]["repeated_test_rows"] for name in ("delicious", "tmc2007-500", "enron")]
    assert repeated == [871, 1220, 62]


@pytest.mark.parametrize(
    ("C", "theta", "expected", "spectrum"),
    [
        (0.02, 0, 0.7132168, [0.65559, 0.52480, 0.30752, 0.27151, 0.20587, 0.11785]),
        (0.3, 0, 0.9436925, [0.19531, 0.12434, 0.05832, 0, 0, 0]),
        (0.02, 2, 0.6864304, [0.88654, 0.64411, 0.30765, 0.27426, 0.20591, 0.11884]),
        (4.078753, 2, 0.7815098, [0, 0, 0, 0]),
    ],
)
def test_known_optima_on_emotions(C, theta, expected, spectrum):
    data = load_dataset("emotions")
    X, Y = scale(data.X_train), data.Y_train
    model = LRML(C=C, theta=theta).fit(X, Y)
    assert decompose(X, Y).c_max == pytest.approx(4.078753, rel=1e-6)
    assert objective(X, Y, model, C, theta) == pytest.approx(expected, rel=1e-6)
    found = np.linalg.svd(model.coef_, compute_uv=False)
    assert found[-len(spectrum) :] == pytest.approx(spectrum, abs=2e-4)


@pytest.mark.parametrize("dense", [False, True])
def test_known_optimum_on_wide_medical(dense):
    data = load_dataset("medical")
    X, Y = data.X_train.toarray() if dense else data.X_train, data.Y_train
    model = MLTrace(C=0.05).fit(X, Y)
    assert len(decompose(X, Y).eigenvalues) == 329
    assert objective(X, Y, model, 0.05, 0) == pytest.approx(0.6581061, rel=1e-6)
    assert np.linalg.matrix_rank(model.coef_, tol=1e-9) == 16


@pytest.mark.parametrize("C", [1e-3, 0.1, 10])
def test_unscaled_birds_reaches_a_stationary_point(C):
    """Its variances span 17 orders of magnitude, and the unpenalised weights are huge."""
    data = load_dataset("birds")
    X, Y = data.X_train, data.Y_train
    model = LRML(C=C, theta=2, tol=1e-14).fit(X, Y)
    by_default = objective(X, Y, LRML(C=C, theta=2).fit(X, Y), C, 2)
    assert by_default == pytest.approx(model.objective_, rel=1e-6)
    gradient = 2 * (X - X.mean(axis=0)).T @ (model.decision_function(X) - Y) / len(Y)
    assert np.linalg.norm(gradient, 2) < 1.01 * C


@pytest.mark.parametrize("name", ["enron", "medical", "corel5k-mulan"])
def test_rare_labels_reach_every_fold(name):
    Y = load_dataset(name).Y_train
    folds = stratified_folds(Y, 3, seed=0)
    present = np.all([Y[folds == fold].any(axis=0) for fold in range(3)], axis=0)
    assert present[Y.sum(axis=0) >= 3].mean() > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "dataset", "expected"),
    [
        ("ml-fro", "bibtex", {"top-1": 0.63, "micro-f1": 0.47}),
        ("lrml", "bibtex", {"top-3": 0.38}),
        ("lrml", "corel5k-mulan", {"top-3": 0.29}),
        ("lrml", "delicious", {"top-3": 0.60}),
    ],
)
def test_tuned_runs_reach_the_expected_scores(mlbench, method, dataset, expected):
    (record,) = json.loads(mlbench("run", "-m", method, "-d", dataset, "--format=json").stdout)
    assert record["converged"]
    for metric, value in expected.items():
        assert value - 0.01 < record["metrics"][metric] < value + 0.04


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "least"),
    [("emotions", 0.60), ("scene", 0.64), ("yeast", 0.63), ("medical", 0.72), ("enron", 0.53)],
)
def test_tuned_adml_reaches_its_expected_micro_f1(mlbench, dataset, least):
    (record,) = json.loads(mlbench("run", "-m", "adml", "-d", dataset, "--format=json").stdout)
    assert record["metrics"]["micro-f1"] >= least


@pytest.mark.slow
def test_label_powerset_is_skipped_on_delicious(mlbench):
    result = mlbench("run", "-m", "label-powerset", "-d", "delicious", "--format=json")
    (record,) = json.loads(result.stdout)
    assert record["status"] == "skipped"
    assert "label sets" in record["error"]


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["logistic", "squared-hinge"])
def test_ml_none_finds_a_separator_that_generalises(mlbench, loss):
    printed = mlbench("run", "-m", f"ml-none:loss={loss}", "-d", "medical", "--format=json").stdout
    assert json.loads(printed)[0]["metrics"]["average-precision"] > 0.8
