"""Base learners, ECC and RAkEL, against scikit-learn and scikit-multilearn."""

import json
import sys
from math import comb
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from sklearn import multioutput
from sklearn.linear_model import LogisticRegression, RidgeClassifier, SGDClassifier
from sklearn.multiclass import OneVsRestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import LinearSVC
from sklearn.tree import DecisionTreeClassifier
from skmultilearn import problem_transform

import mlbench as library
from mlbench import ECC, BinaryRelevance, ClassifierChain, InputError, LabelPowerset, RAkEL
from mlbench.methods.baselines import liblinear
from mlbench.methods.baselines.ecc import _bags
from mlbench.methods.baselines.rakel import random_subsets
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.methods.spec import parse_methods
from mlbench.notes.runs import models_not_saved
from mlbench.runs.options.experiment import read_parts
from tests.helpers import random_problem

ALL_X, ALL_Y = random_problem(200, 6, 5, density=0.7)
X, Y, NEW = ALL_X[:150], ALL_Y[:150], ALL_X[150:]
every_storage = pytest.mark.parametrize("storage", [np.asarray, sparse.csr_matrix])
EXACT = LogisticRegression(C=0.2, tol=1e-9, solver="newton-cg")
# Smaller leaves would meet splits that tie.
TREE = DecisionTreeClassifier(min_samples_leaf=55, random_state=0)
KINDS = ("binary-relevance", "classifier-chain", "label-powerset", "ecc", "rakel")
MINE = """
from sklearn.linear_model import LogisticRegression

def logistic():
    return LogisticRegression()

logistic.search_space = {"C": [1e-6, 10]}
"""


@every_storage
@pytest.mark.parametrize("batch_weights", [0, 10_000])
def test_the_svm_is_liblinears(storage, batch_weights, monkeypatch):
    monkeypatch.setattr(liblinear, "_BATCH_WEIGHTS", batch_weights)
    peer = LinearSVC(C=0.3, tol=1e-10)
    ours = BinaryRelevance(0.3, base="linear-svm").fit(storage(X), Y)
    expected = OneVsRestClassifier(peer).fit(X, Y).decision_function(NEW)
    np.testing.assert_allclose(ours.decision_function(NEW), expected, atol=2e-3)
    assert not hasattr(ours, "predict_proba")
    chain = ClassifierChain(0.3, base="linear-svm").fit(storage(X), Y)
    expected = multioutput.ClassifierChain(peer, order=chain.order_).fit(X, Y)
    np.testing.assert_allclose(
        chain.decision_function(NEW), expected.decision_function(NEW), atol=5e-3
    )
    powerset = problem_transform.LabelPowerset(peer).fit(X, Y)
    ours = LabelPowerset(0.3, base="linear-svm").fit(storage(X), Y)
    assert (ours.predict(NEW) == powerset.predict(NEW).toarray()).all()


@every_storage
@pytest.mark.parametrize(
    ("settings", "peer"),
    [
        ({"base": GaussianNB()}, GaussianNB()),
        ({"base": EXACT}, EXACT),
        ({"base": "tree", "min_samples_leaf": 55}, TREE),
    ],
    ids=["dense only", "margins", "tree"],
)
def test_each_transformation_gives_what_its_peer_does(storage, settings, peer):
    chain = ClassifierChain(**settings).fit(storage(X), Y)
    pairs = [
        (BinaryRelevance(**settings).fit(storage(X), Y), OneVsRestClassifier(peer)),
        (LabelPowerset(**settings).fit(storage(X), Y), problem_transform.LabelPowerset(peer)),
        (chain, multioutput.ClassifierChain(peer, order=chain.order_)),
    ]
    for ours, theirs in pairs:
        expected = sparse.csr_matrix(theirs.fit(X, Y).predict_proba(NEW)).toarray()
        np.testing.assert_allclose(ours.predict_proba(storage(NEW)), expected, atol=1e-5)


@pytest.mark.parametrize("labels", [1, 5])
def test_a_powerset_on_margins_predicts_as_its_classifier_does(labels):
    sets, classes = np.unique(Y[:, :labels], axis=0, return_inverse=True)
    expected = sets[RidgeClassifier().fit(X, classes).predict(NEW)]
    ours = LabelPowerset(base=RidgeClassifier()).fit(X, Y[:, :labels])
    assert (ours.predict(NEW) == expected).all()


