"""Each label's scores, and the probabilities' reliability, pooled over a method's folds."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from mlbench.analysis.scores import whole_cells
from mlbench.metrics.by_label import label_counts
from mlbench.metrics.sets import f1, precision, recall
from mlbench.runs.records.predictions import has_predictions, load_output
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import is_model
from mlbench.training.model_file import model_path, stored_list

MEASURES = ("precision", "recall", "f1", "auc")
COLUMNS = ("dataset", "method", "label", "support", *MEASURES)


def label_scores(records: Sequence[Record]) -> pd.DataFrame:
    """Tabulate `COLUMNS`. A dataset's labels go by their mean F1 over the methods, worst first."""
    frames = [
        pooled.reset_index().assign(dataset=dataset, method=method)
        for (dataset, method), runs in whole_cells(records).items()
        if (pooled := pool_labels(runs)) is not None
    ]
    if not frames:
        return pd.DataFrame(columns=COLUMNS)
    table = pd.concat(frames, ignore_index=True)
    means = table.groupby(["dataset", "label"])[["f1", "support", "auc"]].transform("mean")
    # Of the labels that are never found, the most frequent is the greatest loss.
    keys = means.assign(dataset=table["dataset"], label=table["label"], support=-means["support"])
    keys["f1"] = keys["f1"].fillna(keys["auc"])
    order = keys.sort_values(["dataset", "f1", "support", "label"]).index
    return table.loc[order, list(COLUMNS)].reset_index(drop=True)


def pool_labels(runs: Sequence[Record]) -> pd.DataFrame | None:
    """Score each label from its counts over all these runs, or return None if a run has none.

    AUC is over the pairs of rows within a run, since two models' scores do not share a scale.
    """
    counted = [stored_counts(run) for run in runs]
    if not all(counted):
        return None
    sums = pd.concat(map(_as_frame, counted)).groupby("label", sort=False).sum(min_count=1)
    counts = [sums[name].to_numpy(float) for name in ("hits", "predicted", "support")]
    # Each seed tests the same rows again.
    support = (sums["support"] / len({run.seed for run in runs})).round().astype(int)
    return pd.DataFrame(
        {
            "support": support,
            "precision": precision(*counts),
            "recall": recall(*counts),
            "f1": f1(*counts),
            "auc": sums["ordered"] / sums["pairs"],
        }
    )


def stored_counts(run: Record) -> dict[str, Any]:
    """Return a run's counts by label. Release 0.1.0 kept none, but may have kept predictions."""
    stored = [metric for metric in ("auc", "micro-f1") if metric in run.metrics]
    if run.labels or not (stored and has_predictions(run)):
        return run.labels
    tested = {metric: load_output(run, metric) for metric in stored}
    truth, outputs = tested[stored[0]].truth, {name: tested[name].scores for name in stored}
    names = list(map(str, range(truth.shape[1])))
    if run.path and is_model(model := model_path(run.path)):
        names = list(map(str, stored_list(model, "label_names")))
    decided = outputs["micro-f1"] != 0 if "micro-f1" in outputs else None
    return label_counts(names, truth, outputs.get("auc"), decided)


def _as_frame(counts: dict[str, Any]) -> pd.DataFrame:
    names = pd.Index(counts["names"], name="label")
    columns = {name: counts.get(name) for name in ("support", "predicted", "hits", "auc")}
    frame = pd.DataFrame(columns, names, dtype=float)
    pairs = frame["support"] * (np.array(counts.get("known", counts["rows"])) - frame["support"])
    return frame.assign(pairs=pairs, ordered=pairs * frame["auc"])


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
