"""BOOMER and XGBoost themselves, as methods. The extra `peers` installs them."""

import json
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import mlbench as package
from tests.helpers import random_problem, write_problem

pytestmark = [pytest.mark.slow, pytest.mark.boosting_peers]

# Each one's class, with settings that make it quick and random, and a setting to search.
BOOMER = "mlrl.boosting:BoomerClassifier:max_rules=30", "shrinkage"
XGBOOST = "xgboost:XGBClassifier:n_estimators=10,subsample=0.8", "learning_rate"
SPARSE_BOOMER = """
from mlrl.boosting import BoomerClassifier


class Boomer(BoomerClassifier):
    predict_proba = None

    def decision_function(self, X):
        return self.predict(X, predict_scores=True)

    def __sklearn_tags__(self):
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
"""
SAVED_XGBOOST = """
import numpy as np
import xgboost

import mlbench


class Boosted(mlbench.ProbabilityClassifier):
    def train(self, rows, draft):
        fitted = xgboost.XGBClassifier(n_estimators=20, missing=0).fit(rows.X, rows.Y)
        self.trees_ = np.array(fitted.get_booster().save_raw())

    def compute_scores(self, X):
        booster = xgboost.Booster(model_file=bytearray(self.trees_))
        return booster.inplace_predict(X, missing=0)
"""


def require(module):
    return pytest.importorskip(module, reason=f"needs {module}: install the extra `peers`")


@pytest.fixture(autouse=True)
def toy():
    write_problem(Path("toy"), *random_problem(150, 5, 3))
    yield
    sys.modules.pop("mine", None)


@pytest.fixture(params=[BOOMER, XGBOOST], ids=["boomer", "xgboost"])
def peer(request):
    require(request.param[0].partition(":")[0])
    return request.param


@pytest.fixture
def run(mlbench):
    def first_record(method, status=0):
        flags = "-d", "toy", "--folds=2", "--format=json"
        return json.loads(mlbench("run", "-m", method, *flags, status=status).stdout)[0]

    return first_record


@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("n_labels", [1, 2, 3])
def test_a_run_has_the_scores_of_the_librarys_own_probabilities(peer, storage, n_labels):
    X, Y = random_problem(300, 10, n_labels, density=1 if storage is np.asarray else 0.2)
    X, Y = X[X.any(axis=1)], Y[X.any(axis=1)]
    data = package.Dataset.from_arrays(storage(X[:200]), Y[:200], storage(X[200:]), Y[200:])
    (record,) = package.run(peer[0], data, scale="none", in_process=True).records

    module, name, _ = peer[0].split(":")
    direct = getattr(sys.modules[module], name)(**record.parameters)
    given = storage if direct.__sklearn_tags__().input_tags.sparse else np.asarray
    scores = direct.fit(given(X[:200]), Y[:200]).predict_proba(given(X[200:]))[:, -n_labels:]
    assert record.metrics["macro-auc"] == pytest.approx(roc_auc_score(Y[200:], scores))
    assert record.metrics["macro-auc"] > 0.6


def test_each_seed_repeats_and_differs_from_another(peer):
    # Later releases of BOOMER take a seed of 0, and themselves turn it into 1.
    X, Y = random_problem(200, 5, 3)
    data = package.Dataset.from_arrays(X[:100], Y[:100], X[100:], Y[100:])

    def scores():
        return [
            run.metrics["macro-auc"] for run in package.run(peer[0], data, seeds=[0, 2]).records
        ]

    first = scores()
    assert first == scores()
    assert first[0] != first[1]


def test_a_setting_is_searched(peer, run):
    method, setting = peer
    record = run(f"{method},{setting}=0.1|0.3")
    assert record["search"]["candidates"] == 2
    assert record["parameters"][setting] in (0.1, 0.3)


def test_it_can_be_a_base_learner(peer, run):
    reference, _, settings = peer[0].rpartition(":")
    method = f"classifier-chain:base={reference},base__{settings.replace(',', ',base__')}"
    assert run(method)["metrics"]["macro-auc"] > 0.7


def test_its_model_predicts_in_memory_but_has_no_file(peer, mlbench):
    X, Y = random_problem(400, 30, 3, density=0.08)
    data = package.Dataset.from_arrays(X[:300], Y[:300])
    model = package.train(peer[0], data, folds=2, progress=False)
    X = X[300:]
    # XGBoost takes an absent entry as missing, and a stored zero as a value.
    stored_zeros = sparse.csr_matrix(np.ones(X.shape))
    stored_zeros.data[:] = X.ravel()
    for rows in sparse.csr_matrix(X), stored_zeros:
        assert np.array_equal(model.predict_proba(rows), model.predict_proba(X))
    with pytest.raises(package.InputError, match="pickle"):
        model.save("m.model")
    refused = mlbench("train", "-m", peer[0], "-d", "toy", "--out=m.model", status=2)
    assert "Tuning" not in refused.stderr


def test_boomer_has_scores_with_a_loss_that_gives_no_probabilities(run):
    write_problem(Path("toy"), *random_problem(300, 10, 3, density=0.2))
    method = "mlrl.boosting:BoomerClassifier"
    settings = "max_rules=30,loss=squared-hinge-decomposable,feature_sampling='none'"
    # The last release for Python 3.11 has no decision_function of its own.
    if not hasattr(require("mlrl.boosting").BoomerClassifier, "decision_function"):
        assert "decision_function" in run(f"{method}:{settings}", status=1)["error"]
        Path("mine.py").write_text(SPARSE_BOOMER)
        method = "mine:Boomer"
    assert run(f"{method}:{settings}")["metrics"]["macro-auc"] > 0.7


def test_a_subclass_of_the_contract_saves_xgboosts_trees(mlbench):
    require("xgboost")
    Path("mine.py").write_text(SAVED_XGBOOST)
    X, Y = random_problem(300, 5, 3)
    write_problem(Path("toy"), X[:200], Y[:200])
    mlbench("train", "-m", "mine:Boosted", "-d", "toy", "--folds=2", "--out=m.model")
    model = package.load_model("m.model", trusted=["mine:Boosted"])
    assert roc_auc_score(Y[200:], model.predict_proba(X[200:])) > 0.8
