"""A second model on the out-of-fold scores of several methods."""

import re
import warnings
from collections.abc import Mapping, Sequence, Sized
from copy import deepcopy
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, to_dense
from mlbench._utils.deadline import OutOfTime, time_left, within
from mlbench._utils.errors import InputError, TooLargeError
from mlbench._utils.top_scores import has_many_labels
from mlbench.estimator.base import MultiLabelClassifier, ProbabilityClassifier
from mlbench.estimator.constraints import Constraint, Seed, check_each_param
from mlbench.estimator.many_labels import require_scalable, top_k_in_blocks
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.text_rows import TextRows, needs_only_text
from mlbench.estimator.validation import scores_of
from mlbench.methods.fine_tune import FineTune
from mlbench.methods.inputs import Inputs, lack_of_encoder
from mlbench.methods.objects import specs_of
from mlbench.methods.spec import MethodSpec, parse_built_in
from mlbench.methods.stack_budget import NO_TIME, Schedule, unless_out_of_time
from mlbench.methods.stack_candidates import (
    CandidateRanking,
    fit_for_label_texts,
    fit_for_many_labels,
    has_label_texts,
)
from mlbench.methods.stack_members import (
    Member,
    features_for,
    fit_member,
    mix_of,
    rows_for,
    scores_of_shared_rows,
)
from mlbench.notes.training import member_left_out, member_searches_cut
from mlbench.solvers.pretrained.encoder import Encoder
from mlbench.solvers.stacking import (
    N_SHARED_FEATURES,
    Blend,
    Combiner,
    apply_last_blend,
    cross_fit,
    fit_combiners,
    fit_last_blend,
)
from mlbench.solvers.threads import blocks
from mlbench.solvers.trees.boosting import load_lightgbm
from mlbench.solvers.trees.forest import Forest

DEFAULT_MEMBERS = "kernel-ridge+random-forest+binary-relevance+mlp:dropout=0.75"
# A run's identity has only the usual members, so raise the stack's revision with this one's.
DEFAULT_MEMBER_FOR_MANY_LABELS = "label-tree:n_estimators=2"
# With an encoder, the default members see TF-IDF, and these join them. The same holds of them.
MEMBERS_ON_VECTORS = "kernel-ridge:mix=0.5", "kernel-ridge:mix=1"
# `fine_tune="auto"` affords so many weights × characters × epochs: some 20 minutes on one core
# with bfloat16. It is not a time, so that a run has the same members on every machine.
MAX_FINE_TUNING_WORK = 1.6e14
# With more members × rows × labels, only each row's candidates are scored.
MAX_STACKED_SCORES = 100_000_000
# The numbers of trees among which each `second_model` chooses.
_TREE_COUNTS = {"auto": (0, 12, 25, 50, 100), "trees": (12, 25, 50, 100), "mean": (0,)}
_TOO_DEAR = "It would take long on so much text. To train it even so, give fine_tune=true."
_NOT_FOR_MANY_LABELS = (
    "With so many labels, a member is fitted up to six times. To train it even so, name it, as in "
    "members=label-tree:mix=0+fine-tune."
)
# Under a budget, each step may take this share of the time that is left when it starts.
_MEMBERS_SHARE = 0.85
_SHARE_BEFORE_LABEL_TEXTS = 0.65
_SHARE_BEFORE_SCORING = 0.7
# Rows are scored so many at a time, since every member's scores for them are held at once.
_ROWS_IN_A_BLOCK = 4096


