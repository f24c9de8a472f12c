import re
import sys
from importlib.metadata import EntryPoint
from pathlib import Path

import pytest

from mlbench import MLP, InputError, Stack, TrainingRows
from mlbench.methods import registry
from mlbench.methods.objects import specs_of
from mlbench.methods.spec import parse_methods
from mlbench.training.tuning import search_space
from tests.helpers import random_problem


def test_settings_continue_after_a_comma_and_are_sorted():
    specs = parse_methods(["lrml:theta=2,C=1e-2,ml-fro,cplst:C=1, name=mine", "ml-fro"])
    assert [(spec.name, spec.fixed) for spec in specs] == [
        ("lrml:C=1e-2,theta=2", {"C": 0.01, "theta": 2}),
        ("ml-fro", {}),
        ("mine", {"C": 1}),
    ]


def test_suites_expand_and_tune_fixes_nothing():
    assert [spec.name for spec in parse_methods(["norms"])] == [
        "lrml",
        "ml-trace",
        "ml-fro",
        "ml-max",
        "ml-none",
    ]
    assert parse_methods(["lrml:C=tune"])[0].fixed == {}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lrlm", "Did you mean 'lrml'"),
        ("ML_Fro", "Did you mean 'ml-fro'"),
        ("lrml:thetta=1", "Did you mean 'theta'"),
        ("lrml:c=1", "Did you mean 'C'"),
        ("lrml:C", "one value"),
        ("lrml:C=1,C=2", "one value"),
        ("lrml:C=abc", "C must be a number"),
        ("lrml:C=nan", "C must be a number"),
        ("lrml:tol=tune", "no search space"),
        ("lrml:loss=logistc", "Did you mean 'logistic'"),
        ("ml-fr:C=1", "Did you mean 'ml-fro'"),
        ("ml-fro:gamma=1", "Add kernel=rbf"),
        ("lrml:restarts=2", "Add solver=sgd"),
        ("lrml:solver=sgd,loss=logistic,variance_control=true", "Only the squared loss"),
        ("cplst:loss=logistic", "Unknown cplst setting 'loss'"),
        ("adml:C=0", "above 0"),
        ("C=1", "follows no method"),
        ("lrml:name=x,cplst:name=x", "Two methods are named 'x'"),
        (",", "empty"),
    ],
)
def test_a_mistake_is_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_methods([text])


def test_tuned_grids_follow_the_scale_of_the_data_and_the_papers_do_not():
    X, Y = random_problem(50, 12, 10)

    def axes(method, features, protocol):
        (spec,) = parse_methods([method])
        trainer = spec.trainer(TrainingRows(features, Y))
        return {axis.name: axis.values for axis in trainer.axes(search_space(spec, protocol))}

    assert axes("lrml", X, "tuned")["theta"] == (1, 2, 4, 7, 8, 9)
    for method, factor in (("lrml", 10), ("ml-trace", 10), ("ml-fro", 100), ("cplst", 100)):
        expected = [factor * C for C in axes(method, X, "tuned")["C"]]
        assert axes(method, 10 * X, "tuned")["C"] == pytest.approx(expected)
    assert axes("lrml", 10 * X, "paper") == {
        "theta": (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9),
        "C": (1000, 100, 10, 1, 0.1, 0.01, 0.001),
    }


def test_a_count_may_be_written_with_an_exponent():
    (spec,) = parse_methods(["lrml:max_iter=1e4,C=1e2"])
    assert repr(spec.fixed) == "{'C': 100.0, 'max_iter': 10000}"
    with pytest.raises(InputError, match="theta must be"):
        parse_methods(["lrml:theta=1.0"])


def test_the_paper_leaves_max_margins_balance_alone_unless_it_is_asked_for():
    plain, asked = parse_methods(["max-margin", "max-margin:balance=tune"])
    assert list(search_space(plain, "paper")) == ["regression_ridge", "logistic_ridge"]
    assert list(search_space(asked, "paper")) == ["balance", "regression_ridge", "logistic_ridge"]


@pytest.mark.parametrize(
    ("typed", "suggested"),
    [
        ("lmrl", "lrml"),
        ("rakle", "rakel"),
        ("extratrees", "extra-trees"),
        ("adaboost", "adaboost-mh"),
        ("forest", "random-forest"),
        ("knn", "ml-knn"),
        ("mpl", "mlp"),
        ("svm", None),
        ("cnn", None),
        ("xgboost", None),
        ("homer", None),
        ("bert", None),
    ],
)
def test_a_name_is_suggested_only_if_it_is_near(typed, suggested):
    with pytest.raises(InputError) as caught:
        parse_methods([typed])
    assert re.findall(r"Did you mean '(.*?)'", str(caught.value)) == [*filter(None, [suggested])]


def test_the_suites_and_families_name_methods_that_exist():
    every = [spec.name for spec in parse_methods(["all"])]
    in_families = [name for names, _ in registry.FAMILIES.values() for name in names]
    assert sorted(in_families) == sorted([*every, "fine-tune"])
    for suite, names in registry.SUITES.items():
        assert [spec.name for spec in parse_methods([suite])] == names


@pytest.mark.parametrize("module", ["mlp", "trees"])
def test_a_users_module_may_have_one_of_our_names(module):
    Path(f"{module}.py").write_text("from sklearn.linear_model import Ridge as Net")
    theirs, ours = parse_methods([f"{module}:Net:alpha=2", "mlp:epochs=2"])
    assert (theirs.built_in_name, theirs.fixed, ours.built_in_name) == (None, {"alpha": 2}, "mlp")
    sys.modules.pop(module, None)


@pytest.mark.parametrize("name", ["mlp", "prior", "kernel-ridge", "quick"])
def test_a_name_that_a_package_shares_with_us_is_refused(monkeypatch, name):
    entries = [EntryPoint(name, "sklearn.linear_model:Ridge", "")]
    monkeypatch.setattr(registry, "entry_points", lambda group: entries)
    with pytest.raises(InputError, match=r"write sklearn\.linear_model:Ridge\."):
        parse_methods([name])
    (theirs,) = parse_methods(["sklearn.linear_model:Ridge:alpha=2"])
    assert (theirs.built_in_name, theirs.fixed) == (None, {"alpha": 2})
    # These can mean only our methods.
    ours = [*parse_methods(["strong"]), *Stack().named_members(), *specs_of(MLP(epochs=2))]
    assert all(spec.built_in_name for spec in ours)
