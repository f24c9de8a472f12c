"""A network with one hidden layer, trained with dropout.

The scores of rows X (n × d) are max(0, XA + a)B + b, for A d × h and B h × L. Training lowers the
sum over the rows and labels of log(1 + exp(s)) − ys, a batch of rows at a time.

On wide data, the time goes on fetching A from memory. Three things keep that down:

- Dropout takes whole *strips* of units from a row, and those strips of A are never fetched. The
  units change strips between epochs, so that none can rely on its neighbours.
- A moves by AdaGrad with one sum of squares for each feature, and so has no state of its own size.
  The other weights are few, and move by Adam.
- A row whose gradient is small moves A only now and then, by a step that is longer to match.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from mlbench._utils import deadline
from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.lane_count import LANES
from mlbench.solvers.losses import log_odds
from mlbench.solvers.products import aligned_zeros, times
from mlbench.solvers.threads import blocks

# AdaGrad's rate, as a multiple of Adam's. Its steps shrink, so they must start longer.
_ADAGRAD_RATE = 32
# A feature's sum of squares starts as if it had been seen so often, which holds rare ones back.
_PRIOR_SIGHTINGS = 300
# The labels are padded to a multiple of this, which fills a cache line.
_LABEL_MULTIPLE = 16
_SINGLE = np.dtype(np.float32)
# Dropout's random integers have 16 bits.
_N_DRAWS = 2**16
_SCORED_ROWS = 1024
# Scoring copies A into strips from so many multiplications, and so many entries for each feature.
_COMPILED_WORK = 2e6
_ENTRIES_FOR_STRIPS = 2


@dataclass(frozen=True)
class Settings:
    """All that decides the course of training. `MLP` describes each."""

    n_hidden: int
    dropout: float
    input_dropout: float
    learning_rate: float
    batch_size: int
    seed: int


class Entries(NamedTuple):
    """A CSR matrix's arrays, in the one set of types that the kernels are compiled for."""

    starts: Array
    columns: Array
    values: Array

    @classmethod
    def of(cls, X: Matrix, factor: float = 1) -> "Entries":
        """Copy a dense or sparse matrix, times a factor."""
        X = sparse.csr_matrix(X)
        values = (factor * X.data).astype(_SINGLE)
        return cls(X.indptr.astype(np.uint64), X.indices.astype(np.uint32), values)

    @classmethod
    def empty(cls, n_rows: int, n_entries: int) -> "Entries":
        """Make room for a kernel to fill."""
        starts = np.empty(n_rows + 1, np.uint64)
        return cls(starts, np.empty(n_entries, np.uint32), np.empty(n_entries, _SINGLE))


class Dropout(NamedTuple):
    """What a batch of n rows keeps of the hidden layer's S strips.

    `is_kept` is n × S. Within those strips, each unit that is above zero takes the next of `draws`,
    and is dropped if that is below `bar`. The others' outputs are multiplied by `scale`.
    """

    is_kept: Array
    draws: Array
    bar: int
    scale: np.float32


class Gradients:
    """The gradients of a batch's loss, in arrays that batch after batch of n rows can reuse.

    Attributes
    ----------
    in_hidden : ndarray of shape (n, h)
        That in XA + a. The gradient in A is Xᵀ times it, and is never formed.
    squared_lengths : ndarray of shape (n,)
        Those of its rows.
    in_a, in_B, in_b : ndarray of shapes (1, h), (h, L) and (1, L)
        Those in the other weights.
    """

    def __init__(self, n: int, h: int, n_labels: int) -> None:
        self.in_hidden = aligned_zeros(n, h, _SINGLE)
        self.squared_lengths = np.zeros(n, _SINGLE)
        self.in_a = np.zeros((1, h), _SINGLE)
        self.in_B = aligned_zeros(h, n_labels, _SINGLE)
        self.in_b = np.zeros((1, n_labels), _SINGLE)
        self._errors = aligned_zeros(n, n_labels, _SINGLE)
        self._fired = Entries.empty(n, n * h)

    def compute(self, weights: Sequence[Array], batch: Entries, Y: Array, dropout: Dropout) -> None:
        """Differentiate at A (S × d × LANES), a (1 × h), B (h × L) and b (1 × L)."""
        from mlbench.solvers.compiled import network as kernels

        A, a, B, b = weights
        # The hidden values borrow the array of their gradient.
        hidden, errors, fired = self.in_hidden.reshape(-1, LANES), self._errors, self._fired
        kernels.first_layer(A, a[0], batch, dropout.is_kept, hidden)
        kernels.list_fired(hidden, *dropout, fired)
        kernels.second_layer(B, b[0], fired, errors)

        for total in (self.in_hidden, self.squared_lengths, self.in_b):
            total.fill(0)
        # The logistic function, by way of tanh, which NumPy vectorises.
        np.tanh(errors, out=errors)
        kernels.to_errors(errors, Y, self.in_b[0])
        results = self.in_hidden, self.squared_lengths, self.in_a[0], self.in_B
        kernels.back_propagate(B, fired, errors, dropout.scale, results)


