"""What a model costs a service: its imports, its file, and what a run records of it."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.text import Text

import mlbench
from mlbench import Dataset, InputError, MultiLabelClassifier, load_model
from mlbench.analysis.imported.headings import MetricName
from mlbench.data.files.trees import json_array
from mlbench.methods.registry import METHODS, Method
from mlbench.runs.records.store import save_record
from mlbench.training.small_arrays import LARGE, expand, shrink
from tests.helpers import make_record
from tests.stored_samples import STORED

QUIET = {"in_process": True, "progress": False}
TAG_A_ROW = """
import json, sys
import sklearn.base
before = set(sys.modules)
import mlbench
model = mlbench.load_model(sys.argv[1])
row = dict.fromkeys(model.schema.names) | dict.fromkeys(model.schema.texts, "late again")
model.predict_tags(row)
print(json.dumps(sorted(set(sys.modules) - before)))
"""
NOT_NEEDED = (
    *("matplotlib", "lightgbm", "pydantic", "click", "numba", "torch", "yaml", "filelock", "h5py"),
    *("sklearn.linear_model", "sklearn.ensemble", "sklearn.metrics", "sklearn.feature_extraction"),
    *("mlbench.api", "mlbench.runs", "mlbench.analysis", "mlbench.training.protocol"),
    *("mlbench.data.dataset", "mlbench.data.readers.formats", "mlbench.data.readers.matching"),
    *("mlbench.methods.baselines", "mlbench.methods.trees", "mlbench.methods.stack"),
)


def test_tagging_a_row_imports_only_what_it_needs():
    command = [sys.executable, "-c", TAG_A_ROW, str(STORED / "2/mixed/runs")]
    imported = json.loads(subprocess.check_output(command))
    assert [name for name in imported if name.startswith(NOT_NEEDED)] == []


@given(
    st.sampled_from([np.float64, np.float32]),
    st.sampled_from("CF"),
    st.sampled_from([0, 0.1, 0.6, 1]),
    st.booleans(),
    st.sampled_from([1.0, np.nan, -np.inf, 2.0**-140]),
)
def test_a_shrunk_array_comes_back_exactly(dtype, order, share, is_rounded, odd_value):
    random = np.random.default_rng(0)
    values = random.normal(size=(LARGE // 3 + 1, 3))
    values *= random.random(values.shape) < share
    values[5, 1] = odd_value
    array = np.array(values.astype(np.float32) if is_rounded else values, dtype, order=order)
    stored = shrink({"0": array})
    is_single = is_rounded or dtype == np.float32 or share == 0
    n_stored = np.count_nonzero(array) if share < 0.5 else array.size
    assert stored["0"].nbytes == n_stored * (4 if is_single else 8)
    expand(stored)
    np.testing.assert_array_equal(stored["0"], array, strict=True)
    assert (list(stored), np.isfortran(stored["0"])) == (["0"], order == "F")


@pytest.fixture
def wide():
    random = np.random.default_rng(0)
    X = random.normal(size=(150, 2000))
    Y = X[:, :10] + random.normal(size=(150, 10)) > 0.5
    return Dataset.from_arrays(X[:100], Y[:100], X[100:], Y[100:])


class Means(MultiLabelClassifier):
    """Its weights are each label's sum of rows, with a share of them kept, about an offset."""

    def __init__(self, share=1.0, offset=0.0):
        self.share = share
        self.offset = offset

    def train(self, rows, draft):
        weights = rows.X.T @ (rows.Y - rows.Y.mean(axis=0))
        weights[abs(weights) < np.quantile(abs(weights), 1 - self.share)] = 0
        self.parts_ = {"weights": [weights + self.offset]}

    def compute_scores(self, X):
        return X @ (self.parts_["weights"][0] - self.offset)


class Brittle(Means):
    """Its scores hardly change when it is rounded, but its tags do."""

    def decide(self, X, scores):
        weights = self.parts_["weights"][0]
        return (scores > 0) & (weights != weights.astype(np.float32)).any()


class Awkward(Means):
    def get_state(self):
        raise RuntimeError("no state")

    def compute_scores(self, X):
        if X.shape[0] == 1:
            sys.exit("no single rows")
        return super().compute_scores(X)


@pytest.fixture(autouse=True)
def as_built_in(monkeypatch):
    """As the user's own, they would have all the tests' code hashed for every run."""
    for cls in (Means, Brittle, Awkward):
        monkeypatch.setitem(METHODS, cls.__name__.lower(), Method(cls, "", 1))


@pytest.mark.parametrize(
    ("method", "threshold", "bytes_a_weight"),
    [
        ("means", "auto", 4),
        ("means:share=0.1", "auto", 0.5),
        ("means:offset=1e5", 1e9, 6.5),  # no tag would change, but the scores would
        ("brittle", "native", 8),
    ],
    ids=["single", "sparse", "other scores", "other tags"],
)
def test_weights_are_rounded_only_where_that_is_harmless(wide, method, threshold, bytes_a_weight):
    model = mlbench.train(method, wide, threshold=threshold, progress=False)
    model.save("m.model")
    loaded = load_model("m.model")
    (weights,) = loaded.estimator.parts_["weights"]
    assert (weights == weights.astype(np.float32)).all() == (bytes_a_weight <= 4)
    others = 60_000  # the columns' names and scaling, and the record
    assert Path("m.model").stat().st_size < bytes_a_weight * weights.size + others
    assert (loaded.decision_function(wide.X_test) == model.decision_function(wide.X_test)).all()
    assert (loaded.predict(wide.X_test) == model.predict(wide.X_test)).all()


