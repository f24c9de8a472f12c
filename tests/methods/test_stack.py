import json
import sys
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.linear_model import Ridge
from sklearn.metrics import average_precision_score, roc_auc_score

import mlbench as library
from mlbench import InputError, MLFro, Prior, Stack, TrainingRows
from mlbench.methods.objects import specs_of
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.methods.spec import parse_methods
from mlbench.notes.catching import catching_notes
from mlbench.solvers.calibration import apply_curve, fit_curve
from mlbench.solvers.stacking import Blend, cross_fit, fit_combiners, pooled_precision
from tests.helpers import random_problem

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:mlbench.training.tuning")

ALL_X, ALL_Y = random_problem(400, 6, 5)
X, Y, NEW = ALL_X[:200], ALL_Y[:200] == 1, ALL_X[200:]
MINE = """
import mlbench

class Mine(mlbench.MLFro):
    search_space = {"C": [1e6, 0.01]}
"""


def noisy_log_odds(n, L, seed=0):
    random = np.random.default_rng(seed)
    odds = 2 * random.normal(size=(n, L)) - 2
    return odds, random.uniform(size=(n, L)) < expit(odds), random


class Memoriser(Prior):
    """It knows the labels of the rows that share its training rows' first feature, and no more."""

    def train(self, rows, draft):
        self.known_ = dict(zip(rows.X[:, 0].tolist(), rows.Y.tolist(), strict=True))

    def compute_scores(self, X):
        return np.array([self.known_.get(key, [0.5] * self.n_labels_) for key in X[:, 0]], float)


@given(st.integers(0, 999), st.integers(0, 3))
def test_the_pooled_precision_is_scikit_learns(seed, digits):
    odds, truth, _ = noisy_log_odds(20, 4, seed)
    expected = average_precision_score(truth, odds.round(digits), average="micro")
    assert pooled_precision(truth, odds.round(digits)) == pytest.approx(expected)


@pytest.mark.parametrize("distort", [expit, np.arcsinh, lambda odds: 1e6 + odds / 1000])
def test_a_curve_recovers_the_probabilities_and_keeps_the_order(distort):
    odds, truth, _ = noisy_log_odds(4000, 10)
    found = apply_curve(fit_curve(truth, distort(odds)), distort(odds))
    assert abs(expit(found) - expit(odds)).mean() < 0.01
    assert (np.diff(found.ravel()[odds.argsort(axis=None)][::7]) > 0).all()


def test_the_weights_are_the_best_on_the_simplex():
    odds, truth, random = noisy_log_odds(300, 5)
    scores = [odds + noise * random.normal(size=odds.shape) for noise in (1, 1.5, 30)]
    blend, w = Blend.fit(truth, scores), cp.Variable(3, nonneg=True)
    P = np.column_stack([expit(each).ravel() for each in blend.log_odds(scores)])
    cp.Problem(cp.Minimize(cp.sum_squares(P @ w - truth.ravel())), [cp.sum(w) == 1]).solve()
    np.testing.assert_allclose(blend.weights, w.value, atol=1e-3)


@pytest.mark.parametrize(
    ("n", "bias", "has_trees"), [(2000, 2, True), (2000, 0, False), (12, 0.5, False)]
)
def test_the_trees_are_kept_only_where_there_is_something_to_learn(n, bias, has_trees):
    odds, truth, _ = noisy_log_odds(n, 8)
    scores = [odds + bias * (np.arange(8) % 2)]
    count, *_ = cross_fit(truth, scores, TrainingRows(odds, truth).split(3, 0), (0, 25, 50))
    assert (count > 0) == has_trees


def test_trees_that_are_grown_in_stages_are_those_grown_at_once():
    odds, truth, _ = noisy_log_odds(300, 8)
    *_, in_stages = fit_combiners(truth, [odds], (0, 2, 7))
    (at_once,) = fit_combiners(truth, [odds], [7])
    assert (in_stages.probabilities([odds]) == at_once.probabilities([odds])).all()


def test_no_more_trees_are_grown_once_they_do_worse():
    odds, truth, _ = noisy_log_odds(600, 8)
    splits = TrainingRows(odds, truth).split(3, 0)
    # So many trees would never be finished.
    assert cross_fit(truth, [odds], splits, (0, 1, 50, 10**9))[0] == 0


def test_labels_below_the_cut_keep_their_order():
    odds, truth, _ = noisy_log_odds(300, 80)
    truth &= odds > 1
    plain, corrected = (each.probabilities([odds]) for each in fit_combiners(truth, [odds], (0, 9)))
    below = (-odds).argsort(axis=1).argsort(axis=1) >= 20
    assert (plain[below] == corrected[below]).all()
    assert (plain[~below] != corrected[~below]).all()
    assert len(np.unique(corrected[below])) == below.sum()


@pytest.mark.parametrize("count", [0, 25])
def test_the_scores_for_thresholds_owe_nothing_to_their_own_rows_labels(count):
    odds, truth, _ = noisy_log_odds(600, 5)
    splits, flipped = TrainingRows(odds, truth).split(3, 0), truth.copy()
    flipped[splits[0][1]] ^= True
    (*_, first), (*_, second) = (
        cross_fit(each, [odds], splits, [count]) for each in (truth, flipped)
    )
    assert (first[:200] == second[:200]).all()
    assert (first[200:] != second[200:]).all()


@pytest.mark.slow
@pytest.mark.parametrize("beside", [None, "groups", "times"])
def test_a_member_that_only_remembers_gets_little_weight(beside):
    copies = np.arange(200).repeat(3 if beside else 1)
    rows = TrainingRows(X[copies], Y[copies], **({beside: copies} if beside else {}))
    model = Stack([Memoriser, "kernel-ridge"]).fit_rows(rows)
    assert model.weights_[0] < 0.15
    assert roc_auc_score(ALL_Y[200:], model.predict_proba(NEW)) > 0.85