class Stack(ProbabilityClassifier):
    """Stacked generalisation (Wolpert, 1992): a second model on its members' out-of-fold scores.

    Each member is tuned on the training rows, and its scores are turned into probabilities. Their
    weighted mean is then corrected by boosted trees, which see each of a row's likeliest labels.
    The scores are probabilities. A member that is past its size limit is left out, with a warning.
    So is one that a run's budget has no time for.

    With many labels, the default member is a pair of label trees. The members, the nearest rows,
    the labels' mean rows and a learnt embedding each propose candidates, which the second model
    ranks. Any other label scores 0. If a run's labels have texts, those propose candidates too, on
    data of any size, so that a label with no training row can be found.

    In a run with `encoder=`, kernel ridge joins the default members twice, on the encoder's vectors
    and on their mix with TF-IDF. The fine-tuned encoder is blended in last, by the rows that it
    held out. With many labels, none of those joins, and the vectors propose candidates instead.
    On data of any size, they are also compared with the vectors of any labels' texts. Members of
    the user's choice see the even mix, unless they have a `mix=`.

    Parameters
    ----------
    members : str, list or dict, default=kernel ridge, a forest, logistic regression and a network
        Methods as `mlbench.run` takes them: names, classes or instances. In one text, "+" parts
        the members, and ";" a member's settings. What is not fixed is tuned.
    second_model : {"auto", "trees", "mean"}, default="auto"
        "auto" keeps the trees only if they clearly beat the mean on rows that they have not seen.
        With many labels, it always keeps them.
    n_folds : int, default=3
        The folds for a member that has no out-of-fold scores of its own, and for that choice.
    fine_tune : bool or "auto", default="auto"
        Whether the default members include the fine-tuned encoder, in a run that has one. "auto"
        leaves it out, with a warning, if it would take over about 20 minutes on one core. With
        many labels they never include it, and True gets a warning.
    random_state : int, RandomState or None, default=0
        Seeds the folds and the members.

    Attributes
    ----------
    members_ : dict of estimators
        The members that were kept, by name, each fitted to all the rows.
    weights_ : ndarray of shape (n_members,)
        Their weights in the mean. With many labels, the other sources have the rest.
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

    revision = 3
    param_constraints: ClassVar = {
        "members": Constraint(
            lambda value: isinstance(value, str | list | tuple | dict) and len(value) > 0,
            "some methods, as in ml-fro+random-forest",
        ),
        "second_model": Constraint.one_of(*_TREE_COUNTS),
        "n_folds": Constraint.integer(2),
        "fine_tune": Constraint.one_of("auto", True, False),
    }
    unsaved_attributes = ("_trees", "_ranking")
    drafts_by_proxy = False
    reads_label_texts = True
    _reads_text = _plans_own_time = True
    # With an encoder: each member's mix, and the blend of all the others with the fine-tuned ones.
    _mixes: dict[str, float | None] | None = None
    _last_blend: Array | None = None
    _ranking: CandidateRanking | None = None
    _trees: Forest | None

    def __init__(
        self,
        members: Any = DEFAULT_MEMBERS,
        *,
        second_model: str = "auto",
        n_folds: int = 3,
        fine_tune: bool | str = "auto",
        random_state: Seed = 0,
    ) -> None:
        self.members = members
        self.second_model = second_model
        self.n_folds = n_folds
        self.fine_tune = fine_tune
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
        listed = self._listed_members()
        members = listed.values() if isinstance(listed, dict) else listed
        texts = [member for member in members if isinstance(member, str)]
        return specs_of(texts) if texts else []

    @property
    def _needs_lightgbm(self) -> bool:
        return self.second_model != "mean"

    @property
    def _fine_tunes(self) -> bool:
        return self.members == DEFAULT_MEMBERS and self.fine_tune is not False

    def will_fine_tune(self, encoder: Encoder, texts: Array) -> bool:
        """Tell whether the fine-tuned encoder joins the default members, unless labels are many.

        Parameters
        ----------
        encoder : Encoder
            The run's encoder.
        texts : ndarray of shape (n_samples, n_texts)
            The training rows' texts.

        Returns
        -------
        bool
            What `fine_tune` comes to.
        """
        if not self._fine_tunes or self.fine_tune is True:
            return self._fine_tunes
        epochs = FineTune().settings().most_epochs(len(texts))
        characters = sum(map(len, texts.flat))
        return encoder.n_trained_weights() * characters * epochs <= MAX_FINE_TUNING_WORK

    def get_members(self) -> list[MultiLabelClassifier]:
        return [estimator for spec in self._specs() for estimator in spec.variants()]

    def check_params(self) -> None:
        # A model file is checked too, and its text must not choose what is imported.
        check_each_param(self)

    def check_size(self, rows: TrainingRows) -> None:
        _require_some(*self._within_limits(rows))

    def train(self, rows: TrainingRows, draft: bool) -> None:
        self.train_out_of_fold(rows, draft)

    def get_out_of_fold_kind(self, rows: TrainingRows) -> str | None:
        return "cross-fitted"

    def train_out_of_fold(self, rows: TrainingRows, draft: bool) -> tuple[Array, Matrix]:
        if self._needs_lightgbm:
            load_lightgbm()  # fail now, and not once the members are tuned
        seed = self.draw_seed()
        for learnt in ("_ranking", "_mixes", "_last_blend"):
            self.__dict__.pop(learnt, None)
        if self._is_too_large_to_score_all(rows):
            return self._train_on_candidates(rows, seed)
        if not has_label_texts(rows):
            return self._train_on_all_labels(rows, seed)

        with within(_SHARE_BEFORE_LABEL_TEXTS * time_left()):
            positions, scores = self._train_on_all_labels(rows, seed)
        if len(positions):
            with unless_out_of_time("the labels' texts", _SHARE_BEFORE_SCORING):
                self._ranking, positions, scores = fit_for_label_texts(
                    rows, positions, scores, self._needs_lightgbm, seed
                )
        return positions, scores

    def _train_on_candidates(self, rows: TrainingRows, seed: int) -> tuple[Array, Matrix]:
        specs, reasons = self._within_limits(rows)
        if self.fine_tune is True and not any(map(_is_fine_tuned, specs)):
            reasons.setdefault("fine-tune", _NOT_FOR_MANY_LABELS)
        _warn_of_those_left_out(reasons)
        self._keep_mixes(specs, rows)
        # Tuning the default trees would cost several fits, and gain the ranker nothing.
        are_tuned = self.members != DEFAULT_MEMBERS
        self.members_, self._ranking, positions, scores = fit_for_many_labels(
            rows, specs, are_tuned, self._needs_lightgbm, seed
        )
        ranker = self._ranking.ranker
        self.weights_ = ranker.blend.weights[: len(self.members_)]
        self.n_iter_ = 0 if ranker.trees is None else len(ranker.trees.nodes)
        self._trees = None
        return positions, scores

    def _train_on_all_labels(self, rows: TrainingRows, seed: int) -> tuple[Array, Array]:
        with within(_MEMBERS_SHARE * time_left()):
            members = self._fit_members(rows, seed)
        self.members_ = {name: member.model for name, member in members.items()}
        fine_tuned = [members.pop(name) for name in self._blended_last()]
        positions, scores = scores_of_shared_rows(list(members.values()))
        del members  # the second model needs the memory of their other scores
        positions, probabilities = self._fit_second_model(rows, positions, scores, seed)
        if fine_tuned:
            self._blend_in(rows, Member(self, positions, probabilities), fine_tuned)
        return positions, probabilities

    def _blended_last(self) -> list[str]:
        """Name the members that held out too few rows to teach the second model."""
        names = [name for name, member in self.members_.items() if needs_only_text(member)]
        return names if len(names) < len(self.members_) else []

    def _blend_in(self, rows: TrainingRows, others: Member, fine_tuned: list[Member]) -> None:
        """Fit the last blend, and put its probabilities in place of the others' where it has any.

        Both kinds are calibrated, so thresholds can be learnt from all the rows together.
        """
        shared, scores = scores_of_shared_rows([others, *fine_tuned])
        self._last_blend = fit_last_blend(rows.Y[shared], scores[0], scores[1:])
        places = others.places_of(shared)
        others.scores[places] = apply_last_blend(self._last_blend, scores[0], scores[1:])

    def _fit_second_model(
        self, rows: TrainingRows, positions: Array, scores: list[Array], seed: int
    ) -> tuple[Array, Array]:
        """Fit to the members' scores of these rows. Return some, with their unseen scores."""
        # The number of trees is chosen on rows that the second model has not seen.
        scored = rows.take(positions)
        splits = scored.split(self.n_folds, seed)

        def fit(tree_counts: Sequence[int]) -> tuple[Combiner, Array, Array]:
            self.n_iter_, held_out, held_out_scores = 0, positions[:0], scores[0][:0]
            if splits:
                self.n_iter_, held_out, held_out_scores = cross_fit(
                    scored.Y, scores, splits, tree_counts
                )
            (combiner,) = fit_combiners(scored.Y, scores, [self.n_iter_])
            return combiner, held_out, held_out_scores

        fitted = None
        if self._needs_lightgbm:
            with unless_out_of_time("the second model's trees", _SHARE_BEFORE_SCORING):
                fitted = fit(_TREE_COUNTS[self.second_model])
        combiner, held_out, held_out_scores = fitted or fit(_TREE_COUNTS["mean"])
        self.weights_ = combiner.blend.weights
        self._curves = combiner.blend.curves
        self._frequencies = combiner.frequencies
        self._trees = combiner.trees
        return positions[held_out], held_out_scores

    def compute_top_k(self, X: Matrix, k: int) -> sparse.csr_matrix:
        if self._ranking is None or self._ranking.refines:
            return top_k_in_blocks(self, X, k)
        mixes = [(self._mixes or {}).get(name) for name in self.members_]
        return self._ranking.top_k(X, list(self.members_.values()), mixes, k)

    def compute_scores(self, X: Matrix) -> Array:
        if self._ranking is None:
            return self._score_all_labels(X)
        if self._ranking.refines:
            return self._ranking.refined(X, self._score_all_labels(X))
        return to_dense(self.compute_top_k(X, self.n_labels_))

    def _score_all_labels(self, X: Matrix) -> Array:
        combiner = Combiner(Blend(self._curves, self.weights_), self._frequencies, self._trees)
        mixes = self._mixes or {}
        by_block = []
        for block in blocks(X.shape[0], _ROWS_IN_A_BLOCK):
            X_block, scores = X[block], {}
            for name, member in self.members_.items():
                scores[name] = scores_of(member, features_for(mixes.get(name), X_block))
            fine_tuned = [scores.pop(name) for name in self._blended_last()]
            probabilities = combiner.probabilities(list(scores.values()))
            if self._last_blend is not None:
                probabilities = apply_last_blend(self._last_blend, probabilities, fine_tuned)
            by_block.append(probabilities)
        return np.vstack(by_block)

    def get_state(self) -> dict[str, Any]:
        state = super().get_state() | {"trees": self._trees and dict(vars(self._trees))}
        return state if self._ranking is None else state | {"ranking": self._ranking.to_state()}

    def set_state(self, state: Mapping[str, Any]) -> None:
        plain = {name: value for name, value in state.items() if name not in ("trees", "ranking")}
        super().set_state(plain)
        self._ranking = CandidateRanking.restored(state["ranking"]) if "ranking" in state else None
        n_features = N_SHARED_FEATURES + len(self.members_) - len(self._blended_last())
        self._trees = Forest.restored(state["trees"], n_features) if state["trees"] else None

    def __sklearn_clone__(self) -> "Stack":
        """Cloning a member would lose a `search_space` that was put on the instance."""
        return super().__sklearn_clone__().set_params(members=deepcopy(self.members))

    def _listed_members(self) -> Any:
        """Return `members`, with a text cut into one for each member."""
        if not isinstance(self.members, str):
            return self.members
        # The plus of a number such as 1e+4 has a digit after it.
        return [text.replace(";", ",") for text in re.split(r"\+(?!\d)", self.members)]

    def _specs(self) -> list[MethodSpec]:
        if self.members == DEFAULT_MEMBERS:
            return [parse_built_in(text) for text in self._listed_members()]
        specs = specs_of(self._listed_members(), in_process=True)
        for spec in specs:
            if spec.inputs.encoder or spec.inputs.columns:
                raise InputError(
                    f"give the stack itself the encoder or the columns of {spec.name}."
                )
        return specs

    def _is_too_large_to_score_all(self, rows: TrainingRows) -> bool:
        if has_many_labels(*rows.labels.shape):
            return True
        kept, _ = _those_within_limits(self._specs_for(rows), rows)
        return len(kept) * rows.labels.n_cells > MAX_STACKED_SCORES

    def _within_limits(self, rows: TrainingRows) -> tuple[list[MethodSpec], dict[str, str]]:
        """Return the members that can take these rows, and why each of the others cannot."""
        if self.members == DEFAULT_MEMBERS and self._is_too_large_to_score_all(rows):
            tree = parse_built_in(DEFAULT_MEMBER_FOR_MANY_LABELS)
            return _those_within_limits([replace(tree, inputs=Inputs(mix=0.0))], rows)
        specs, reasons = _those_within_limits(self._specs_for(rows), rows)
        may_fine_tune = self._fine_tunes and isinstance(rows.X, TextRows)
        if may_fine_tune and not self.will_fine_tune(rows.X.encoder, rows.X.texts):
            specs = [spec for spec in specs if spec.name != "fine-tune"]
            reasons["fine-tune"] = _TOO_DEAR
        return specs, reasons

    def _specs_for(self, rows: TrainingRows) -> list[MethodSpec]:
        """Return the members, with those that an encoder adds to the default ones."""
        specs = self._specs()
        if not isinstance(rows.X, TextRows):
            if self.fine_tune is True:
                raise lack_of_encoder("fine_tune=true")
            for spec in specs:
                if spec.inputs.mix is not None or _is_fine_tuned(spec):
                    raise lack_of_encoder(f"The member {spec.name}")
        elif self.members == DEFAULT_MEMBERS:
            specs = [replace(spec, inputs=Inputs(mix=0.0)) for spec in specs]
            specs += map(parse_built_in, MEMBERS_ON_VECTORS)
            specs += [parse_built_in("fine-tune")] if self._fine_tunes else []
        return specs

    def _fit_members(self, rows: TrainingRows, seed: int) -> dict[str, Member]:
        """Tune and fit the members that are within their limits, and warn of the others."""
        specs, reasons = self._within_limits(rows)
        splits = rows.split(self.n_folds, seed)
        schedule = Schedule(specs, rows, len(splits), seed)
        members: dict[str, Member] = {}
        hurried = []
        for spec in schedule.order:
            try:
                with schedule.turn(spec, is_needed=not members) as pace:
                    members[spec.name] = fit_member(spec, rows, splits, seed, pace)
                hurried += [spec.name] if pace.is_cut else []
            except OutOfTime:
                if not members:  # it is the whole stack that is being abandoned
                    raise
                reasons[spec.name] = NO_TIME
            except TooLargeError as error:  # at one of its candidates
                reasons[spec.name] = str(error)
            except InputError as error:
                raise InputError(f"The member {spec.name}: {error}") from None
        _require_some(members, reasons)
        self._keep_mixes(specs, rows)
        _warn_of_those_left_out(reasons)
        if hurried:
            warnings.warn(member_searches_cut(hurried), stacklevel=4)
        return {spec.name: members[spec.name] for spec in specs if spec.name in members}

    def _keep_mixes(self, specs: Sequence[MethodSpec], rows: TrainingRows) -> None:
        if isinstance(rows.X, TextRows):
            self._mixes = {spec.name: mix_of(spec, rows) for spec in specs}


def _is_fine_tuned(spec: MethodSpec) -> bool:
    return needs_only_text(spec.method.build(spec.fixed))


def _those_within_limits(
    specs: Sequence[MethodSpec], rows: TrainingRows
) -> tuple[list[MethodSpec], dict[str, str]]:
    kept, reasons = [], {}
    for spec in specs:
        try:
            for estimator in spec.variants():
                require_scalable(estimator, rows.labels.shape)
                estimator.check_size(rows_for(spec, rows))
            kept.append(spec)
        except TooLargeError as error:
            reasons[spec.name] = str(error)
    return kept, reasons


def _warn_of_those_left_out(reasons: Mapping[str, str]) -> None:
    for name, reason in reasons.items():
        warnings.warn(member_left_out(name, reason), stacklevel=4)


def _require_some(kept: Sized, reasons: Mapping[str, str]) -> None:
    if not len(kept):
        raise TooLargeError(f"Every member is past its limit. {' '.join(reasons.values())}")
