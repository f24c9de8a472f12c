"""The features on which a linear model's labels depend most."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array, to_dense
from mlbench.estimator.validation import scores_of
from mlbench.training.model import Model

FEATURE_COLUMNS = ("label", "feature", "weight")


def mean_weights(models: Iterable[Model | None]) -> pd.DataFrame | None:
    """Average the weights of some folds' models, or return None unless all are there and linear.

    A feature that one fold lacks, such as a rare word, counts as 0 there.
    """
    total, count = None, 0
    for model in models:
        weights = None if model is None else _linear_weights(model)
        if weights is None:
            return None
        total = weights if total is None else total.add(weights, fill_value=0)
        count += 1
    return None if total is None else total / count


def _linear_weights(model: Model) -> pd.DataFrame | None:
    """Return the weights, features × labels, or None unless the scores are linear in them."""
    names = _input_names(model)
    W = getattr(model.estimator, "coef_", None)
    if getattr(W, "shape", None) != (len(model.label_names), len(names)):
        return None
    W = to_dense(W)

    # Boosted stumps and chains have such a matrix too, but it is not their whole model. So check
    # on random rows that it explains the scores, up to an intercept.
    probe = np.random.RandomState(0).normal(size=(8, len(names)))
    explained = probe @ W.T
    intercepts = scores_of(model.estimator, probe) - explained
    if not np.allclose(intercepts, intercepts[0], atol=1e-4 * max(abs(explained).max(), 1e-9)):
        return None
    # A short word is also one of the pieces of words, under one name, so its two weights add up.
    return pd.DataFrame(W.T, names, model.label_names).groupby(level=0, sort=False).sum()


def _input_names(model: Model) -> list[str]:
    """Name the estimator's features. A piece of a word has … where the word may go on."""
    names, text_step = list(model.feature_names), model.preprocessing.text
    if not text_step:
        return names
    is_the_only_input = len(model.schema.texts) == 1 and not names
    for at, column in enumerate(model.schema.texts):
        words, pieces = text_step.terms_[2 * at : 2 * at + 2]
        # A space at either end of a piece is where its word starts or stops.
        marked_pieces = [f"…{piece}…".replace("… ", "").replace(" …", "") for piece in pieces]
        prefix = "" if is_the_only_input else f"{column}: "
        names += [prefix + term for term in (*words, *marked_pieces)]
    return names


def strongest_features(weights: pd.DataFrame, top: int, labels: Collection[str]) -> pd.DataFrame:
    """List each label's greatest positive weights, and then its greatest negative ones."""

    def greatest(values: Array) -> Array:
        return np.argsort(-values, kind="stable")[: min(top, np.count_nonzero(values > 0))]

    rows = []
    for label in labels:
        if label in weights:
            w = weights[label].to_numpy()
            rows += [(label, weights.index[at], w[at]) for at in (*greatest(w), *greatest(-w))]
    return pd.DataFrame(rows, columns=FEATURE_COLUMNS)
