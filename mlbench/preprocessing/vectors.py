"""Free text as the vectors of a pretrained encoder."""

from pathlib import Path
from typing import Self

import numpy as np

from mlbench._utils.arrays import Array
from mlbench.preprocessing.steps import Step
from mlbench.solvers.pretrained.encoder import Encoder


class TextEncoder(Step):
    """Turn each column of text into a frozen encoder's vectors, about their training mean.

    Some encoders put all texts in a narrow cone. So the centred vectors are scaled, to give the
    training rows a mean squared length of 1 as TF-IDF has, which the columns share equally.

    Parameters
    ----------
    name, sha256, commit
        The fields of the `Encoder`. Other weights than those are refused.

    Attributes
    ----------
    means_ : ndarray of shape (n_texts, d)
        Each column's mean vector.
    scales_ : ndarray of shape (n_texts,)
        What each column's centred vectors are multiplied by.
    """

    # Only a run's texts go through the cache on disk. Those that a model tags are not kept.
    uses_cache = False

    def __init__(self, name: str, sha256: str, commit: str | None = None) -> None:
        self.name = name
        self.sha256 = sha256
        self.commit = commit

    @property
    def encoder(self) -> Encoder:
        """The encoder."""
        return Encoder(self.name, self.sha256, self.commit)

    def name_to_save(self) -> str:
        """Name the encoder for a model's file, which must not show whose machine this is."""
        from mlbench.data.places import private_name, shareable_name  # slow to import

        # Unlike a relative name, a private one is found again from any working folder.
        path = Path(self.name)
        return private_name(path) if path.is_absolute() else shareable_name(self.name)

    def fit(self, X: Array, y: None = None) -> Self:
        """Learn the means and the spread of the training rows' texts, and return the step."""
        self.fit_transform(X)
        return self

    def fit_transform(self, X: Array, y: None = None) -> Array:
        """Do as `fit` does, and return the training rows."""
        self.uses_cache = True
        vectors = self._vectors(X)
        self.means_ = vectors.mean(axis=0, dtype=float).astype(np.float32)
        vectors -= self.means_
        spreads = np.sqrt(np.einsum("itd,itd->t", vectors, vectors, dtype=float) / len(X))
        # A column that has one text in all rows differs only by rounding, and stays near zero.
        self.scales_ = 1 / (np.maximum(spreads, 0.05) * np.sqrt(X.shape[1]))
        return self._scaled(vectors)

    def transform(self, X: Array) -> Array:
        """Return the texts, rows × columns, as rows × (columns·d), in single precision."""
        return self._scaled(self._vectors(X) - self.means_)

    def _vectors(self, X: Array) -> Array:
        encode = self.encoder.vectors if self.uses_cache else self.encoder.encode
        vectors = encode(X.ravel().tolist())
        return vectors.reshape(*X.shape, vectors.shape[-1]).astype(np.float32)

    def _scaled(self, centred: Array) -> Array:
        centred *= self.scales_[:, None]
        return centred.reshape(len(centred), self.means_.size)
