"""Each label's scores, and the probabilities' reliability, pooled over a method's folds."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from mlbench.analysis.scores import whole_cells
from mlbench.metrics.by_label import counts_by_label
from mlbench.metrics.sets import f1, precision, recall
from mlbench.runs.records.predictions import has_predictions, load_output
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import is_model
from mlbench.training.model_format import model_path, stored_list

MEASURES = ("precision", "recall", "f1", "auc")
COLUMNS = ("dataset", "method", "label", "support", *MEASURES)


def label_scores(records: Sequence[Record]) -> pd.DataFrame:
    """Tabulate `COLUMNS`. A dataset's labels go by their mean F1 over the methods, worst first."""
    frames = []
    for (dataset, method), runs in whole_cells(records).items():
        pooled = pool_labels(runs)
        if pooled is not None:
            frames.append(pooled.reset_index().assign(dataset=dataset, method=method))
    if not frames:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.concat(frames, ignore_index=True)
    means = table.groupby(["dataset", "label"])[["f1", "support", "auc"]].transform("mean")
    sort_keys = pd.DataFrame(
        {
            "dataset": table["dataset"],
            # Scores from elsewhere may come without predictions, and so without an F1.
            "quality": means["f1"].fillna(means["auc"]),
            # Of the labels that are never found, the most frequent is the greatest loss.
            "rarity": -means["support"],
            "label": table["label"],
        }
    )
    order = sort_keys.sort_values(list(sort_keys.columns)).index
    return table.loc[order, list(COLUMNS)].reset_index(drop=True)


def pool_labels(runs: Sequence[Record]) -> pd.DataFrame | None:
    """Score each label from its counts over all these runs, or return None if a run has none.

    AUC is over the pairs of rows within a run, since two models' scores do not share a scale.
    """
    by_run = [stored_counts(run) for run in runs]
    if not all(by_run):
        return None
    sums = pd.concat(map(_as_frame, by_run)).groupby("label", sort=False).sum(min_count=1)
    counts = [sums[name].to_numpy(float) for name in ("hits", "predicted", "support")]
    # Each seed tests the same rows again.
    support = (sums["support"] / len({run.seed for run in runs})).round().astype(int)
    return pd.DataFrame(
        {
            "support": support,
            "precision": precision(*counts),
            "recall": recall(*counts),
            "f1": f1(*counts),
            "auc": sums["pairs_in_order"] / sums["pairs"],
        }
    )


def stored_counts(run: Record) -> dict[str, Any]:
    """Return a run's counts by label. Release 0.1.0 kept none, but may have kept predictions."""
    if run.labels or not has_predictions(run):
        return run.labels
    scored = load_output(run, "auc") if "auc" in run.metrics else None
    tagged = load_output(run, "micro-f1") if "micro-f1" in run.metrics else None
    output = tagged if scored is None else scored
    if output is None:
        return {}
    labels = output.labels
    # Only its saved model knew the labels' names.
    if run.path and is_model(model_path(run.path)):
        names = stored_list(model_path(run.path), "label_names")
        labels = replace(labels, names=tuple(map(str, names)))
    return counts_by_label(labels, scored, None if tagged is None else tagged.scores != 0)


def _as_frame(counts: dict[str, Any]) -> pd.DataFrame:
    names = pd.Index(counts["names"], name="label")
    columns = {name: counts.get(name) for name in ("support", "predicted", "hits", "auc")}
    frame = pd.DataFrame(columns, names, dtype=float)
    # A label's AUC is the share of its pairs of a positive and a negative row that are in order.
    negatives = np.array(counts.get("known", counts["rows"])) - frame["support"]
    pairs = frame["support"] * negatives
    return frame.assign(pairs=pairs, pairs_in_order=pairs * frame["auc"])


def pool_reliability(runs: Sequence[Record]) -> dict[str, list[float]] | None:
    """Add up the runs' bins of probability, or return None if a run has none."""
    if not all(run.reliability for run in runs):
        return None
    return {
        name: np.sum([run.reliability[name] for run in runs], axis=0).tolist()
        for name in ("cells", "true", "expected")
    }


def reliability_by_method(records: Sequence[Record]) -> dict[str, dict[str, list[float]]]:
    """Pool the bins of each method that has them, among one dataset's runs."""
    pooled = {method: pool_reliability(runs) for (_, method), runs in whole_cells(records).items()}
    return {method: bins for method, bins in pooled.items() if bins}
