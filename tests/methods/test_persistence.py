"""Estimators as trees of plain values."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn.linear_model import Ridge

from mlbench import InputError, MLFro, Prior
from mlbench._utils.wording import speaking
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.methods.spec import parse_methods
from tests.helpers import MATRIX_METHODS, quicker, random_problem

X, Y = random_problem(40, 5, 3, density=0.4)


class Holder(Prior):
    def __init__(self, held=None):
        self.held = held


def round_trip(estimator, trusted=()):
    """Pass the tree through strict JSON, with its arrays set aside as a model file has them."""
    arrays = []

    def set_aside(array):
        assert type(array) in (np.ndarray, sparse.csr_matrix)
        assert array.dtype.kind in "biuf"
        arrays.append(array.copy(order="K") if isinstance(array, np.ndarray) else array.copy())
        return {"@": len(arrays) - 1}

    text = json.dumps(export_estimator(estimator), default=set_aside, allow_nan=False)
    tree = json.loads(text, object_hook=lambda node: arrays[node["@"]] if "@" in node else node)
    return restore_estimator(tree, trusted)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize("labels", [1, 3])
@pytest.mark.parametrize(
    "spec",
    [
        *map(quicker, MATRIX_METHODS),
        *parse_methods(
            ["ml-max:kernel=rbf", "lrml:solver=sgd,max_iter=9", "stack:second_model=trees"]
        ),
        *parse_methods(["ecc,label-powerset,rakel"], ["base=tree"]),
        *parse_methods(["label-powerset:base=linear-svm"]),
    ],
    ids=lambda spec: spec.name,
)
def test_every_method_comes_back_the_same(spec, labels, storage):
    model = spec.method.build(spec.fixed).fit(storage(X), Y[:, :labels])
    restored = round_trip(model)
    assert restored.get_params() == model.get_params()
    np.testing.assert_array_equal(restored.decision_function(X), model.decision_function(X))
    np.testing.assert_array_equal(restored.predict(X), model.predict(X), strict=True)


def test_the_names_of_classes_and_columns_come_back():
    frame, classes = pd.DataFrame(X, columns=list("abcde")), np.array(["no", "yes"])[Y[:, 0]]
    model = MLFro().fit(frame, classes)
    assert round_trip(model).predict(frame).tolist() == model.predict(frame).tolist()
    with pytest.raises(ValueError, match="same order"):
        round_trip(model).predict(frame.iloc[:, ::-1])


KEYS = st.integers() | st.sampled_from(["type", "value", "@"])
SCALARS = st.one_of(st.none(), st.booleans(), st.floats(), KEYS)
VALUES = st.recursive(
    SCALARS | st.sampled_from([np.float32(0.1), np.int8(3), np.True_, MLFro(2), np.eye(2)]),
    lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
    max_leaves=8,
)


@given(VALUES)
def test_nested_values_keep_their_types(value):
    restored = round_trip(Holder(value), [Holder]).held
    assert repr(restored) == repr(value)


@pytest.mark.parametrize("layout", [sparse.csc_array, sparse.coo_matrix, sparse.csr_array])
def test_a_sparse_matrix_keeps_its_layout(layout):
    restored = round_trip(Holder(layout(X)), Holder).held
    assert type(restored) is layout
    assert (restored.toarray() == X).all()


@pytest.mark.parametrize("value", [Ridge(), print, {1}, np.array([None]), [np.array([1j])]])
def test_what_only_pickle_could_hold_is_refused(value):
    with pytest.raises(InputError, match=r"Holder\.held cannot be saved"):
        export_estimator(Holder(value))


@pytest.fixture
def plugin(monkeypatch):
    monkeypatch.syspath_prepend(Path.cwd())
    Path("plugin.py").write_text("import mlbench\nclass Mine(mlbench.Prior): pass\nother = dict")
    yield export_estimator(Prior().fit(X, Y)) | {"kind": "plugin:Mine"}
    sys.modules.pop("plugin", None)


def test_only_a_trusted_class_is_imported_even_as_a_member(plugin):
    outer = export_estimator(Holder())
    outer["parameters"]["held"] = [{"type": "estimator", "value": plugin}]
    with pytest.raises(InputError, match='add trusted="plugin:Mine"'):
        restore_estimator(outer, [Holder, "plugin:Other"])
    with speaking("flags"), pytest.raises(InputError, match="add --trust plugin:Mine"):
        restore_estimator(plugin)
    assert "plugin" not in sys.modules
    (member,) = restore_estimator(outer, [Holder, "plugin:Mine"]).held
    assert type(member).__name__ == "Mine"


def test_a_registered_method_needs_no_trust(plugin):
    Path("plugin-1.0.dist-info").mkdir()
    Path("plugin-1.0.dist-info/METADATA").write_text("Name: plugin\nVersion: 1.0\n")
    Path("plugin-1.0.dist-info/entry_points.txt").write_text("[mlbench.methods]\nme = plugin:Mine")
    model = restore_estimator(plugin | {"kind": "me"})
    assert type(model).__name__ == "Mine"
    assert export_estimator(model)["kind"] == "me"


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("plugin:other", "not a subclass"),
        ("plugin:Gone", "cannot be imported"),
        ("novel", "'novel', which is not installed"),
    ],
)
def test_a_class_that_cannot_be_used_is_explained(plugin, kind, message):
    with pytest.raises(InputError, match=message):
        restore_estimator(plugin | {"kind": kind}, [kind])


@pytest.mark.parametrize("name", ["predict", "__class__", "C"])
def test_a_state_cannot_replace_a_method_or_a_parameter(name):
    tree = export_estimator(MLFro().fit(X, Y))
    tree["state"][name] = 1
    with pytest.raises(ValueError, match="not a fitted attribute"):
        restore_estimator(tree)
