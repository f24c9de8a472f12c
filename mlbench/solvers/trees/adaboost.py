"""Real AdaBoost.MH on decision stumps that all the labels share."""

from dataclasses import dataclass

import numpy as np

from mlbench._utils import deadline
from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.threads import for_each
from mlbench.solvers.trees.stumps import Stumps

_THREADED_WORK = 1e7
# A shortlist has this share of the features, within these bounds, and lasts so many rounds at most.
_LISTED_SHARE = 1 / 8
_FEWEST_LISTED = 64
_MOST_LISTED = 1024
_LONGEST_USE = 64
# Stored weights may stray so far from the true ones, before single precision suffers.
_WIDEST_SCALE = 1e4


@dataclass
class _Shortlist:
    """The stumps of the features that gained most when all were last tried.

    `positions` are their places among all the stumps, and `bins_by_row` is their bins transposed.
    `sums` has each bin's stored weights, blocks × bins × lanes. `rival` is the best gain that was
    left off the list, and `age` counts the rounds since.
    """

    positions: Array
    stumps: Stumps
    bins_by_row: Matrix
    sums: Array
    rival: float
    age: int = 0


class Booster:
    """Lowers Σᵢ Σₗ exp(−yᵢₗ fₗ(xᵢ)) for y = ±1, by adding a stump to f in each round.

    The pairs' weights follow their losses, and have the mean 1. With W₊ and W₋ the weights of a
    label's positive and negative pairs on one side of a stump, a round takes the stump with the
    least Σ √(W₊W₋), and gives that side the value ½ log((W₊ + ε)/(W₋ + ε)), times the rate.
    Y is n × L and boolean, and ε is `smoothing`.

    A round reads only the rows for which its stump fires. The others' weights all change by one
    factor for each label and class, so a true weight is kept as a stored one times such a scale.
    And most rounds choose from a shortlist, whose sums those rows keep up to date. All the stumps
    are tried again once the list's best gains less than one that was left off it did.
    """

    def __init__(self, stumps: Stumps, Y: Array, smoothing: float, rate: float) -> None:
        from mlbench.solvers.compiled.stumps import BLOCK_LABELS

        self._stumps = stumps
        self._smoothing = smoothing
        self._rate = rate
        self._n_pairs, self._n_labels = Y.size, Y.shape[1]
        firsts = range(0, Y.shape[1], BLOCK_LABELS)
        weights = np.zeros((len(firsts), len(Y), 2, BLOCK_LABELS), np.float32)
        for block, first in zip(weights, firsts, strict=True):
            present = Y[:, first : first + BLOCK_LABELS]
            block[:, 0, : present.shape[1]] = present
            block[:, 1, : present.shape[1]] = ~present
        self._weights = weights.reshape(len(firsts), len(Y), -1)
        # Both are blocks × lanes. The totals are those of the stored weights.
        self._scales = np.ones((len(firsts), 2 * BLOCK_LABELS))
        self._totals = np.zeros_like(self._scales)
        self._shortlist = self._try_all()
        self._chosen: list[int] = []
        self._values: list[Array] = []

    def first_rounds(self, rounds: int) -> tuple[Array, Array]:
        """Return the first rounds' stumps, and their values (rounds × 2 × L): off, and fired."""
        while len(self._chosen) < rounds:
            deadline.check()
            self._add(self._choose())
        return np.array(self._chosen[:rounds]), np.array(self._values[:rounds])

    def _choose(self) -> int:
        """Return the best stump's place in the shortlist, which is made anew if it is stale."""
        from mlbench.solvers.compiled.stumps import BLOCK_LABELS, stump_gains

        listed, scales = self._shortlist, self._scales
        is_precise = max(scales.max(), 1 / scales.min()) < _WIDEST_SCALE
        if is_precise and listed.age < _LONGEST_USE:
            gains = stump_gains(listed.sums, self._totals, listed.stumps.depths)
            # The two scales of every label have the same product, so one factor gives true gains.
            best_gain = gains.max() * np.sqrt(scales[0, 0] * scales[0, BLOCK_LABELS])
            if best_gain >= listed.rival:
                return int(gains.argmax())
        listed.age = _LONGEST_USE  # if a budget stops the renewal, the next round does it again
        listed = self._shortlist = self._try_all()
        return int(stump_gains(listed.sums, self._totals, listed.stumps.depths).argmax())

    def _add(self, stump: int) -> None:
        """Give a stump of the shortlist its values, and reweight the pairs."""
        from mlbench.solvers.compiled.stumps import reweight, sum_rows

        listed = self._shortlist
        rows = listed.stumps.fired_rows(stump)
        fired = sum_rows(self._weights, rows)
        stored = np.array([np.maximum(self._totals - fired, 0), fired])
        # By side, block, class and label.
        sums = (stored * self._scales).reshape(2, len(fired), 2, -1)
        smoothed = sums + self._smoothing
        values = self._rate / 2 * np.log(smoothed[:, :, :1] / smoothed[:, :, 1:])

        factors = np.exp(np.concatenate([-values, values], axis=2)).reshape(stored.shape)
        factors *= self._n_pairs / (np.vdot(sums, factors) or self._n_pairs)  # keeps the mean at 1
        if_off, if_fired = factors
        self._scales *= if_off
        bins = listed.bins_by_row.indptr, listed.bins_by_row.indices, listed.bins_by_row.data
        ratios = (if_fired / if_off).astype(np.float32)
        reweight(self._weights, rows, ratios, bins, listed.sums)
        self._totals += sum_rows(self._weights, rows) - fired

        listed.age += 1
        self._chosen.append(listed.positions[stump])
        self._values.append(values.reshape(2, -1)[:, : self._n_labels])

    def _try_all(self) -> _Shortlist:
        """Make the stored weights the true ones, find every stump's gain, and list the best."""
        from mlbench.solvers.compiled.stumps import rescale, stump_gains

        stumps, blocks = self._stumps, range(len(self._weights))
        is_threaded = stumps.bins.nnz * self._n_labels > _THREADED_WORK

        def gains_in(block: int) -> Array:
            rescale(self._weights[block], self._scales[block], self._totals[block])
            self._scales[block] = 1
            sums = self._bin_sums(stumps, block)
            return stump_gains(sums[None], self._totals[block, None], stumps.depths)

        gains = np.sum(for_each(gains_in, blocks, is_threaded), axis=0)

        features, firsts = np.unique(stumps.features, return_index=True)
        by_feature = np.maximum.reduceat(gains, firsts)
        ranking = np.argsort(-by_feature, kind="stable")
        count = min(max(int(_LISTED_SHARE * len(features)), _FEWEST_LISTED), _MOST_LISTED)
        positions = stumps.positions_of(features[ranking[:count]])
        listed = stumps.take(positions)
        sums = for_each(lambda block: self._bin_sums(listed, block), blocks, is_threaded)
        rival = by_feature[ranking[count:]].max(initial=-np.inf)
        return _Shortlist(positions, listed, listed.bins.T.tocsr(), np.array(sums), rival)

    def _bin_sums(self, stumps: Stumps, block: int) -> Array:
        from mlbench.solvers.compiled.products import sparse_times_dense

        bins, weights = stumps.bins, self._weights[block]
        sums = np.empty((bins.shape[0], weights.shape[1]), np.float32)
        sparse_times_dense(bins.indptr, bins.indices, bins.data, weights, sums)
        return sums
