"""Each label's counts and AUC, from which its scores follow, alone or pooled over runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlbench.arrays import Array
from mlbench.metrics.scores import ScoredRows, label_aucs


def label_counts(
    names: Sequence[str], truth: Array, scores: Array | None, predictions: Array | None
) -> dict[str, Any]:
    """Return lists by label, as a record holds them. The matrices are rows × labels."""
    found = {"names": list(names), "support": _count(truth)}
    if predictions is not None:
        found |= {"predicted": _count(predictions), "hits": _count(truth & predictions)}
    if scores is not None:
        aucs = label_aucs(ScoredRows(truth, scores)).tolist()
        found["auc"] = [None if np.isnan(auc) else auc for auc in aucs]
    return {"rows": len(truth), **found}


def _count(cells: Array) -> list[int]:
    return np.count_nonzero(cells, axis=0).tolist()