@pytest.mark.parametrize("method", ["ml-fro:C=0.1", "ml-fro:C=0.1,kernel=rbf,gamma=1", "prior"])
def test_a_run_knows_its_files_size_and_the_saved_model_gives_its_tags(wide, method):
    (unsaved,) = mlbench.run(method, wide, out="a", **QUIET).records
    outputs = {"save_models": True, "save_predictions": True}
    (saved,) = mlbench.run(method, wide, out="b", **outputs, **QUIET).records
    assert saved.model_bytes == saved.path.with_suffix(".model").stat().st_size
    assert unsaved.model_bytes == pytest.approx(saved.model_bytes, rel=0.1)
    assert unsaved.single_row_seconds > 0
    model, stored = load_model(saved.path), np.load(saved.path.with_suffix(".npz"))
    assert (model.predict(wide.X_test) == stored["predictions"]).all()
    assert model.decision_function(wide.X_test) == pytest.approx(stored["scores"], abs=1e-5)


def test_a_model_of_many_labels_is_rounded_too():
    random = np.random.default_rng(0)
    X, Y = random.normal(size=(60, 5)), random.random((60, 5001)) < 0.1
    data = Dataset.from_arrays(X[:40], Y[:40], X[40:], Y[40:])
    model = mlbench.train("means", data, progress=False)
    (weights,) = model.estimator.parts_["weights"]
    assert model.n_kept == 100
    assert (weights == weights.astype(np.float32)).all()


def test_a_false_shape_is_damage_and_claims_no_memory(wide):
    mlbench.train("means:share=0.1", wide, progress=False).save("m.model")
    members = dict(np.load("m.model"))
    layouts = json.loads(members["shrunk"].tobytes())
    members["shrunk"] = json_array({at: its | {"shape": [2**50]} for at, its in layouts.items()})
    with Path("m.model").open("wb") as file:
        np.savez(file, **members)
    with pytest.raises(InputError, match="damaged"):
        load_model("m.model")


def test_what_cannot_be_measured_fails_no_run(wide):
    (record,) = mlbench.run("awkward", wide, out=None, **QUIET).records
    assert (record.status, record.single_row_seconds, record.model_bytes) == ("ok", None, None)
    assert mlbench.train("awkward", wide, progress=False).predict(wide.X_test).any()


def test_one_dataset_shows_the_costs_that_its_records_have(mlbench):
    save_record(Path("runs"), make_record("d", "old", cpu_seconds=2.0))
    assert "one row ms" not in mlbench("compare", "runs").stdout
    costs = {"single_row_seconds": 0.00125, "model_bytes": 17_500_000, "cpu_seconds": 3.0}
    save_record(Path("runs"), make_record("d", "new", **costs))

    shown = mlbench("compare", "runs", "--metric=auc", "--format=markdown").stdout
    rows = {line.split()[1]: line for line in shown.splitlines() if line.startswith("| ")}
    assert rows["new"].replace(" ", "").endswith("|1.25|17.500|")
    assert rows["old"].replace(" ", "").endswith("|-|-|")
    legend = "is the wall time to tag a row by itself"
    assert legend in shown
    mlbench("report", "runs", "--metric=auc")
    page = Path("report.html").read_text(encoding="utf-8")
    assert all(words in page for words in ("one row ms", "17.500", legend))


def test_a_table_of_times_says_their_kind_in_a_way_that_is_read_back(mlbench):
    for dataset in "de":
        for method, seconds in (("slow", 9.0), ("quick", 2.0)):
            save_record(Path("runs"), make_record(dataset, method, fit_seconds=seconds))
    heading = "fit-seconds (wall, final fit)"
    assert heading in mlbench("compare", "runs", "--metric=fit-seconds").stdout
    assert MetricName.read(heading) == MetricName.read("fit-seconds")


@pytest.mark.parametrize(
    ("cpu_seconds", "unit"),
    [((1, 1), "processor"), ((None, None), "wall"), ((1, None), "processor or wall")],
)
def test_a_plot_of_times_names_their_clock(cpu_seconds, unit):
    for method, seconds in zip("ab", cpu_seconds, strict=True):
        save_record(Path("runs"), make_record("d", method, cpu_seconds=seconds))
    figure = mlbench.compare("runs", "auc").time_plot()
    texts = [text.get_text() for text in figure.findobj(Text)]
    assert f"{unit.capitalize()} seconds of a whole run" in texts


def test_an_empty_batch_has_no_tags_and_no_scores():
    model = mlbench.train("prior", "digits-few", progress=False)
    assert model.predict_tags([]) == []
    with pytest.raises(mlbench.InputError, match="no rows"):
        model.predict([])
