"""What the methods made of trees share: how they read features, and how they are saved."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mlbench._utils.errors import InputError
from mlbench.estimator.base import ProbabilityClassifier
from mlbench.estimator.rows import TrainingRows
from mlbench.solvers.trees.forest import Forest


class TreeEnsemble(ProbabilityClassifier):
    """The base class of methods whose fitted model is a `Forest`."""

    _forest: Forest
    unsaved_attributes = ("_forest",)

    def check_size(self, rows: TrainingRows) -> None:
        if max(rows.X.max(), -rows.X.min()) > float(np.finfo(np.float32).max):
            raise InputError(
                "The method reads single precision, which a feature exceeds. Scale it."
            )

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"trees": dict(vars(self._forest))}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state({name: value for name, value in state.items() if name != "trees"})
        self._forest = Forest.restored(state["trees"], self.n_features_in_)
