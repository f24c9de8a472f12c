"""Work that fits share never changes what a fit gives."""

import json
from functools import partial

import numpy as np
import pytest
from scipy import sparse

from mlbench import InputError, MLFro, TrainingRows
from mlbench.estimator.constraints import constraints_of
from mlbench.methods import problems
from mlbench.methods.baselines import bases
from mlbench.methods.registry import METHODS
from mlbench.methods.spec import parse_methods
from tests.helpers import MATRIX_METHODS, random_problem

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

X, Y = random_problem(40, 6, 4, density=0.6)
NEW = random_problem(15, 6, 4, seed=1)[0]
# Each parameter takes the first two of these that it allows, unless it has a few named choices.
VALUES = (0.6, 0.003, 1, 8, True, False, 2, "ml-fro:C=1", "prior+ml-fro:C=0.01")


def settings_of(estimator):
    """The stack's `fine_tune` needs an encoder, so test_fine_tune.py has its effects."""
    return [name for name in estimator.get_params() if name != "fine_tune"]


def values_of(estimator, name):
    constraint = constraints_of(estimator)[name]
    values = constraint.choices or [value for value in VALUES if constraint.accepts(value)][:2]
    # Eight labels in a set would be all of them.
    values = (3, 2) if name == "subset_size" else values
    assert len(values) > 1, f"Add two values that {name} allows to VALUES."
    return values


def is_valid(method, settings):
    try:
        method.build(settings).check_params()
    except InputError:
        return False
    return True


def contexts(method):
    """Yield settings under which the others matter: one for each named choice, such as a kernel."""
    default = method.build({})
    constraints = constraints_of(default)
    named = [name for name in settings_of(default) if constraints[name].choices]
    choices = [
        {name: value}
        for name in named
        for value in constraints[name].choices
        if value != getattr(default, name)
    ]
    for settings in [{}, *choices]:
        for name in settings_of(default):
            changed = settings | {name: values_of(default, name)[1]}
            if name not in named and is_valid(method, changed):
                settings = changed
        if is_valid(method, settings):
            yield settings


def scores(method, settings, rows, draft):
    return method.build(settings).fit_rows(rows, draft).decision_function(NEW)


@pytest.mark.slow
@pytest.mark.parametrize("name", MATRIX_METHODS)
def test_for_every_setting_a_fit_after_shared_work_equals_a_fresh_one(name, monkeypatch):
    method, new_rows = METHODS[name], partial(TrainingRows, X, Y == 1)
    default, mattered = method.build({}), set()
    monkeypatch.setitem(bases._TREE_SETTINGS, "forest", {"n_estimators": 2})
    # A draft may start from the fit before. Without that, it too must equal a fresh one.
    warm_start = TrainingRows.get_warm_start
    situations = [(context, True) for context in contexts(method)]
    # Past this size, the squared loss has other solvers.
    situations += [(situations[0][0], False)] if hasattr(default, "loss") else []
    for context, gram_fits in situations:
        monkeypatch.setattr(problems, "gram_fits", lambda _, fits=gram_fits: fits)
        for setting in settings_of(default):
            for value in values_of(default, setting):
                changed = context | {setting: value}
                if changed == context or not is_valid(method, changed):
                    continue
                for draft in (True, False):
                    start = (lambda *_: None) if draft else warm_start
                    monkeypatch.setattr(TrainingRows, "get_warm_start", start)
                    rows = new_rows()
                    before = scores(method, context, rows, draft)
                    after = scores(method, changed, rows, draft)
                    fresh = scores(method, changed, new_rows(), draft)
                    np.testing.assert_array_equal(after, fresh, f"{setting}, after {context}")
                    if (after != before).any():
                        mattered.add(setting)
    assert mattered == set(settings_of(default)), (
        "A setting never changed the scores, so this test says nothing of it. Extend VALUES or "
        "contexts() in this file with a case where it does."
    )


@pytest.mark.parametrize(
    ("text", "setting", "first", "second"),
    [
        ("ml-fro:kernel=rbf,gamma=0.5,C=0.01", "landmarks", 2, 80),
        ("max-margin:regression_ridge=0.01,logistic_ridge=0.01,balance=1", "max_rows", 5, 80),
    ],
)
def test_a_run_fits_the_candidate_that_it_records(mlbench, text, setting, first, second):
    def run(values):
        method = f"{text},{setting}={values}"
        printed = mlbench("run", "-m", method, "-d", "digits-few", "--in-process", "--format=json")
        return json.loads(printed.stdout)[0]

    searched = run(f"{first}|{second}")
    alone = {value: run(value) for value in (first, second)}
    best = max(alone.values(), key=lambda record: record["search"]["score"])
    assert alone[first]["search"]["score"] != alone[second]["search"]["score"]
    assert searched["parameters"] == best["parameters"]
    assert searched["metrics"] == best["metrics"]


def test_the_candidates_of_a_search_share_one_decomposition(monkeypatch):
    calls, decompose = [], problems.decompose
    monkeypatch.setattr(problems, "decompose", lambda *data: calls.append(1) or decompose(*data))
    trainer = parse_methods(["lrml:kernel=rbf"])[0].trainer(TrainingRows(sparse.csr_matrix(X), Y))
    for C in (1, 0.1, 0.01):
        trainer.fit_candidate({"C": C})
    trainer.fit({"C": 0.1})
    assert len(calls) == 1


def echo(rows, value):
    return [value]


def test_the_cache_tells_a_count_from_a_share_and_keeps_only_the_last():
    rows = TrainingRows(X, Y == 1)
    first = rows.cached(echo, 1)
    assert rows.cached(echo, 1) is first
    assert isinstance(rows.cached(echo, 1.0)[0], float)
    assert rows.cached(echo, 1) is not first


def test_the_cache_refuses_whatever_could_hide_a_setting():
    rows, model = TrainingRows(X, Y == 1), MLFro()

    def closure(rows):
        return model.C

    for function in (closure, model.check_size, lambda rows: 1, partial(echo, value=1)):
        with pytest.raises(TypeError, match="top level of a module"):
            rows.cached(function)
    for argument in (model, X, [1], (1, {})):
        with pytest.raises(TypeError, match="could change unseen"):
            rows.cached(echo, argument)
