"""The estimator contract, as a user follows it."""

import json
import re
import tracemalloc
from pathlib import Path
from typing import ClassVar

import cloudpickle
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.base import clone
from sklearn.linear_model import Ridge

import mlbench as library
from mlbench import Constraint, InputError, MLFro, MultiLabelClassifier, RandomForest
from mlbench.estimator.adapter import Adapter, adapt, can_be_saved
from mlbench.estimator.constraints import constraints_of
from mlbench.estimator.introspection import plain_params
from mlbench.methods import registry
from mlbench.methods.objects import specs_of
from mlbench.methods.own.importing import EstimatorSource
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.methods.registry import METHODS, Method
from mlbench.methods.spec import parse_methods
from mlbench.training.outputs import output_of
from mlbench.training.tuning import PAPER_GRIDS
from tests.helpers import random_problem

ROOT = Path(__file__).parents[2]
X, Y = random_problem(60, 5, 4)
every_method = pytest.mark.parametrize("name", METHODS)


class Average(MultiLabelClassifier):
    """An ensemble whose members are its parameters."""

    search_space: ClassVar = {"linear__C": [10.0, 0.01]}
    decision_threshold = 0.5

    def __init__(self, linear=MLFro(), trees=RandomForest(5)):  # noqa: B008
        self.linear = linear
        self.trees = trees

    def train(self, rows, draft):
        self.members_ = [clone(member).fit_rows(rows, draft) for member in self.get_members()]

    def compute_scores(self, X):
        return np.mean([member.compute_scores(X) for member in self.members_], axis=0)


def adapted(target, **settings):
    return adapt(EstimatorSource("mine", target), settings)


def test_members_that_are_parameters_are_tuned_seeded_and_recorded():
    (record,) = library.run([Average], ["digits-few"], seeds=[3], in_process=True).records
    assert record.search["settings"] == ["linear__C"]
    assert record.parameters["linear__C"] == 0.01
    assert record.parameters["trees__random_state"] == 3
    assert json.loads(json.dumps(record.parameters))["trees"] == "RandomForest"
    assert (Average().linear.C, Average().trees.random_state) == (0.001, 0)


def test_members_are_checked_with_their_ensemble(monkeypatch):
    with pytest.raises(InputError, match="n_estimators must be"):
        Average(trees=RandomForest(0)).check_params()
    monkeypatch.setattr("mlbench.methods.linear.base.MAX_ITERATIVE_WEIGHTS", 1)
    with pytest.raises(InputError, match="past MLFro's limit"):
        Average(linear=MLFro(loss="logistic")).check_size(library.TrainingRows(X, Y == 1))


def test_a_new_method_is_one_class_and_one_line(mlbench, monkeypatch):
    monkeypatch.setitem(METHODS, "average", Method(Average, "averages two methods", 5))
    assert "averages two methods" in mlbench("methods").stdout
    assert "linear__C" in mlbench("methods", "average", "--format=json").stdout
    mlbench("run", "-m", "average", "-d", "digits-few", "--save-models", "--in-process")
    model = library.load_model(next(Path().rglob("*.model")))
    assert model.predict(library.load_dataset("digits-few").X_test).any()


def test_revisions_follow_the_members(monkeypatch):
    monkeypatch.setitem(METHODS, "average", Method(Average, "", 5))
    monkeypatch.setattr(MLFro, "revision", 7)
    specs = parse_methods(["average", "max-margin", "ml-fro", "prior"])
    assert [spec.revisions().get("ml-fro") for spec in specs] == [7, 7, 7, None]
    assert specs[0].revisions().keys() == {"average", "ml-fro", "random-forest"}


@every_method
def test_a_built_in_method_declares_its_revision_constraints_and_docs(name):
    cls = METHODS[name].estimator
    assert "revision" in vars(cls), f"Give {cls.__name__} its own line, revision = 1."
    assert registry.class_reference(cls) == METHODS[name].class_reference
    params, constraints = cls().get_params(deep=False), constraints_of(cls())
    assert params.keys() <= constraints.keys(), "Put each parameter in param_constraints."
    assert PAPER_GRIDS.get(name, {}).keys() <= params.keys()
    undocumented = [key for key in params if not re.search(rf"\b{key} : .*default=", cls.__doc__)]
    assert undocumented == [], "Give each a line in the docstring, as in `C : float, default=1.0`."
    page = (ROOT / "docs/methods.md").read_text(encoding="utf-8")
    assert f"| `{name}` |" in page, "Add a row to the first table of docs/methods.md."


def test_constraints_belong_to_their_own_class():
    class Network(Average):
        param_constraints: ClassVar = {"solver": Constraint.one_of("adam", "lbfgs")}

        def __init__(self, solver="adam", C=-1, alpha="auto"):
            self.solver, self.C, self.alpha = solver, C, alpha

    Network().check_params()
    with pytest.raises(InputError, match=r"Unknown solver 'adamw'\. Did you mean 'adam'"):
        Network("adamw").check_params()
    with pytest.raises(InputError, match="Unknown solver 'adam'"):
        library.LRML(solver="adam").check_params()