class Network:
    """A network in training, which can be taken up again for more epochs.

    X is n × d and Y is n × L. The features are divided by `row_length`, a row's usual length.
    """

    def __init__(self, X: Matrix, Y: Array, row_length: float, settings: Settings) -> None:
        self.settings = settings
        self.epochs = 0
        self._steps = 0
        self._X = Entries.of(X, 1 / row_length / (1 - settings.input_dropout))
        self._entries_by_row = np.diff(self._X.starts)
        self._Y = Y
        self._row_length = row_length
        self._random = np.random.default_rng(settings.seed)
        self._start_weights(X.shape[1])

        # AdaGrad's sum for each feature, and the same for all the rows that have been seen.
        self._feature_squares = np.zeros(X.shape[1], _SINGLE)
        self._all_squares = 0.0
        self._rows_seen = 0

        # Whole strips make up most of the dropout, and single units the rest. A row keeps two
        # strips at least, or there would be few ways to drop them.
        n_strips, kept_share = len(self._A), 1 - settings.dropout
        self._n_kept_strips = min(max(math.ceil(kept_share * n_strips), 2), n_strips)
        self._unit_bar = int(_N_DRAWS * (1 - kept_share * n_strips / self._n_kept_strips))

    def _start_weights(self, d: int) -> None:
        """Start as Glorot and Bengio (2010) do, with the outputs at the labels' shares.

        Units and labels are padded with weights of zero, whose gradients are always zero.
        """
        h, (n, L) = self.settings.n_hidden, self._Y.shape
        self._A = _zero_strips(d, h)
        n_strips = len(self._A)
        for strip in self._A:
            self._random.random(out=strip, dtype=_SINGLE)
            strip -= 0.5
            strip *= 2 * math.sqrt(6 / (d + h))
        self._A[-1, :, h - (n_strips - 1) * LANES :] = 0

        # For each of a, B and b: its values, and Adam's two running means.
        padded_h, padded_L = n_strips * LANES, math.ceil(L / _LABEL_MULTIPLE) * _LABEL_MULTIPLE
        self._states = []
        for height, width in ((1, padded_h), (padded_h, padded_L), (1, padded_L)):
            self._states.append(aligned_zeros(3 * height, width, _SINGLE).reshape(3, height, width))
        self._weights = [self._A, *(state[0] for state in self._states)]
        _, _, B, b = self._weights
        B[:h, :L] = self._random.uniform(-1, 1, (h, L)) * math.sqrt(6 / (h + L))
        b[0, :L] = log_odds((self._Y.sum(axis=0) + 0.5) / (n + 1))

    def weights_after(self, epochs: int) -> list[Array]:
        """Train until so many epochs are done, and return copies of A, a, B and b."""
        while self.epochs < epochs:
            deadline.check()
            self._train_one_epoch()
            self.epochs += 1
        h, L = self.settings.n_hidden, self._Y.shape[1]
        strips, a, B, b = self._weights
        A = np.multiply(strips.transpose(1, 0, 2), np.float32(1 / self._row_length), order="C")
        A = np.ascontiguousarray(A.reshape(len(A), -1)[:, :h])
        return [A, a[0, :h].copy(), B[:h, :L].copy(), b[0, :L].copy()]

    def _train_one_epoch(self) -> None:
        from mlbench.solvers.compiled.adam import adam_step

        n, n_strips = len(self._Y), len(self._A)
        if self.epochs and self._n_kept_strips < n_strips:
            self._regroup_units()
        order = self._random.permutation(n)
        is_kept = np.tile(np.arange(n_strips) < self._n_kept_strips, (n, 1))
        self._random.permuted(is_kept, axis=1, out=is_kept)

        gradients_by_size: dict[int, Gradients] = {}
        for block in blocks(n, self.settings.batch_size):
            rows = order[block]
            if len(rows) not in gradients_by_size:
                gradients_by_size[len(rows)] = Gradients(len(rows), *self._states[1].shape[1:])
            gradients = gradients_by_size[len(rows)]
            batch = self._take_rows(rows)
            gradients.compute(self._weights, batch, self._Y[rows], self._dropout(is_kept[block]))

            self._steps += 1
            self._move_first_layer(batch, is_kept[block], gradients)
            slopes = gradients.in_a, gradients.in_B, gradients.in_b
            for state, slope in zip(self._states, slopes, strict=True):
                adam_step(state, slope, float(self.settings.learning_rate), self._steps)

    def _take_rows(self, rows: Array) -> Entries:
        """Copy some rows, and apply the input's dropout."""
        from mlbench.solvers.compiled.network import take_rows

        n_entries = int(self._entries_by_row[rows].sum())
        bar = int(_N_DRAWS * self.settings.input_dropout)
        batch = Entries.empty(len(rows), n_entries)
        take_rows(self._X, rows, self._draws(n_entries, bar), bar, batch)
        return batch

    def _dropout(self, is_kept: Array) -> Dropout:
        draws = self._draws(len(is_kept) * self._n_kept_strips * LANES, self._unit_bar)
        return Dropout(is_kept, draws, self._unit_bar, np.float32(1 / (1 - self.settings.dropout)))

    def _draws(self, count: int, bar: int) -> Array:
        """Draw at least so many integers of 16 bits, or give zeros if the bar drops nothing."""
        if not bar:
            return np.zeros(count, np.uint16)
        return self._random.bit_generator.random_raw(count // 4 + 1).view(np.uint16)

    def _move_first_layer(self, batch: Entries, is_kept: Array, gradients: Gradients) -> None:
        """Take AdaGrad's step, which overwrites the batch's values.

        Feature j's weights move by −rate·Σᵢxᵢⱼδᵢ/√(vⱼ + floor), where δᵢ is row i of `in_hidden`,
        and vⱼ is the sum of xᵢⱼ²‖δᵢ‖²/h over all the rows so far.
        """
        from mlbench.solvers.compiled.network import add_to_first_layer, scale_by_adagrad

        mean_squares = gradients.squared_lengths / self.settings.n_hidden
        self._all_squares += float(mean_squares.sum())
        self._rows_seen += len(mean_squares)
        usual_square = self._all_squares / self._rows_seen + 1e-20

        # A row with a smaller gradient takes part by chance, and then counts as 1/chance rows.
        chances = np.minimum(np.sqrt(mean_squares / usual_square), 1)
        takes_part = self._random.random(len(chances), _SINGLE) < chances
        counts = np.divide(1, chances, out=np.zeros_like(chances), where=takes_part)

        # A row's length is about 1, so an entry's usual square is 1 over their number in a row.
        floor = _PRIOR_SIGHTINGS * usual_square * len(self._Y) / max(len(self._X.values), 1)
        factors = counts * np.float32(-_ADAGRAD_RATE * self.settings.learning_rate)
        squares = counts**2 * mean_squares
        scale_by_adagrad(batch, factors, squares, self._feature_squares, np.float32(floor))
        in_hidden = gradients.in_hidden.reshape(-1, LANES)
        add_to_first_layer(self._A, batch, is_kept & takes_part[:, None], in_hidden)

    def _regroup_units(self) -> None:
        """Exchange half the units of random pairs of full strips, which changes no score."""
        from mlbench.solvers.compiled.network import swap_lanes

        a_state, B_state, _ = self._states
        strips = self._random.permutation(self.settings.n_hidden // LANES)
        new_order = np.arange(B_state.shape[1]).reshape(-1, LANES)
        for first, second in zip(strips[::2], strips[1::2], strict=False):
            is_swapped = self._random.random(LANES) < 0.5
            swap_lanes(self._A[first], self._A[second], is_swapped)
            new_order[first, is_swapped] += (second - first) * LANES
            new_order[second, is_swapped] += (first - second) * LANES
        a_state[:] = a_state[:, :, new_order.ravel()]
        B_state[:] = B_state[:, new_order.ravel()]


def network_scores(X: Matrix, A: Array, a: Array, B: Array, b: Array) -> Array:
    """Return max(0, XA + a)B + b, n × L. For sparse rows, XA + a is in single precision."""
    B = B.astype(float)
    if not sparse.issparse(X):
        A = A.astype(float)
    elif X.nnz * len(a) >= _COMPILED_WORK and X.nnz >= _ENTRIES_FOR_STRIPS * len(A):
        return _scores_by_strips(X, A, a, B, b)

    scores = np.empty((X.shape[0], len(b)))
    for rows in blocks(X.shape[0], _SCORED_ROWS):
        hidden = times(X[rows].astype(A.dtype, copy=False), A)
        hidden += a
        scores[rows] = np.maximum(hidden, 0, out=hidden) @ B + b
    return scores


def _scores_by_strips(X: Matrix, A: Array, a: Array, B: Array, b: Array) -> Array:
    """Make the same sums from a copy of A in strips, each of which can stay in the cache."""
    from mlbench.solvers.compiled.network import first_layer

    d, h = A.shape
    strips = _zero_strips(d, h)
    for first, strip in zip(range(0, h, LANES), strips, strict=True):
        strip[:, : h - first] = A[:, first : first + LANES]
    intercepts = np.pad(a, (0, -h % LANES))

    scores = np.empty((X.shape[0], len(b)))
    for rows in blocks(X.shape[0], _SCORED_ROWS):
        is_kept = np.ones((rows.stop - rows.start, len(strips)), bool)
        hidden = np.empty((len(is_kept), len(intercepts)), _SINGLE)
        first_layer(strips, intercepts, Entries.of(X[rows]), is_kept, hidden.reshape(-1, LANES))
        scores[rows] = hidden[:, :h] @ B + b
    return scores


def _zero_strips(d: int, h: int) -> Array:
    n_strips = math.ceil(h / LANES)
    return aligned_zeros(n_strips * d, LANES, _SINGLE).reshape(n_strips, d, LANES)
