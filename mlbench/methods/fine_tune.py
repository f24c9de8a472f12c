"""A pretrained text encoder that is trained further, with a linear head."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from mlbench._utils.arrays import Array, Matrix, sample_rows
from mlbench.data.splits import Split
from mlbench.estimator.base import LogOddsClassifier, TakesMask
from mlbench.estimator.constraints import COUNT, NONE, Constraint, Seed
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.space import SearchRange
from mlbench.estimator.text_rows import TextRows
from mlbench.estimator.validation import as_text_rows
from mlbench.methods.inputs import lack_of_encoder
from mlbench.solvers.pretrained.encoder import Encoder
from mlbench.solvers.pretrained.fine_tuning import (
    Examples,
    Head,
    Settings,
    fine_tune,
    seconds_for_a_row,
)
from mlbench.solvers.pretrained.network import TextNetwork

# One of this many folds is held out.
N_FOLDS = 10
# So many rows are enough to time a few steps on.
TIMED_ROWS = 512
# The head has a weight for each label and each other feature, which are held densely.
MAX_HEAD_WEIGHTS = 50_000_000


class FineTune(TakesMask, LogOddsClassifier):
    """A pretrained encoder of text, trained together with a linear head, by cross-entropy.

    A tenth of the training rows is held out. It chooses the epoch to stop at, and in a run it also
    gives the thresholds and the calibration. It needs the extra `text`. It uses a GPU if there is
    one, and bfloat16 where that is quick. The scores are log-odds.

    X is a list of texts, or a table of them with a column for each field. In a run, the head also
    sees any columns that are not text.

    Parameters
    ----------
    encoder : str or None, default=None
        A model that sentence-transformers loads: its name on Hugging Face, or a folder. A member
        of a stack has the stack's.
    epochs : int or None, default=None
        The most passes over the rows. None means those that make about 900 steps, from 3 to 12,
        or 2 from 20,000 rows.
    learning_rate : float or None, default=None
        The encoder's highest rate. None suits its size: 1.5e-4 for MiniLM, and 5e-5 for BERT.
    batch_size : int or None, default=None
        The rows in a step. None means 16, or 32 from 20,000 rows.
    random_state : int, RandomState or None, default=0
        Seeds the held-out rows and the order of the others.

    Attributes
    ----------
    files_ : dict of ndarray
        The bytes of each file of the trained encoder, as sentence-transformers saves it.
    coef_ : ndarray of shape (n_labels, d + n_other_features)
        The head's weights.
    intercept_ : ndarray of shape (n_labels,)
        The head's intercept.
    n_iter_ : int
        The epoch whose weights were kept.
    history_ : list of float
        Each epoch's mean training loss.
    n_features_in_, n_labels_, classes_
        As for every `MultiLabelClassifier`.

    Examples
    --------
    >>> from mlbench import FineTune
    >>> tagger = FineTune("sentence-transformers/all-MiniLM-L6-v2")
    >>> tagger.fit(["a lost card", "a new PIN"] * 20, [[1, 0], [0, 1]] * 20)  # doctest: +SKIP
    """

    revision = 1
    param_constraints: ClassVar = {
        "encoder": Constraint(lambda value: isinstance(value, str), "a name or a folder") | NONE,
        "epochs": COUNT | NONE,
        "learning_rate": Constraint.number(above=0, at_most=1) | NONE,
        "batch_size": COUNT | NONE,
    }
    optional_search_space: ClassVar = {
        "learning_rate": SearchRange.of(1e-5, 2e-5, 5e-5, 1e-4, 2e-4, 5e-4, start=3)
    }
    unsaved_attributes = ("_network",)
    _reads_text = _needs_only_text = _fine_tunes = True
    _network: TextNetwork | None = None

    def __init__(
        self,
        encoder: str | None = None,
        *,
        epochs: int | None = None,
        learning_rate: float | None = None,
        batch_size: int | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.encoder = encoder
        self.epochs = epochs
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.random_state = random_state

    def check_size(self, rows: TrainingRows) -> None:
        if isinstance(rows.X, TextRows):
            weights = rows.X.columns.shape[1] * rows.labels.shape[1]
            self.check_limit(weights, MAX_HEAD_WEIGHTS, "Features beside the text × labels")

    def get_out_of_fold_kind(self, rows: TrainingRows) -> str | None:
        return "held-out"

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self._train(rows)

    def train_out_of_fold(self, rows: TrainingRows, draft: bool) -> tuple[Array, Array]:
        held_out = self._train(rows)
        return held_out, self.compute_scores(rows.X[held_out])

    def _train(self, rows: TrainingRows) -> Array:
        """Train, and return the positions of the rows that were held out."""
        encoder = self._encoder_for(rows)
        settings = self.settings()
        fitted, held_out = _split(rows, settings.seed)
        judged = _examples(rows.take(held_out)) if len(held_out) else None

        network = TextNetwork(encoder.folder(), encoder.name, for_training=True)
        tuned = fine_tune(network, _examples(rows.take(fitted)), judged, settings)
        # Scores always come from these files, so a saved model gives what its run did.
        self.files_ = network.to_files()
        self._network = None
        self.coef_ = tuned.head.weights.T
        self.intercept_ = tuned.head.intercept
        self.n_iter_ = tuned.epoch
        self.history_ = tuned.losses
        return held_out

    def compute_scores(self, X: Matrix) -> Array:
        if self._network is None:
            self._network = TextNetwork.from_files(self.files_, "The fine-tuned encoder")
        return Head(self.coef_.T, self.intercept_).scores(self._network, joined(X), X.columns)

    def settings(self) -> Settings:
        """Gather the parameters of the training.

        Returns
        -------
        Settings
            They work out the epochs and the batches' size from the number of rows.
        """
        return Settings(self.epochs, self.learning_rate, self.batch_size, self.draw_seed())

    def estimate_seconds(self, encoder: Encoder, texts: Array, shape: tuple[int, int]) -> float:
        """Time a few steps on this machine, and say how long a fit takes if it does not stop early.

        Parameters
        ----------
        encoder : Encoder
            The encoder to train.
        texts : ndarray of shape (n_timed, n_texts)
            A sample of the rows' texts.
        shape : tuple of int
            The numbers of training rows and of labels.

        Returns
        -------
        float
            The seconds.
        """
        n_rows, n_labels = shape
        n_held_out = n_rows // N_FOLDS
        n_fitted = n_rows - n_held_out
        settings = self.settings()
        settings = replace(settings, batch_size=settings.rows_in_a_step(n_fitted))
        X, no_labels = as_text_rows(texts), np.zeros((len(texts), n_labels), bool)
        network = TextNetwork(encoder.folder(), encoder.name, for_training=True)
        a_row = seconds_for_a_row(
            network, Examples(joined(X), X.columns, no_labels, None), settings
        )
        # Scoring a row costs about a third of learning from it.
        return a_row * settings.most_epochs(n_fitted) * (n_fitted + n_held_out / 3)

    def _estimate_fit(self, rows: TrainingRows) -> float:
        """A budget cannot time whole fits to samples, since fewer rows get more epochs."""
        sample = rows.X.texts[sample_rows(len(rows.labels), TIMED_ROWS, 0)]
        return self.estimate_seconds(self._encoder_for(rows), sample, rows.labels.shape)

    def _encoder_for(self, rows: TrainingRows) -> Encoder:
        encoder = rows.X.encoder or (Encoder.find(self.encoder) if self.encoder else None)
        if encoder is None:
            raise lack_of_encoder("FineTune")
        return encoder

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state(state)
        self._network = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = False
        tags.input_tags.string = tags.input_tags.one_d_array = True
        return tags

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_network"}


def joined(X: TextRows) -> list[str]:
    """Return each row's fields as one text, so that the encoder can read one by another."""
    return ["\n".join(filter(None, fields)) for fields in X.texts]


def _split(rows: TrainingRows, seed: int) -> Split:
    """Return the rows to learn from, and about a tenth to hold out if any can be."""
    splits = rows.split(N_FOLDS, seed)
    if not splits:
        every_row = np.arange(len(rows.labels))
        return every_row, every_row[:0]
    if rows.times is not None:
        return splits[0]
    # The first fold has the largest group, or the most copied row, which may be most of the rows.
    most_held_out = 2 * len(rows.labels) / N_FOLDS
    small_enough = [split for split in splits if len(split[1]) <= most_held_out]
    return small_enough[0] if small_enough else min(splits, key=lambda split: len(split[1]))


def _examples(rows: TrainingRows) -> Examples:
    return Examples(joined(rows.X), rows.X.columns, rows.Y, rows.mask)
