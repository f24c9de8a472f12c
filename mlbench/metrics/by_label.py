"""Each label's counts and AUC, from which its scores follow, alone or pooled over runs."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mlbench.arrays import Array
from mlbench.metrics.scores import ScoredRows


def label_counts(
    names: Sequence[str],
    truth: Array,
    scores: Array | None,
    predictions: Array | None,
    mask: Array | None = None,
) -> dict[str, Any]:
    """Return lists by label, as a record holds them. The matrices are rows × labels."""
    found = {"names": list(names), "support": _count(truth)}
    if mask is not None:
        found["known"] = _count(mask)
    if predictions is not None:
        predictions = predictions if mask is None else predictions & mask
        found |= {"predicted": _count(predictions), "hits": _count(truth & predictions)}
    if scores is not None:
        aucs = ScoredRows(truth, scores, mask).by_label.roc.tolist()
        found["auc"] = [None if np.isnan(auc) else auc for auc in aucs]
    return {"rows": len(truth), **found}


def _count(cells: Array) -> list[int]:
    return np.count_nonzero(cells, axis=0).tolist()