@pytest.mark.slow
def test_without_its_groups_the_same_member_would_be_believed():
    copies = np.arange(200).repeat(3)
    assert Stack([Memoriser, "ml-fro"]).fit(X[copies], Y[copies]).weights_[0] > 0.5


def test_members_are_tuned_unless_their_settings_are_given():
    model = Stack("ml-fro:C=1e+3;ridge=2+ml-fro:C=1e6|0.01+sklearn.linear_model:Ridge").fit(X, Y)
    fixed, tuned, _ = model.members_.values()
    assert (fixed.C, fixed.ridge, tuned.C) == (1000, 2, 0.01)
    objects = Stack({"ours": MLFro(ridge=2), "theirs": Ridge()}).fit(X, Y).members_
    assert list(objects) == ["ours", "theirs"]
    assert objects["ours"].C != MLFro().C


def test_a_member_past_its_limit_is_left_out_and_the_record_says_so(monkeypatch):
    monkeypatch.setattr("mlbench.methods.mlp.MAX_NETWORK_WEIGHTS", 1)
    methods = ["stack:members=mlp+ml-fro", "stack:members=mlp"]
    kept, skipped = library.run(methods, "digits-few", in_process=True).records
    assert (kept.status, kept.search["validation"]) == ("ok", "cross-fitted")
    note = kept.warnings[0]
    assert (note.code, note.fields["member"]) == ("member-left-out", "mlp")
    assert "past MLP's limit" in note.fields["reason"]
    assert skipped.status == "skipped"
    assert "past MLP's limit" in skipped.error


def test_a_run_fits_each_member_to_all_the_rows_once(monkeypatch):
    sizes, train = [], Prior.train
    monkeypatch.setattr(Prior, "train", lambda s, r, d: sizes.append(len(r.Y)) or train(s, r, d))
    library.run("stack:members=prior", "digits-few", in_process=True)
    assert len(sizes) == 4
    assert sum(sizes) == 3 * max(sizes)


def test_its_identity_covers_its_members_and_lightgbm(monkeypatch):
    (spec,) = parse_methods(["stack"])
    assert spec.revisions().keys() == {
        "stack",
        "ml-fro",
        "random-forest",
        "binary-relevance",
        "mlp",
    }

    def run():
        return library.run(["stack:members=prior", "prior"], "digits-few", in_process=True).records

    before = run()
    monkeypatch.setattr("mlbench.runs.records.identity.installed_version", lambda _: "0")
    assert [old.id == new.id for old, new in zip(before, run(), strict=True)] == [False, True]
    assert ["lightgbm" in record.versions for record in before] == [True, False]


@pytest.mark.slow
def test_the_users_member_is_hashed_saved_and_loaded_only_if_trusted(mlbench):
    Path("my_member.py").write_text(MINE)
    method = "stack:members=my_member:Mine+ml-knn,second_model=trees"
    printed = mlbench("run", "-m", method, "-d", "digits-few", "--save-models", "--format=json")
    (record,), path = json.loads(printed.stdout), next(Path().rglob("*.model"))
    assert "my_member" in record["code"]
    assert record["iterations"] > 0
    sys.modules.pop("my_member", None)
    with pytest.raises(InputError, match="needs the class my_member:Mine"):
        library.load_model(path)
    assert "my_member" not in sys.modules
    model = library.load_model(path, trusted=["my_member:Mine"])
    data = library.load_dataset("digits-few")
    found = library.evaluate(data.Y_test, model.decision_function(data.X_test))
    assert found["auc"] == record["metrics"]["auc"]
    sys.modules.pop("my_member", None)


def test_a_model_files_text_imports_nothing():
    Path("planted.py").write_text("open('imported', 'w')")
    stack = export_estimator(Stack("prior").fit(X, Y))
    stack["parameters"]["members"] = "planted:Class+ecc:base=planted:Class"
    restore_estimator(stack).predict(X)
    chain = export_estimator(library.ClassifierChain().fit(X, Y))
    chain["parameters"]["base"] = "planted:Class"
    with pytest.raises(InputError, match="Unknown base"):
        restore_estimator(chain)
    assert not Path("imported").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("stack:members=mlp+random-forrest", "Did you mean 'random-forest'"),
        ("stack:members=mlp:dropout=2", "mlp: dropout must be"),
        ("stack:members=mlp+", "name is empty"),
        ("stack:members=3", "members must be some methods"),
    ],
)
def test_a_mistaken_member_is_refused_before_any_run(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_methods([text])


def test_a_members_candidates_can_be_given_in_text_or_on_its_instance():
    (spec,) = parse_methods(["stack:members=ml-fro:C=1e6|0.01+prior"])
    assert next(iter(spec.method.build(spec.fixed).fit(X, Y).members_.values())).C == 0.01
    ridge = Ridge()
    ridge.search_space = {"alpha": [1e9, 7]}
    (spec,) = specs_of(Stack({"ridge": ridge}))
    assert spec.trainer(TrainingRows(X, Y)).fit({}).members_["ridge"].get_params()["alpha"] == 7


def test_a_member_is_left_out_too_if_only_a_candidate_is_past_its_limit(monkeypatch):
    monkeypatch.setattr("mlbench.methods.mlp.MAX_NETWORK_WEIGHTS", 11 * 512)
    with catching_notes() as notes:
        model = Stack("prior+mlp:n_hidden=tune;epochs=1;dropout=0").fit(X, Y)
    (left_out,) = (note for note in notes if note.code == "member-left-out")
    assert left_out.fields["member"].startswith("mlp:")
    assert list(model.members_) == ["prior"]
