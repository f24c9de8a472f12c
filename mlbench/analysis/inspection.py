"""Where a method fails: by label, by row and by feature. Folds are pooled."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from mlbench._utils.arrays import Array, to_dense
from mlbench._utils.errors import InputError
from mlbench.analysis.scores import of_lowest_seed, whole_cells
from mlbench.estimator.validation import scores_of
from mlbench.metrics.by_label import counts_by_label, known_cells
from mlbench.metrics.registry import PRIMARY_METRIC, under_models_rule
from mlbench.metrics.sets import f1, precision, recall
from mlbench.runs.records.predictions import has_predictions, load_label_texts, load_output
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import is_model
from mlbench.training.kept_mistakes import KeptMistakes
from mlbench.training.mistakes import Mistakes
from mlbench.training.model import Model
from mlbench.training.model_format import model_path, read_part, stored_list

MEASURES = ("precision", "recall", "f1", "auc")
COLUMNS = ("dataset", "method", "label", "support", *MEASURES)

ROW_COLUMNS = ("row", "wrong", "missed", "extra", "text")
CONFUSION_COLUMNS = ("missed", "given", "rows", "share")

FEATURE_COLUMNS = ("label", "feature", "weight")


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
    if not all(map(stored_counts, runs)):
        return None
    sums = pool_counts(runs)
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


def pool_counts(runs: Sequence[Record]) -> pd.DataFrame:
    """Add up each label's counts over these runs. A count that no run has is NaN."""
    frames = [_as_frame(stored_counts(run)) for run in runs]
    return pd.concat(frames).groupby("label", sort=False).sum(min_count=1)


def label_texts(runs: Sequence[Record]) -> dict[str, str]:
    """Map the labels of one dataset's runs to their texts, which predictions and models keep."""
    for run in runs:
        texts: Sequence[str] = ()
        if has_predictions(run):
            texts = load_label_texts(run)
        elif run.path and is_model(model_path(run.path)):
            texts = stored_list(model_path(run.path), "label_texts")
        if texts:
            return dict(zip(run.labels.get("names", ()), map(str, texts), strict=False))
    return {}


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
    frame["known"] = known_cells(counts)
    # A label's AUC is the share of its pairs of a positive and a negative row that are in order.
    negatives = frame["known"] - frame["support"]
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


# The rows that a model got most wrong, and the labels that it took for others


@dataclass(frozen=True)
class MethodMistakes:
    """The mistakes of one method's `runs`, in the labels of these `names`.

    From stored predictions, `rows` has all the runs' rows, one run after another. From a model, it
    has only those that were `kept`.
    """

    names: Array
    rows: Mistakes
    runs: Sequence[Record]
    kept: KeptMistakes | None = None

    def worst_positions(self, top: int, labels: Collection[str] = ()) -> Array:
        """Find the rows with the most wrong labels; of equals, those that were surest of them.

        With `labels`, only mistakes in those count towards the order.
        """
        chosen = self._positions_of(labels)
        if labels and not chosen:  # they are another dataset's
            return np.zeros(0, int)
        return self.rows.worst_first(chosen)[:top]

    def listed_rows(
        self, positions: Array, ids: Sequence[str], texts: Sequence[str]
    ) -> pd.DataFrame:
        """Tabulate the rows at these positions, which have these `ids` and `texts`."""
        rows = []
        for row, name, text in zip(positions, ids, texts, strict=True):
            missed = self.names[self.rows.missed[row].indices].tolist()
            extra = self.names[self.rows.extra[row].indices].tolist()
            rows.append((name, len(missed) + len(extra), missed, extra, text))
        return pd.DataFrame(rows, columns=ROW_COLUMNS)

    def confusions(self, top: int, labels: Collection[str] = ()) -> pd.DataFrame:
        """Count the rows in which one label was missed and another wrongly given.

        `share` is of all the rows in which the first was missed.
        """
        pairs = self.rows.confusions() if self.kept is None else self.kept.confusions
        if labels:
            chosen = self._positions_of(labels)
            pairs = pairs.take(np.isin(pairs.missed, chosen) | np.isin(pairs.given, chosen))
        missed, given, rows, misses = (column[:top] for column in pairs)
        columns = self.names[missed], self.names[given], rows, rows / misses
        return pd.DataFrame(dict(zip(CONFUSION_COLUMNS, columns, strict=True)))

    def may_lack(self, kind: str, top: int, labels: Collection[str] = ()) -> bool:
        """Tell whether a model kept too little to be sure of this list of rows or confusions."""
        chosen = self._positions_of(labels)
        if self.kept is None or (labels and not chosen):
            return False
        if kind == "rows":
            return not self.kept.has_worst_rows(top, chosen)
        return not self.kept.has_commonest_confusions(top, chosen)

    def _positions_of(self, labels: Collection[str]) -> list[int]:
        return np.flatnonzero(pd.Index(self.names).isin(labels)).tolist()


def mistakes_of(runs: Sequence[Record], models: Mapping[Any, Model]) -> MethodMistakes | None:
    """Gather the folds of one method's lowest seed, from their predictions or from their model.

    `models` has those that are in memory, by the path of their records.
    """
    runs = of_lowest_seed(runs)
    names = np.array(stored_counts(runs[0]).get("names", ()), object)
    if all(has_predictions(run) and PRIMARY_METRIC in run.metrics for run in runs):
        folds = [_predicted_mistakes(run, len(names)) for run in runs]
        return MethodMistakes(names, Mistakes.joined(folds), runs)

    path, kept = runs[0].path, None
    if path is None or any(run.path != path for run in runs):
        return None
    if path in models:
        stored = models[path].mistakes
        kept = None if stored is None else KeptMistakes.from_json(stored, len(names))
    elif is_model(path):
        kept = read_part(path, "mistakes", partial(KeptMistakes.from_json, n_labels=len(names)))
    return None if kept is None else MethodMistakes(names, kept.rows, runs, kept)


def _predicted_mistakes(run: Record, n_labels: int) -> Mistakes:
    tested = load_output(run, under_models_rule(PRIMARY_METRIC))
    if tested.labels.shape[1] != n_labels:
        raise InputError(f"{run.label}: its predictions have other labels. Run it again.")
    probabilities = load_output(run, "log-loss").scores if "log-loss" in run.metrics else None
    numbers = np.arange(1, len(tested.labels) + 1)
    return Mistakes.of(numbers, tested.labels, tested.scores, probabilities)


# The features on which a linear model's labels depend most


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
    if model.preprocessing.mix != 0:  # an encoder's features have no names that would explain
        return None
    names = _input_names(model)
    W = getattr(model.estimator, "coef_", None)
    if getattr(W, "shape", None) != (len(model.label_names), len(names)):
        return None
    if model.n_kept and sparse.issparse(W):  # as a table, many labels' weights would not fit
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
