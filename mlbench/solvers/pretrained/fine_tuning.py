"""Training a text encoder together with a linear head."""

import math
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logit

from mlbench._utils import deadline
from mlbench._utils.arrays import Array, Matrix, known_shares, to_dense
from mlbench._utils.errors import InputError
from mlbench.solvers.pretrained.devices import explaining_full_gpu
from mlbench.solvers.pretrained.network import TextNetwork, Windows, limit_threads
from mlbench.solvers.stacking import pooled_precision, precision_margin
from mlbench.solvers.threads import blocks

# Unless the epochs are given, they make about so many steps, within these bounds.
_STEPS = 900
_EPOCHS = 3, 12
# From so many rows, two epochs in larger batches make steps enough, and are quicker.
_MANY_ROWS = 20_000
# Training stops after so many epochs in a row that are clearly worse on the held-out rows.
_PATIENCE = 3
_WARM_UP_SHARE = 0.06
_HEAD_RATE = 5e-3
_WEIGHT_DECAY = 0.01
# Adam moves each weight by about the same amount, so it needs large inputs to learn in few steps.
# A vector has hundreds of places that pull together, whereas one column may have to act alone.
_VECTOR_SCALE, _COLUMN_SCALE = 6.0, 20.0
# Rows are sorted by length within lots of so many batches.
_BATCHES_IN_A_LOT = 32
# A step sees a sample of a longer row's windows, which bounds its memory.
_MOST_WINDOWS = 4
# A step's rows go through in parts of so many tokens, for which BERT needs a few gigabytes.
_TOKENS_AT_ONCE = 8192
_SCORED_AT_ONCE = 1024
_TIMED_SECONDS = 1.5


@dataclass(frozen=True)
class Examples:
    """Each row's text, its other features (n × m), its labels, and any mask of the known ones."""

    texts: Sequence[str]
    columns: Matrix
    Y: Array
    mask: Array | None


@dataclass(frozen=True)
class Settings:
    """What the user may set. A rate of None suits the network's size, and epochs the data's."""

    epochs: int | None
    learning_rate: float | None
    batch_size: int | None
    seed: int

    def rows_in_a_step(self, n_rows: int) -> int:
        """Return the size of a batch, for so many rows."""
        return self.batch_size or (16 if n_rows < _MANY_ROWS else 32)

    def most_epochs(self, n_rows: int) -> int:
        """Return the number of passes over so many rows, unless training stops sooner."""
        if n_rows >= _MANY_ROWS:
            return self.epochs or 2
        steps_in_an_epoch = math.ceil(n_rows / self.rows_in_a_step(n_rows))
        return self.epochs or int(np.clip(round(_STEPS / steps_in_an_epoch), *_EPOCHS))


@dataclass(frozen=True)
class Head:
    """The log-odds are [vector, other features]·weights + intercept; weights are (d + m) × L."""

    weights: Array
    intercept: Array

    def scores(self, network: TextNetwork, texts: Sequence[str], columns: Matrix) -> Array:
        """Return the log-odds of some rows, n × L."""
        scores = columns @ self.weights[network.width :].astype(float) + self.intercept
        for rows in blocks(len(texts), _SCORED_AT_ONCE):
            scores[rows] += network.embed(texts[rows]) @ self.weights[: network.width]
        return scores


@dataclass(frozen=True)
class Tuned:
    """The head, the epoch that it is from, and each epoch's mean training loss."""

    head: Head
    epoch: int
    losses: list[float]


@explaining_full_gpu()
def fine_tune(
    network: TextNetwork, training: Examples, held_out: Examples | None, settings: Settings
) -> Tuned:
    """Minimise the cross-entropy of the known labels, over a head and the network, in place.

    AdamW's rate rises for a few steps, and then falls in a line to zero. The weights that stay are
    those of the last epoch whose pooled average precision on the `held_out` rows is not clearly
    below the best. On few rows, an early epoch is often the best by chance.
    """
    learner = _Learner(network, training, settings)
    n_epochs = settings.most_epochs(len(training.texts))
    margin = 0 if held_out is None else precision_margin(held_out.Y)
    best_merit, kept_epoch, kept_state, losses = -np.inf, 0, None, []
    for epoch in range(1, n_epochs + 1):
        losses.append(float(np.mean([learner.step(rows) for rows in learner.batches()])))
        merit = epoch if held_out is None else learner.merit(held_out)
        best_merit = max(best_merit, merit)
        if merit >= best_merit - margin:
            kept_epoch, kept_state = epoch, learner.state()
        elif epoch - kept_epoch >= _PATIENCE:
            break
    learner.restore(kept_state)
    return Tuned(learner.head(), kept_epoch, losses)


@explaining_full_gpu()
def seconds_for_a_row(network: TextNetwork, sample: Examples, settings: Settings) -> float:
    """Time a few steps on a `sample` of the rows, and return the seconds for a row in one epoch."""
    learner = _Learner(network, sample, settings)
    batches = learner.batches()
    learner.step(batches[0])  # the first step also sets the libraries up
    started = time.perf_counter()
    timed: list[int] = []
    for rows in batches:
        learner.step(rows)
        timed += rows.tolist()
        if time.perf_counter() - started > _TIMED_SECONDS:
            break
    lengths = learner.seen_lengths
    return float((time.perf_counter() - started) / lengths[timed].sum() * lengths.mean())


