"""A second model on the out-of-fold scores of several methods."""

import re
import warnings
from collections.abc import Mapping, Sized
from copy import deepcopy
from functools import reduce
from typing import Any, ClassVar

import numpy as np

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError, TooLargeError
from mlbench.estimator.base import MultiLabelClassifier, ProbabilityClassifier
from mlbench.estimator.constraints import Constraint, Seed, check_each_param
from mlbench.estimator.outputs import member_scores
from mlbench.estimator.rows import TrainingRows
from mlbench.methods.ensembles.members import fit_member
from mlbench.methods.own.objects import specs_of
from mlbench.methods.spec import MethodSpec, parse_methods
from mlbench.notes.training import member_left_out
from mlbench.solvers.blend import Blend
from mlbench.solvers.threads import blocks
from mlbench.solvers.trees.forest import Forest
from mlbench.solvers.trees.stacking import N_SHARED_FEATURES, Combiner, cross_fit, fit_combiners

DEFAULT_MEMBERS = "kernel-ridge+random-forest+binary-relevance+mlp:dropout=0.75"
MAX_STACKED_SCORES = 100_000_000
_TREE_COUNTS = {"auto": (0, 12, 25, 50, 100), "trees": (12, 25, 50, 100), "mean": (0,)}


class Stack(ProbabilityClassifier):
    """Stacked generalisation (Wolpert, 1992): a second model on its members' out-of-fold scores.

    Each member is tuned on the training rows, and its scores are turned into probabilities. Their
    weighted mean is then corrected by boosted trees, which see each of a row's likeliest labels.
    The scores are probabilities. A member that is past its size limit is left out, with a warning.

    Parameters
    ----------
    members : str, list or dict, default=kernel ridge, a forest, logistic regression and a network
        Methods as `mlbench.run` takes them: names, classes or instances. In one text, "+" parts
        the members, and ";" a member's settings. What is not fixed is tuned.
    second_model : {"auto", "trees", "mean"}, default="auto"
        "auto" keeps the trees only if they clearly beat the mean on rows that they have not seen.
    n_folds : int, default=3
        The folds for a member that has no out-of-fold scores of its own, and for that choice.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the members.

    Attributes
    ----------
    members_ : dict of estimators
        The members that were kept, by name, each fitted to all the rows.
    weights_ : ndarray of shape (n_members,)
        Their weights in the mean.
    n_iter_ : int
        The second model's number of trees, which is zero if the mean stands alone.
    n_features_in_, n_labels_ : int
        The numbers of features and of labels.
    classes_ : ndarray
        The labels' positions, or else the two classes of a vector y.

    Examples
    --------
    >>> from mlbench import Stack
    >>> X = [[0, 0], [0, 1], [1, 0], [1, 1]] * 10
    >>> Y = [[0, 0, 0], [0, 1, 1], [1, 0, 1], [1, 1, 1]] * 10
    >>> Stack("ml-fro+ml-knn").fit(X, Y).predict([[1, 0], [0, 1]])
    array([[1, 0, 1],
           [0, 1, 1]])
    """

    revision = 1
    param_constraints: ClassVar = {
        "members": Constraint(
            lambda value: isinstance(value, str | list | tuple | dict) and len(value) > 0,
            "some methods, as in ml-fro+random-forest",
        ),
        "second_model": Constraint.one_of(*_TREE_COUNTS),
        "n_folds": Constraint.integer(2),
    }
    unsaved_attributes = ("_trees",)
    drafts_by_proxy = False

    def __init__(
        self,
        members: Any = DEFAULT_MEMBERS,
        *,
        second_model: str = "auto",
        n_folds: int = 3,
        random_state: Seed = 0,
    ) -> None:
        self.members = members
        self.second_model = second_model
        self.n_folds = n_folds
        self.random_state = random_state

    def named_members(self) -> list[MethodSpec]:
        """Read the members that are given as text, which imports any that are the user's.

        Returns
        -------
        list
            Their specifications.
        """
        if self.members == DEFAULT_MEMBERS:
            return self._specs()
        given = self._given()
        values = given.values() if isinstance(given, dict) else given
        texts = [each for each in values if isinstance(each, str)]
        return specs_of(texts) if texts else []

    def get_members(self) -> list[MultiLabelClassifier]:
        return [estimator for spec in self._specs() for estimator in spec.variants()]

    def check_params(self) -> None:
        # A model file is checked too, and its text must not choose what is imported.
        check_each_param(self)

    def check_size(self, rows: TrainingRows) -> None:
        kept, reasons = self._within_limits(rows)
        _require_some(kept, reasons)
        self.check_limit(len(kept) * rows.Y.size, MAX_STACKED_SCORES, "Members × rows × labels")

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self.train_out_of_fold(rows, draft)

    def get_out_of_fold_kind(self, rows: TrainingRows) -> str | None:
        return "cross-fitted"

    def train_out_of_fold(self, rows: TrainingRows, draft: bool) -> tuple[Array, Array]:
        (specs, reasons), seed = self._within_limits(rows), self.draw_seed()
        splits, members = rows.split(self.n_folds, seed), {}
        for spec in specs:
            try:
                members[spec.name] = fit_member(spec, rows, splits, seed)
            except TooLargeError as error:  # at one of its candidates
                reasons[spec.name] = str(error)
            except InputError as error:
                raise InputError(f"The member {spec.name}: {error}") from None
        _require_some(members, reasons)
        for name, reason in reasons.items():
            warnings.warn(member_left_out(name, reason), stacklevel=2)
        self.members_ = {name: each.model for name, each in members.items()}
        shared = reduce(np.intersect1d, (each.positions for each in members.values()))
        scores = [each.scores[np.searchsorted(each.positions, shared)] for each in members.values()]
        del members

        scored, counts = rows.take(shared), _TREE_COUNTS[self.second_model]
        self.n_iter_, positions, held_out = 0, shared[:0], np.zeros((0, rows.Y.shape[1]))
        if splits := scored.split(self.n_folds, seed):
            self.n_iter_, positions, held_out = cross_fit(scored.Y, scores, splits, counts)
        (combiner,) = fit_combiners(scored.Y, scores, [self.n_iter_])
        self._curves, self.weights_ = combiner.blend.curves, combiner.blend.weights
        self._frequencies, self._trees = combiner.frequencies, combiner.trees
        return shared[positions], held_out

    def compute_scores(self, X: Matrix) -> Array:
        combiner = Combiner(Blend(self._curves, self.weights_), self._frequencies, self._trees)
        parts = (X[rows] for rows in blocks(X.shape[0], 4096))
        found = ([member_scores(model, part) for model in self.members_.values()] for part in parts)
        return np.vstack([combiner.probabilities(scores) for scores in found])

    def get_state(self) -> dict[str, Any]:
        return super().get_state() | {"trees": self._trees and dict(vars(self._trees))}

    def set_state(self, state: Mapping[str, Any]) -> None:
        super().set_state({name: value for name, value in state.items() if name != "trees"})
        n_features = N_SHARED_FEATURES + len(self.members_)
        self._trees = Forest.restored(state["trees"], n_features) if state["trees"] else None

    def __sklearn_clone__(self) -> "Stack":
        """Cloning a member would lose a `search_space` that was put on the instance."""
        return super().__sklearn_clone__().set_params(members=deepcopy(self.members))

    def _given(self) -> Any:
        if not isinstance(self.members, str):
            return self.members
        # The plus of a number such as 1e+4 has a digit after it.
        return [each.replace(";", ",") for each in re.split(r"\+(?!\d)", self.members)]

    def _specs(self) -> list[MethodSpec]:
        if self.members == DEFAULT_MEMBERS:
            return parse_methods(self._given(), ours=True)
        return specs_of(self._given(), in_process=True)

    def _within_limits(self, rows: TrainingRows) -> tuple[list[MethodSpec], dict[str, str]]:
        """Return the members that can take these rows, and why each of the others cannot."""
        kept, reasons = [], {}
        for spec in self._specs():
            try:
                for estimator in spec.variants():
                    estimator.check_size(rows)
                kept.append(spec)
            except TooLargeError as error:
                reasons[spec.name] = str(error)
        return kept, reasons


def _require_some(kept: Sized, reasons: Mapping[str, str]) -> None:
    if not len(kept):
        raise TooLargeError(f"Every member is past its limit. {' '.join(reasons.values())}")
