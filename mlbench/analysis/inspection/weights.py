"""The features on which a linear model's labels depend most."""

from collections.abc import Collection, Iterable

import numpy as np
import pandas as pd

from mlbench._utils.arrays import Array, to_dense
from mlbench.training.model import Model
from mlbench.training.search import scores_of

FEATURE_COLUMNS = ("label", "feature", "weight")


def linear_weights(model: Model) -> pd.DataFrame | None:
    """Return the weights, features × labels, or None unless the scores are linear in them."""
    names, W = input_names(model), getattr(model.estimator, "coef_", None)
    if getattr(W, "shape", None) != (len(model.label_names), len(names)):
        return None
    # Boosted stumps and chains have such a matrix too, which is not the whole of the model.
    W, probe = to_dense(W), np.random.RandomState(0).normal(size=(8, len(names)))
    rest = scores_of(model.estimator, probe) - probe @ W.T
    if not np.allclose(rest, rest[0], atol=1e-4 * max(abs(probe @ W.T).max(), 1e-9)):
        return None
    return pd.DataFrame(W.T, names, model.label_names).groupby(level=0, sort=False).sum()


def input_names(model: Model) -> list[str]:
    """Name the estimator's features. A piece of a word has … where the word may go on."""
    names, text = list(model.feature_names), model.preprocessing.text
    is_alone = len(model.schema.texts) == 1 and not names
    for at, column in enumerate(model.schema.texts if text else ()):
        assert text is not None
        words, pieces = text.terms_[2 * at : 2 * at + 2]
        # A short word is among the pieces too, and its two weights add up.
        spelt = (f"…{piece}…".replace("… ", "").replace(" …", "") for piece in pieces)
        names += (term if is_alone else f"{column}: {term}" for term in (*words, *spelt))
    return names


def mean_weights(models: Iterable[Model | None]) -> pd.DataFrame | None:
    """Average the weights of some folds' models, in which a feature that one lacks counts as 0."""
    total, count = pd.DataFrame(), 0
    for model in models:
        if model is None or (weights := linear_weights(model)) is None:
            return None
        total, count = total.add(weights, fill_value=0) if count else weights, count + 1
    return total / count


def strongest_features(weights: pd.DataFrame, top: int, labels: Collection[str]) -> pd.DataFrame:
    """List each label's greatest positive weights, and then its greatest negative ones."""

    def greatest(values: Array) -> Array:
        return np.argsort(-values, kind="stable")[: min(top, np.count_nonzero(values > 0))]

    rows = []
    for label in (label for label in labels if label in weights):
        w = weights[label].to_numpy()
        rows += [(label, weights.index[at], w[at]) for at in (*greatest(w), *greatest(-w))]
    return pd.DataFrame(rows, columns=FEATURE_COLUMNS)