@pytest.mark.parametrize("base", ["logistic", GaussianNB()], ids=str)
def test_ecc_is_the_mean_of_scikit_learns_chains_on_bootstrap_samples(base):
    model = ECC(base=base, n_estimators=4).fit(X, Y)
    peer = LogisticRegression(solver="liblinear", tol=1e-8) if base == "logistic" else base
    bags = _bags(library.TrainingRows(X, Y), 4, model.draw_seed())
    chains = [
        multioutput.ClassifierChain(peer, order=order).fit(X[drawn], Y[drawn])
        for drawn, order in bags
    ]
    expected = np.mean([chain.predict_proba(NEW) for chain in chains], axis=0)
    assert abs(model.predict_proba(NEW) - expected).mean() < (2e-3 if base == "logistic" else 1e-9)
    assert len({tuple(chain.order_) for chain in model.chains_}) == 4
    assert all(len(drawn) == 150 and 80 < len(set(drawn)) < 110 for drawn, *_ in bags)


@pytest.mark.parametrize("draft", [False, True])
def test_eccs_out_of_bag_scores_ignore_the_rows_own_labels(draft):
    flipped = (Y == 1) ^ (np.arange(150) == 7)[:, None]
    (positions, first), (_, second) = (
        ECC().train_out_of_fold(library.TrainingRows(X, each), draft) for each in (Y == 1, flipped)
    )
    assert ((first == second).all(axis=1) >= (positions == 7)).all()
    assert 7 in positions
    assert (first != second).any()


@pytest.mark.parametrize(("shape", "chains"), [((60, 10), 5), ((60, 100), 3), ((60, 400), 2)])
def test_a_draft_has_fewer_chains_on_long_or_wide_data(shape, chains, monkeypatch):
    monkeypatch.setattr("mlbench.methods.baselines.ecc._DRAFT_PAIRS", 900)
    features, labels = random_problem(*shape, 3)
    model = ECC()
    model.train_out_of_fold(library.TrainingRows(features, labels == 1), True)
    assert len(model.chains_) == chains


@every_storage
@pytest.mark.parametrize("base", ["logistic", GaussianNB()], ids=str)
def test_rakel_is_the_vote_of_scikit_multilearns_powersets(storage, base):
    model = RAkEL(base=base, n_estimators=7).fit(storage(X), Y)
    peer = LogisticRegression(tol=1e-9, max_iter=999) if base == "logistic" else base
    votes, shares, counts = np.zeros((3, 50, 5))
    for labels in model.subsets_:
        powerset = problem_transform.LabelPowerset(peer).fit(X, Y[:, labels])
        votes[:, labels] += powerset.predict(NEW).toarray()
        shares[:, labels] += powerset.predict_proba(NEW).toarray()
        counts[:, labels] += 1
    np.testing.assert_allclose(model.predict_proba(storage(NEW)), shares / counts, atol=1e-3)
    assert (model.predict(storage(NEW)) == (votes / counts > 0.5)).all()


@given(st.integers(1, 30), st.integers(1, 5), st.none() | st.integers(1, 80), st.integers(0, 99))
def test_rakels_sets_differ_and_hold_every_label(n_labels, size, wanted, seed):
    subsets, size = random_subsets(n_labels, size, wanted, seed), min(size, n_labels)
    assert len(set(map(frozenset, subsets))) == len(subsets)
    assert {len(set(each)) for each in subsets} == {size}
    assert set(subsets.ravel()) == set(range(n_labels))
    assert len(subsets) >= min(wanted or 2 * n_labels, comb(n_labels, size))


@pytest.mark.parametrize("kind", KINDS)
def test_each_base_learner_has_its_own_search(kind):
    names = ("logistic", "linear-svm", "tree", "forest")
    specs = parse_methods([f"{kind}:base={name}" for name in names])
    assert [list(spec.search_space()) for spec in specs] == [["C"]] * 2 + [["min_samples_leaf"]] * 2
    assert ["random-forest" in spec.revisions() for spec in specs] == [False, False, True, True]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("ecc:base=forst", "Did you mean 'forest'"),
        ("ecc:base=random-forest", "Did you mean 'forest'.* is module:Class"),
        ("ecc:base=logistic|tree", "give each as a separate method"),
        ("ecc:base=tree,C=3", "C belongs to base=logistic"),
        ("rakel:min_samples_leaf=3", "min_samples_leaf belongs to base=tree"),
        ("ecc:base=sklearn.svm:SVC,C=3", "settings are base__NAME"),
        ("ecc:base=sklearn.svm:SVC,base__kernal=rbf", "Did you mean 'base__kernel'"),
        ("ecc:base=nowhere:Classifier", "There is no module 'nowhere'"),
    ],
)
def test_a_mistaken_base_learner_is_explained(text, cause):
    with pytest.raises(InputError, match=cause):
        parse_methods([text])


