"""The decision rule that keeps a least precision, with as much recall as that leaves."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import betaincinv

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.top_scores import above
from mlbench.data.labels import nonzero_cells
from mlbench.data.splits import Split
from mlbench.metrics.cells import count_cells, only_known
from mlbench.notes.training import precision_out_of_reach
from mlbench.solvers.calibration import Calibration
from mlbench.training.outputs import Output, known_cells, probabilities_of
from mlbench.training.thresholds import Rule

# A threshold that only just reached the precision on held-out rows would miss it half the time.
CONFIDENCE = 0.95
# The precision must hold on new rows that are this share of the held-out ones in number, as a test
# fold is in five-fold cross-validation. Their luck adds to that of the held-out rows.
NEW_ROWS = 0.25


@dataclass(frozen=True)
class HeldOut:
    """The `output` for held-out rows, of models that were fitted to a `share` of the training rows.

    `groups` has a number for each row, which rows that belong together share.
    """

    output: Output
    share: float = 1.0
    groups: Array | None = None

    @classmethod
    def of(
        cls,
        outputs: Sequence[Output],
        splits: Sequence[Split],
        n_rows: int,
        groups: Array | None,
    ) -> "HeldOut":
        """Join each split's output for its held-out rows. `groups` are of all the training rows.

        With no splits, the outputs are the final fit's own out-of-fold scores.
        """
        if not splits:
            return cls(Output.joined(outputs))
        share = float(np.mean([len(fitted) for fitted, _ in splits])) / n_rows
        positions = np.concatenate([held_out for _, held_out in splits])
        return cls(Output.joined(outputs), share, None if groups is None else groups[positions])


def rule_for_precision(
    least: float, held_out: HeldOut, calibration: Calibration, smaller: HeldOut | None = None
) -> Rule:
    """Find the lowest probability above which new rows will have a micro-precision of `least`.

    One probability for all the labels gives the most recall at a given precision. `smaller` is of
    models that were fitted to fewer rows than those of `held_out`. A model grows bolder with more
    rows, so if the threshold rose between the two, it goes on rising with the log of the rows.
    """
    safe, most = _safe_thresholds(least, held_out, calibration)
    if not len(safe):
        note = precision_out_of_reach(float(least), math.floor(100 * most) / 100)
        warnings.warn(note, stacklevel=2)
        return Rule("probability", 1.0, calibration)
    threshold = safe[0]
    if smaller is not None and smaller.share < held_out.share:
        safe_for_smaller, _ = _safe_thresholds(least, smaller, calibration)
        if len(safe_for_smaller) and safe_for_smaller[0] < threshold:
            rise = threshold - safe_for_smaller[0]
            steps = math.log(1 / held_out.share) / math.log(held_out.share / smaller.share)
            # A trend is not trusted for further than it was seen.
            threshold = min(threshold + min(steps, 1) * rise, safe[-1])
    return Rule("probability", float(threshold), calibration)


def _safe_thresholds(
    least: float, held_out: HeldOut, calibration: Calibration
) -> tuple[Array, float]:
    """Return the rising thresholds whose `lower_bound` reaches `least`, and the highest bound."""
    labels = held_out.output.labels
    probabilities = probabilities_of(held_out.output.scores, calibration, labels.hierarchy)
    truth, cells = known_cells(labels, probabilities)
    positives, cells = np.sort(cells[truth]), np.sort(cells)
    # The best threshold lies just below some positive cell.
    cuts = np.unique(positives)
    if not len(cuts):
        return cuts, 0.0
    hits = len(positives) - np.searchsorted(positives, cuts)
    tagged = len(cells) - np.searchsorted(cells, cuts)

    # How much tags err together is measured once, at the cut that would do if they did not.
    first_guess = cuts[np.argmax(np.minimum(lower_bound(hits, tagged), least))]
    tags = sparse.csr_matrix(above(probabilities, np.nextafter(first_guess, 0)))
    effect = design_effect(labels.present, only_known(labels, tags), held_out.groups)
    bounds = lower_bound(hits / effect, tagged / effect)

    next_below = np.where(tagged < len(cells), cells[len(cells) - tagged - 1], 0.0)
    halfway = np.minimum((next_below + cuts) / 2, np.nextafter(cuts, 0))
    return halfway[bounds >= least], float(bounds.max())


def design_effect(truth: Matrix, tagged: Matrix, groups: Array | None) -> float:
    """Return how many tags are worth one alone, since those of a row or a group err together.

    It is the variance of the hits with rows or groups as the units, over their variance if every
    tag were independent, and at least 1. Both matrices are rows × labels.
    """
    marks = sparse.csr_matrix(tagged)
    hits = count_cells(nonzero_cells(marks.multiply(truth)), axis=1)
    tags = count_cells(marks, axis=1)
    precision = hits.sum() / tags.sum()
    errors = hits - precision * tags
    if groups is not None:
        errors = np.bincount(groups, errors)
    independent_variance = tags.sum() * precision * (1 - precision)
    if not independent_variance:
        return 1.0
    return max(float(errors @ errors / independent_variance), 1.0)


def lower_bound(hits: Array, tagged: Array) -> Array:
    """Return the precision that new rows reach with CONFIDENCE, if held-out ones had hits/tagged.

    With a uniform prior, the true precision is Beta(hits + 1, misses + 1), and that of the new
    rows' m = NEW_ROWS·tagged tags is beta-binomial. Its variance is 1 + tagged/m times as large,
    as is that of the beta distribution which stands in for it here.
    """
    widening = 1 + 1 / NEW_ROWS
    return betaincinv((hits + 1) / widening, (tagged - hits + 1) / widening, 1 - CONFIDENCE)
