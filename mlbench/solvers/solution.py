"""What a solver returns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from mlbench._utils.arrays import Array


@dataclass(frozen=True)
class Solution:
    """M is in its solver's own coordinates. `separable` counts the labels stopped for being so."""

    M: Array
    objective: float
    iterations: int = 0
    converged: bool = True
    separable: int = 0

    @classmethod
    def of_all(cls, parts: Sequence["Solution"]) -> "Solution":
        """Say how far independent problems got together. Their points are left out."""
        iterations = max((part.iterations for part in parts), default=0)
        converged = all(part.converged for part in parts)
        return cls(np.zeros(0), sum(part.objective for part in parts), iterations, converged)