@pytest.mark.slow
def test_the_users_classifier_is_tuned_seeded_and_part_of_the_runs_identity(mlbench):
    def run(*flags):
        method = "classifier-chain:base=my_base:logistic,base__max_iter=500"
        return mlbench("run", "-m", method, "-d", "digits-few", "--seed=3", "--format=json", *flags)

    Path("my_base.py").write_text(MINE)
    printed = run("--save-models")
    (first,) = json.loads(printed.stdout)
    chosen = [first["parameters"][f"base__{name}"] for name in ("C", "max_iter", "random_state")]
    assert chosen == [10, 500, 3]
    assert models_not_saved([first["method"]]) in printed.stderr
    Path("my_base.py").write_text(MINE.replace("10]", "5]"))
    (second,) = json.loads(run("--in-process").stdout)
    assert second["id"] != first["id"]
    assert second["parameters"]["base__C"] == 5
    sys.modules.pop("my_base", None)


@pytest.mark.slow
def test_a_method_of_ours_can_be_the_base_learner_and_is_then_tuned_and_saved():
    method = {"chain": ClassifierChain(base=library.MLFro())}
    results = library.run(method, "digits-few", out="runs", save_models=True, in_process=True)
    (record,), data = results.records, library.load_dataset("digits-few")
    assert record.search["settings"] == ["base__C"]
    scores = library.load_model(next(Path().rglob("*.model"))).decision_function(data.X_test)
    assert library.evaluate(data.Y_test, scores)["auc"] == record.metrics["auc"] > 0.9


def test_an_experiment_file_sets_and_searches_the_base_learners_settings():
    Path("e.yaml").write_text(
        "format_version: 1\ndatasets: [digits-few]\nmethods:\n"
        "  - method: ecc\n"
        "    settings: {base: 'sklearn.svm:SVC', base__kernel: poly}\n"
        "    grid: {base__C: [1, 10]}\n"
    )
    (spec,) = read_parts(Path("e.yaml"))[0].methods
    assert [(each.base.kernel, each.base.C) for each in spec.variants()] == [
        ("poly", 1),
        ("poly", 10),
    ]


def test_probabilities_are_the_base_learners_own_even_if_it_has_margins_too():
    base = SGDClassifier(loss="modified_huber", alpha=1, random_state=0)
    expected = OneVsRestClassifier(base).fit(X, Y).predict_proba(NEW)
    found = BinaryRelevance(base=base).fit(X, Y).predict_proba(NEW)
    np.testing.assert_allclose(found, expected, atol=1e-9)


@pytest.mark.parametrize("kind", [BinaryRelevance, ClassifierChain, LabelPowerset, ECC, RAkEL])
def test_a_saved_tree_of_another_width_never_reaches_a_kernel(kind):
    def widen(node):
        if isinstance(node, dict) and node.get("kind") == "random-forest":
            node["state"]["n_features_in_"] = 2**31 - 1
        elif isinstance(node, dict | list):
            for each in node.values() if isinstance(node, dict) else node:
                widen(each)

    tree = export_estimator(kind(base="tree").fit(X, Y))
    widen(tree)
    with pytest.raises(ValueError, match="is expecting 2147483647 features"):
        restore_estimator(tree).predict(NEW)


@pytest.mark.parametrize("kind", [BinaryRelevance, ClassifierChain, ECC, RAkEL])
def test_too_many_trees_are_refused_before_any_is_grown(kind):
    rows = library.TrainingRows(
        sparse.eye(50_000, 10, format="csr"), np.eye(50_000, 400, dtype=bool)
    )
    kind().check_size(rows)
    with pytest.raises(InputError, match="Rows × the base learners' trees"):
        kind(base="forest").check_size(rows)


@pytest.mark.parametrize("kind", [BinaryRelevance, ClassifierChain, LabelPowerset, ECC, RAkEL])
@pytest.mark.parametrize(("first", "second"), [("logistic", "tree"), ("tree", "logistic")])
def test_a_fit_with_another_base_learner_keeps_nothing_of_the_last(kind, first, second):
    again = kind(base=first).fit(X, Y).set_params(base=second).fit(X, Y)
    assert vars(again).keys() == vars(kind(base=second).fit(X, Y)).keys()