@given(st.one_of(st.floats(), st.integers(), st.booleans(), st.text(), st.none(), st.just(X)))
def test_a_constraint_judges_any_value(value):
    is_share = type(value) in (int, float) and 0 < value <= 1
    assert Constraint.number(above=0, at_most=1).accepts(value) == is_share
    assert Constraint.integer(2, 9).accepts(value) == (type(value) is int and 2 <= value <= 9)
    assert Constraint.one_of(True, None).accepts(value) == (value is True or value is None)


def test_a_subclass_needs_no_adapter_and_can_be_saved():
    class Mine(MLFro):
        pass

    assert type(adapted(Mine)) is Mine
    assert can_be_saved(adapted(Mine))
    assert not can_be_saved(adapted(Ridge))
    assert not can_be_saved(adapted(Average(linear=Ridge())))


def test_the_users_own_estimator_is_tuned_only_on_what_the_user_lists():
    """So it was in 0.1.0, whose scores for such a method must stay as they are."""

    class Plain(MLFro):
        pass

    class Borrowing(MLFro):
        search_space = MLFro.search_space

    class Widened(MLFro):
        def get_search_space(self):
            return {"ridge": [0, 1]}

    def with_space():
        return MLFro(C=0.5, kernel="rbf")

    with_space.search_space = {"C": [1, 2]}
    seeded = MLFro(kernel="rbf", random_state=np.random.RandomState(0))
    specs = specs_of([Plain, Plain(kernel="rbf"), Borrowing, Widened, with_space, seeded])
    tuned = [list(spec.search_space()) for spec in specs]
    assert tuned == [[], [], ["C"], ["ridge"], ["C"], ["gamma", "C"]]


def test_a_subclass_that_overrides_scikit_learns_methods_is_run_through_them():
    class Contrary(MLFro):
        def fit(self, X, y):
            X *= 2
            self.marker_ = 5
            return super().fit(X, 1 - y)

        def predict(self, X):
            return np.ones((len(X), 4))

    rows = library.TrainingRows(X.copy(), Y == 1)
    model = adapted(Contrary).fit_rows(rows)
    restored = restore_estimator(export_estimator(model), [Contrary])
    output = output_of(restored, X, rows.labels)
    np.testing.assert_allclose(output.scores, MLFro().fit(2 * X, 1 - Y).decision_function(X))
    assert output.native.all()
    assert restored.marker_ == 5
    assert (rows.X == X).all()


def test_an_adapter_of_a_local_class_survives_cloudpickle():
    class Local(Ridge):
        pass

    model = adapted(Local, alpha=np.float32(2)).fit(X, Y)
    copy = cloudpickle.loads(cloudpickle.dumps(model))
    assert isinstance(copy, Adapter)
    assert json.loads(json.dumps(plain_params(copy)))["alpha"] == 2
    np.testing.assert_array_equal(copy.decision_function(X), model.decision_function(X))


def test_a_state_that_cannot_be_saved_fails_only_its_own_run():
    class Wrapper(library.Prior):
        def train(self, rows, draft):
            super().train(rows, draft)
            self.inner_ = Ridge()

    results = library.run(
        [Wrapper, "prior"], ["digits-few"], out="runs", save_models=True, in_process=True
    )
    failed, finished = results.records
    assert (failed.status, finished.status) == ("failed", "ok")
    assert "Wrapper.inner_ cannot be saved" in failed.error


@pytest.mark.parametrize(("n_iter", "recorded"), [(np.int64(3), 3), (np.arange(2), None)])
def test_numpy_values_reach_a_record_as_json(n_iter, recorded):
    class Counting(library.Prior):
        def train(self, rows, draft):
            super().train(rows, draft)
            self.n_iter_, self.converged_ = n_iter, np.True_

    library.run([Counting], ["digits-few"], out="runs", in_process=True)
    (record,) = library.load_results("runs").records
    assert (record.iterations, record.converged) == (recorded, True)


def test_labels_stay_sparse_for_a_method_that_never_reads_the_dense_view():
    class Counting(MultiLabelClassifier):
        def train(self, rows, draft):
            (train, _), *_ = rows.split(2, seed=0)
            self.counts_ = rows.take(train).labels.present.getnnz(axis=0)

        def compute_scores(self, X):
            return np.tile(self.counts_, (X.shape[0], 1))

    # As a dense array, even of booleans, they would take 100 MB.
    labels = sparse.eye(1000, 100_000, format="csr")
    tracemalloc.start()
    try:
        model = Counting().fit(np.ones((1000, 1)), labels)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert model.counts_.sum() == 500
    assert peak < 30e6


def test_a_method_that_writes_to_its_labels_spoils_no_other_run():
    class Erasing(library.Prior):
        def train(self, rows, draft):
            super().train(rows, draft)
            rows.Y[:] = False

    data = library.Dataset.from_arrays(X[:40], Y[:40], X[40:], Y[40:])
    (alone,) = library.run("ml-fro", data, in_process=True).records
    library.run(Erasing, data, in_process=True)
    (afterwards,) = library.run("ml-fro", data, in_process=True).records
    assert afterwards.metrics == alone.metrics
