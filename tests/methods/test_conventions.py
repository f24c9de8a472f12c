"""scikit-learn's estimator checks, and what else every estimator must cope with."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse
from sklearn.base import clone
from sklearn.utils.estimator_checks import estimator_checks_generator

from mlbench import (
    LEML,
    LRML,
    BinaryRelevance,
    ClassifierChain,
    ExtraTrees,
    LabelPowerset,
    MaxMargin,
    MLFro,
    MLMax,
    MLNone,
    MLTrace,
    Prior,
    RandomForest,
)
from tests.helpers import MATRIX_METHODS, quicker

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

ESTIMATORS = [
    *(spec.method.build(spec.fixed) for spec in map(quicker, MATRIX_METHODS)),
    LRML(loss="logistic", ridge=0.01),
    LRML(solver="sgd", max_iter=30, restarts=1),
    MLTrace(loss="squared-hinge"),
    MLFro(kernel="rbf"),
    MLMax(loss="logistic"),
    MLNone(loss="logistic"),
    LEML(loss="logistic"),
    MaxMargin(balance=0, regression_ridge=0, logistic_ridge=0),
    BinaryRelevance(base="linear-svm"),
    ClassifierChain(base="tree"),
    LabelPowerset(base="linear-svm"),
]
every_estimator = pytest.mark.parametrize("estimator", ESTIMATORS, ids=repr)


def exceptions(estimator):
    """docs/methods.md explains these."""
    expected = set()
    # The scores of these two happen to fall on the right side in that check.
    if estimator.decision_threshold and not isinstance(estimator, Prior | ExtraTrees):
        expected.add("check_classifier_multioutput")
    if isinstance(estimator, RandomForest):
        expected.add("check_classifiers_multilabel_output_format_predict_proba")
    return expected


@pytest.mark.slow
@every_estimator
def test_scikit_learns_checks_pass(estimator):
    failed = {}
    for instance, check in estimator_checks_generator(estimator):
        if check.func.__name__ == "check_array_api_input":
            continue  # it runs only where SciPy's experimental array interface is switched on
        try:
            check(instance)
        except (Exception, pytest.skip.Exception) as error:
            if "SkipTest" not in type(error).__name__:
                failed[check.func.__name__] = error
    assert failed.keys() == exceptions(estimator), failed


@pytest.mark.slow
@every_estimator
@settings(max_examples=20)
@given(
    X=arrays(float, (7, 3), elements=st.sampled_from([0, 0, 0.1, 1, -3])),
    Y=arrays(bool, (7, 4)),
    shape=st.tuples(st.integers(1, 7), st.integers(1, 3), st.integers(1, 4)),
    storage=st.sampled_from([np.asarray, sparse.csr_matrix, sparse.coo_array]),
)
def test_degenerate_data_gives_finite_scores(estimator, X, Y, shape, storage):
    X, Y = storage(X[: shape[0], : shape[1]]), Y[: shape[0], : shape[2]]
    model = clone(estimator).fit(X, Y)
    scores = model.decision_function(X)
    assert scores.shape == model.predict(X).shape == Y.shape
    assert np.isfinite(scores).all()