class _Learner:
    """The network and a head, with their optimiser, and the training rows cut into windows."""

    def __init__(self, network: TextNetwork, training: Examples, settings: Settings) -> None:
        import torch

        limit_threads()
        self.network, self.training = network, training
        self.random = np.random.default_rng(settings.seed)
        self.windows = network.windows(training.texts)
        n_rows, n_labels = training.Y.shape
        self.first_windows = np.searchsorted(self.windows.owners, np.arange(n_rows + 1))
        self.row_lengths = np.bincount(self.windows.owners, self.windows.lengths)
        self.seen_lengths = self.row_lengths.clip(max=_MOST_WINDOWS * self.windows.lengths.max())
        self.batch_size = settings.rows_in_a_step(n_rows)

        # The head starts as the labels' frequencies, so the first steps do not harm the network.
        shares = known_shares(training.Y, training.mask).clip(0.5 / n_rows, 1 - 0.5 / n_rows)
        self.linear = torch.nn.Linear(network.width + training.columns.shape[1], n_labels)
        self.linear.weight.data.zero_()
        self.linear.bias.data.copy_(torch.as_tensor(logit(shares)))
        self.linear.to(network.device)

        self.body = trained_weights(network)
        rate = settings.learning_rate or default_rate(sum(map(torch.numel, self.body)))
        groups = [
            {"params": self.body, "lr": rate},
            {"params": self.linear.parameters(), "lr": _HEAD_RATE},
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=_WEIGHT_DECAY, fused=True)
        n_steps = settings.most_epochs(n_rows) * math.ceil(n_rows / self.batch_size)
        n_warm_up = math.ceil(_WARM_UP_SHARE * n_steps)
        self.schedule = torch.optim.lr_scheduler.LambdaLR(
            self.optimiser, lambda step: min((step + 1) / n_warm_up, 1 - step / n_steps)
        )

    def batches(self) -> list[Array]:
        """Deal the rows of an epoch into batches of like length, in a random order."""
        order = self.random.permutation(len(self.row_lengths))
        lots = np.arange(len(order)) // (_BATCHES_IN_A_LOT * self.batch_size)
        order = order[np.lexsort((self.row_lengths[order], lots))]
        batches = [order[part] for part in blocks(len(order), self.batch_size)]
        return [batches[at] for at in self.random.permutation(len(batches))]

    def step(self, rows: Array) -> float:
        """Learn from these rows, and return their mean loss."""
        deadline.check()
        rows_at_once = np.clip(_TOKENS_AT_ONCE / self.seen_lengths[rows].max(), 1, len(rows))
        mean_loss = 0.0
        for part in blocks(len(rows), int(rows_at_once)):
            loss = self._summed_loss(rows[part]) / len(rows)
            loss.backward()
            mean_loss += loss.item()
        if not math.isfinite(mean_loss):
            raise InputError(
                "Fine-tuning diverged: its loss is NaN or infinite. Give a smaller learning_rate."
            )
        self.optimiser.step()
        self.optimiser.zero_grad()
        self.schedule.step()
        return mean_loss

    def _summed_loss(self, rows: Array) -> Any:
        import torch

        def tensor(values: Matrix) -> Any:
            return torch.as_tensor(to_dense(values[rows]), dtype=torch.float32, device=device)

        training, device = self.training, self.network.device
        with self._precision():
            vectors = self.network.pooled(self._windows_of(rows))
        columns = _COLUMN_SCALE * tensor(training.columns)
        features = torch.cat([_VECTOR_SCALE * vectors, columns], dim=1)
        known = None if training.mask is None else tensor(training.mask)
        return torch.nn.functional.binary_cross_entropy_with_logits(
            self.linear(features), tensor(training.Y), known, reduction="sum"
        )

    def merit(self, held_out: Examples) -> float:
        """Return the average precision of one ranking of all the known cells of these rows."""
        with self._precision():
            scores = self.head().scores(self.network, held_out.texts, held_out.columns)
        known = np.ones(scores.shape, bool) if held_out.mask is None else held_out.mask
        return pooled_precision(held_out.Y[known], scores[known])

    def head(self) -> Head:
        weights = self.linear.weight.detach().cpu().numpy().T.copy()
        weights[: self.network.width] *= _VECTOR_SCALE
        weights[self.network.width :] *= _COLUMN_SCALE
        return Head(weights, self.linear.bias.detach().cpu().numpy().copy())

    def state(self) -> list[Any]:
        """Copy all the weights that learn, off the GPU."""
        return [weights.detach().to("cpu", copy=True) for weights in self._learning()]

    def restore(self, state: Any) -> None:
        for weights, kept in zip(self._learning(), state, strict=True):
            weights.data.copy_(kept)

    def _learning(self) -> list[Any]:
        return [*self.body, *self.linear.parameters()]

    def _precision(self) -> Any:
        import torch

        network = self.network
        return torch.autocast(network.device, torch.bfloat16, enabled=network.uses_bfloat16)

    def _windows_of(self, rows: Array) -> Windows:
        chosen = []
        for row in rows:
            own = np.arange(self.first_windows[row], self.first_windows[row + 1])
            chosen.append(self.random.permutation(own)[:_MOST_WINDOWS])
        positions = np.concatenate(chosen)
        owners = np.repeat(np.arange(len(rows)), [len(own) for own in chosen])
        texts = [self.windows.texts[position] for position in positions]
        return Windows(texts, self.windows.lengths[positions], owners)


def trained_weights(network: TextNetwork) -> list[Any]:
    """Freeze the words' embeddings, of which a step sees few, and return the other weights."""
    transformer = network.module.transformers_model
    if transformer is not None:
        transformer.get_input_embeddings().requires_grad_(False)
    return [weights for weights in network.module.parameters() if weights.requires_grad]


def default_rate(n_weights: int) -> float:
    """A larger network needs smaller steps: 1.5e-4 for 11 million weights, and 5e-5 for 85."""
    return min(1.5e-4 * math.sqrt(1.1e7 / n_weights), 1e-3)
