"""Rows whose text has been through a pretrained encoder, before the parts are mixed."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench.solvers.pretrained.encoder import Encoder

# The setting for the vectors' share of a text's squared length. TF-IDF has the rest.
MIX = "mix"


@dataclass(frozen=True, eq=False)
class TextRows:
    """Some rows in all the forms that a method may want. They are sliced as a matrix is.

    A method that `reads_text` gets these as its X. Any other gets them `mixed`.

    Attributes
    ----------
    texts : ndarray of str of shape (n_samples, n_texts)
        The cells of the columns of text.
    columns : ndarray or CSR matrix of shape (n_samples, n_other_features)
        The other columns, scaled. There may be none.
    terms : CSR matrix or None
        The texts' TF-IDF, unless it is not needed.
    vectors : ndarray of shape (n_samples, n_texts·d), or None
        Each text's vector about its column's training mean, unless they are not needed. The
        training rows have a mean squared length of 1.
    encoder : Encoder or None
        The encoder, if any is needed.
    """

    texts: Array
    columns: Matrix
    terms: Matrix | None = None
    vectors: Array | None = None
    encoder: Encoder | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """The number of rows, and that of the texts and the other features."""
        return len(self.texts), self.texts.shape[1] + self.columns.shape[1]

    def __len__(self) -> int:
        return len(self.texts)

    def __getitem__(self, rows: Array | slice) -> "TextRows":
        parts: dict[str, Any] = {}
        for name in ("texts", "columns", "terms", "vectors"):
            if getattr(self, name) is not None:
                parts[name] = getattr(self, name)[rows]
        return replace(self, **parts)

    def mixed(self, mix: float) -> Matrix:
        """Return [columns, √(1 − mix)·terms, √mix·vectors], without a part that weighs nothing."""
        parts = [self.columns] if self.columns.shape[1] else []
        if self.terms is not None and mix < 1:
            parts.append(self.terms * np.sqrt(1 - mix) if mix else self.terms)
        if self.vectors is not None and mix > 0:
            parts.append(np.sqrt(mix) * self.vectors.astype(float))
        return side_by_side(parts)


def side_by_side(parts: list[Matrix]) -> Matrix:
    """Join the columns of some matrices. The result is sparse if any of them is."""
    if len(parts) == 1:
        return parts[0]
    if not any(map(sparse.issparse, parts)):
        return np.hstack(parts)
    return sparse.hstack([sparse.csr_matrix(part) for part in parts], "csr")


def reads_text(estimator: object) -> bool:
    """Tell whether an estimator takes `TextRows` as they are."""
    return bool(getattr(estimator, "_reads_text", False))


def encoded_label_texts(estimator: object, texts: Sequence[str]) -> list[str]:
    """List those of the labels' texts that an estimator puts through a run's encoder."""
    encodes_them = reads_text(estimator) and getattr(estimator, "reads_label_texts", False)
    return [text for text in texts if text] if encodes_them else []


def needs_only_text(estimator: object) -> bool:
    """Tell whether it has no use for TF-IDF or for a frozen encoder's vectors."""
    return bool(getattr(estimator, "_needs_only_text", False))
