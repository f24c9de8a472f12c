"""The part of a stack that ranks candidates, for many labels or for labels that have texts."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix, sample_rows
from mlbench._utils.deadline import has_deadline, time_left, within
from mlbench._utils.top_scores import KEPT_SCORES, best_of, marks_at, rows_of_entries
from mlbench.data.splits import Split
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.many_labels import kept_scores
from mlbench.estimator.pace import MARGIN, Pace, estimate_seconds, require_time
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.search import Fold, Score, Validation, search
from mlbench.estimator.space import middle_settings
from mlbench.estimator.text_rows import TextRows
from mlbench.methods.spec import MethodSpec
from mlbench.methods.stack_budget import (
    NO_TIME,
    affordable,
    estimate_each,
    estimate_member,
    unless_out_of_time,
)
from mlbench.methods.stack_members import features_for, mix_of, rows_for
from mlbench.notes.training import member_left_out, member_searches_cut
from mlbench.solvers.ranking.associations import TermLabels, Translations
from mlbench.solvers.ranking.embedding import Embedding
from mlbench.solvers.ranking.evidence import Evidence, Finding
from mlbench.solvers.ranking.label_texts import LabelTexts, starts_of_fields
from mlbench.solvers.ranking.neighbours import LabelMeans, Neighbours
from mlbench.solvers.ranking.pairs import CSR, unit_length
from mlbench.solvers.ranking.ranker import Ranker, cross_fit_ranker
from mlbench.solvers.ranking.vectors import LabelVectors, VectorMeans, centred_texts
from mlbench.solvers.stacking import Blend, pooled_precision
from mlbench.solvers.threads import blocks
from mlbench.solvers.trees.forest import Forest

SourceOnVectors = LabelVectors | VectorMeans
Source = (
    Neighbours | LabelMeans | Embedding | TermLabels | LabelTexts | Translations | SourceOnVectors
)
# Model files hold these names.
_SOURCES = {
    "neighbours": Neighbours,
    "label-means": LabelMeans,
    "embedding": Embedding,
    "term-labels": TermLabels,
    "label-texts": LabelTexts,
    "translations": Translations,
    "label-vectors": LabelVectors,
    "vector-means": VectorMeans,
}
# Folds are held out in turn until the ranker has so many rows or positives to learn from, and it
# takes no more than so many rows of one fold.
_RANKER_ROWS = 12_000
_RANKER_POSITIVES = 30_000
_MOST_ROWS_OF_A_FOLD = 25_000
_FOLD_COUNTS = 5, 10
# The ranker's own folds are held out in turn until so many rows have out-of-fold scores.
_SCORED_ROWS = 2_000
_RANKER_FOLDS = 5
# A member proposes three times as many labels as a row has on average, but at least this many.
_FEWEST_PROPOSED = 30
_BLOCK_ROWS = 2048
_ON_LABEL_TEXTS = "label-texts", "label-vectors"
# Of a budget, the members and the sources get this share, and the trees this share of the rest.
_SOURCES_SHARE = 0.65
_TREES_SHARE = 0.6

# Gives the members' best scores for a slice of some rows.
MemberScores = Callable[[slice], list[CSR]]
Members = Sequence[MultiLabelClassifier]
# Each member's mix of TF-IDF and vectors, or None if it takes the rows as they are.
Mixes = Sequence[float | None]


@dataclass(frozen=True)
class Vocabulary:
    """The labels' texts, in the forms that all folds share. No row's labels enter it.

    `vectors` (L × d) are an encoder's, if the rows have such.
    """

    spelt: LabelTexts
    vectors: Array | None

    @classmethod
    def of(cls, rows: TrainingRows) -> "Vocabulary":
        """Spell the texts of these rows' labels, and encode them."""
        texts, vectors = rows.labels.texts, None
        if isinstance(rows.X, TextRows):
            assert rows.X.encoder is not None
            encoded = rows.X.encoder.vectors([text for text in texts if text])
            vectors = centred_texts(encoded, np.array([bool(text) for text in texts]))
        return cls(LabelTexts.spell(texts, rows.spellings), vectors)


@dataclass(frozen=True)
class Sources:
    """The sources of candidates beside the members, and each label's number of training rows."""

    by_name: dict[str, Source]
    label_counts: Array
    n_proposed: int

    @classmethod
    def fit(
        cls, rows: TrainingRows, vocabulary: Vocabulary | None, names: Sequence[str], seed: int
    ) -> "Sources":
        """Have the named sources learn from these rows, and from any texts of the labels."""
        texts: Any = vocabulary and vocabulary.spelt
        label_vectors: Any = vocabulary and vocabulary.vectors
        X, Y = _terms_of(rows.X), rows.labels.present
        fitters: dict[str, Callable[[], Source]] = {
            "neighbours": lambda: Neighbours.fit(X, Y, starts_of_fields(rows.spellings)),
            "label-means": lambda: LabelMeans.fit(X, Y),
            "embedding": lambda: Embedding.fit(X, Y, texts and texts.of_labels, seed),
            "term-labels": lambda: TermLabels.fit(X, Y),
            "label-texts": lambda: texts.fit(X, Y),
            "translations": lambda: Translations.fit(X, Y, texts.grams),
            "vector-means": lambda: VectorMeans.fit(rows.X.vectors, Y),
            "label-vectors": lambda: LabelVectors.fit(rows.X.vectors, Y, label_vectors, seed),
        }
        by_name = {name: fit() for name, fit in fitters.items() if name in names}
        n_proposed = max(_FEWEST_PROPOSED, 3 * Y.nnz // Y.shape[0])
        return cls(by_name, Y.getnnz(axis=0), n_proposed)

    def evidence(self, X: Matrix, member_scores: MemberScores) -> Iterator[Evidence]:
        """Gather and describe the candidates of one block of rows after another."""
        for rows in blocks(X.shape[0], _BLOCK_ROWS):
            findings = [Finding.of_scores(part, self.n_proposed) for part in member_scores(rows)]
            block = X[rows]
            terms = _terms_of(block)
            for source in self.by_name.values():
                takes_vectors = isinstance(source, SourceOnVectors)
                findings.append(source.find(block.vectors if takes_vectors else terms))
            yield Evidence.gather(findings, self.label_counts)


@dataclass(frozen=True)
class CandidateRanking:
    """Fitted sources, and the ranker of their and the members' candidates.

    If it `refines`, its only member is the stack of small data, which scores every label.
    """

    sources: Sources
    ranker: Ranker
    refines: bool

    def top_k(self, X: Matrix, members: Members, mixes: Mixes, k: int) -> CSR:
        """Return the probabilities of each row's k likeliest candidates."""
        best = []
        for evidence in self.sources.evidence(X, _scorer(members, mixes, X)):
            best.append(best_of(self.ranker.probabilities(evidence), k))
        return sparse.vstack(best, "csr")

    def refined(self, X: Matrix, probabilities: Array) -> Array:
        """Replace the probabilities (n × L) of each row's candidates. The others stay."""
        evidence = self.sources.evidence(X, _best_of_rows(probabilities))
        ranked = sparse.vstack(list(map(self.ranker.probabilities, evidence)), "csr")
        return _overlaid(probabilities, ranked)

    def to_state(self) -> dict[str, Any]:
        """Return the plain values that a model file holds."""
        blend, trees = self.ranker.blend, self.ranker.trees
        sources = {name: _fields_of(source) for name, source in self.sources.by_name.items()}
        return {
            "sources": _fields_of(self.sources) | {"by_name": sources},
            "blend": _fields_of(blend),
            "trees": trees and _fields_of(trees),
            "n_features": self.ranker.n_features,
            "refines": self.refines,
        }

    @classmethod
    def restored(cls, state: Mapping[str, Any]) -> "CandidateRanking":
        """Rebuild what `to_state` gave."""
        stored = state["sources"]
        by_name = {name: _SOURCES[name](**arrays) for name, arrays in stored["by_name"].items()}
        trees = state["trees"] and Forest.restored(state["trees"], state["n_features"])
        ranker = Ranker(Blend(**state["blend"]), trees, state["n_features"])
        return cls(Sources(**stored | {"by_name": by_name}), ranker, state["refines"])


def has_label_texts(rows: TrainingRows) -> bool:
    """Tell whether the labels have texts, and the features have spellings to match them."""
    return bool(rows.spellings) and any(rows.labels.texts)


def _source_names(rows: TrainingRows, vocabulary: Vocabulary | None) -> list[str]:
    """Name the sources that these rows have the means for."""
    names = ["neighbours", "label-means", "embedding", "term-labels"]
    if vocabulary is not None:
        names += ["label-texts", "translations"]
    if isinstance(rows.X, TextRows):
        names += ["vector-means"] if vocabulary is None else ["vector-means", "label-vectors"]
    return names


def _within_budget(
    rows: TrainingRows, specs: Sequence[MethodSpec], vocabulary: Vocabulary | None, seed: int
) -> tuple[list[MethodSpec], list[str], float]:
    """Choose the members and the sources that there is time for, and warn of the others.

    Also returns the seconds that it takes to fit them all once, and to find the rows' candidates.
    """
    names = _source_names(rows, vocabulary)
    if not has_deadline():
        return list(specs), names, 0.0

    def estimate_source(name: str, share: float) -> float:
        def fit_and_find(sample: TrainingRows) -> None:
            sources = Sources.fit(sample, vocabulary, [name], seed)
            list(sources.evidence(sample.X[::2], lambda _: []))

        return estimate_seconds(fit_and_find, rows, share)

    estimates = {spec.name: partial(estimate_member, spec, rows, seed) for spec in specs}
    estimates |= {name: partial(estimate_source, name) for name in names}
    seconds = estimate_each(estimates)
    first = specs[0].name
    require_time(2 * seconds[first], f"Fitting its member {first} twice")
    # Each part is fitted once for the ranker to learn from, and once to all the rows.
    chosen = {first, *affordable(seconds, _SOURCES_SHARE * time_left() / 2)}
    for name in seconds:
        if name not in chosen:
            warnings.warn(member_left_out(name, NO_TIME), stacklevel=2)
    kept_specs = [spec for spec in specs if spec.name in chosen]
    kept_names = [name for name in names if name in chosen]
    return kept_specs, kept_names, sum(seconds[name] for name in chosen)


def fit_for_many_labels(
    rows: TrainingRows, specs: Sequence[MethodSpec], are_tuned: bool, with_trees: bool, seed: int
) -> tuple[dict[str, MultiLabelClassifier], CandidateRanking, Array, CSR]:
    """Fit the members and the sources, and a ranker of the candidates that they give unseen rows.

    Returns the members, the ranking, and some rows' positions with their out-of-fold scores.
    """
    vocabulary = Vocabulary.of(rows) if has_label_texts(rows) else None
    specs, names, fit_seconds = _within_budget(rows, specs, vocabulary, seed)
    n_folds = int(np.clip(len(rows.labels) // _RANKER_ROWS, *_FOLD_COUNTS))
    rows_for_positives = _RANKER_POSITIVES * len(rows.labels) // max(rows.labels.present.nnz, 1)
    splits = _first_splits(rows.split(n_folds, seed), min(_RANKER_ROWS, rows_for_positives))
    splits = [(fit, out[sample_rows(len(out), _MOST_ROWS_OF_A_FOLD, seed)]) for fit, out in splits]
    tuning_split = splits[0] if splits and are_tuned else None
    settings, hurried = [], []
    for spec in specs:
        pace = Pace()
        with within((_SOURCES_SHARE * time_left() - 2 * fit_seconds) / len(specs)):
            settings.append(_settings(spec, rows, tuning_split, seed, pace))
        hurried += [spec.name] if pace.is_cut else []
    if len(splits) > 1 and (len(splits) + 1) * fit_seconds > _SOURCES_SHARE * time_left():
        splits = splits[: max(int(_SOURCES_SHARE * time_left() / fit_seconds) - 1, 1)]
        hurried.append("the ranker")
    if hurried:
        warnings.warn(member_searches_cut(hurried), stacklevel=2)
    mixes = [mix_of(spec, rows) for spec in specs]

    def fit(part: TrainingRows) -> tuple[list[MultiLabelClassifier], Sources]:
        members = []
        for spec, chosen in zip(specs, settings, strict=True):
            members.append(spec.trainer(rows_for(spec, part), seed).fit(chosen))
        return members, Sources.fit(part, vocabulary, names, seed)

    def evidence_of(split: Split) -> list[Evidence]:
        train, held_out = split
        members, sources = fit(rows.take(train))
        X = rows.X[held_out]
        return list(sources.evidence(X, _scorer(members, mixes, X)))

    with within(time_left() - MARGIN * fit_seconds):
        ranker, positions, scores = _fit_ranker(rows, splits, evidence_of, with_trees, seed, True)
    members, sources = fit(rows)
    named = {spec.name: member for spec, member in zip(specs, members, strict=True)}
    return named, CandidateRanking(sources, ranker, False), positions, best_of(scores, KEPT_SCORES)


def fit_for_label_texts(
    rows: TrainingRows, positions: Array, probabilities: Array, with_trees: bool, seed: int
) -> tuple[CandidateRanking, Array, Array]:
    """Learn to refine a stack by the labels' texts, from its out-of-fold scores of some rows.

    Returns the ranking, and some rows' positions with their refined out-of-fold scores.
    """
    vocabulary = Vocabulary.of(rows)
    names = [name for name in _source_names(rows, vocabulary) if name in _ON_LABEL_TEXTS]
    place_of = np.full(len(rows.labels), -1)
    place_of[positions] = np.arange(len(positions))
    splits = [(fit, out[place_of[out] >= 0]) for fit, out in rows.split(_FOLD_COUNTS[0], seed)]
    splits = [(fit, out) for fit, out in splits if out.size] or [(positions, positions)]

    def evidence_of(split: Split) -> list[Evidence]:
        train, held_out = split
        sources = Sources.fit(rows.take(train), vocabulary, names, seed)
        member_scores = _best_of_rows(probabilities[place_of[held_out]])
        return list(sources.evidence(rows.X[held_out], member_scores))

    ranker, scored, scores = _fit_ranker(rows, splits, evidence_of, with_trees, seed, False)
    ranking = CandidateRanking(Sources.fit(rows, vocabulary, names, seed), ranker, True)
    return ranking, scored, _overlaid(probabilities[place_of[scored]], scores)


def _fit_ranker(
    rows: TrainingRows,
    splits: Sequence[Split],
    evidence_of: Callable[[Split], list[Evidence]],
    with_trees: bool,
    seed: int,
    scores_few_rows: bool,
) -> tuple[Ranker, Array, CSR]:
    """Fit a ranker to the splits' held-out rows. Return it, and some of their unseen scores."""
    if not splits:  # there is one row, or one group, so nothing can be held out
        every_row = np.arange(len(rows.labels))
        splits = [(every_row, every_row[:_MOST_ROWS_OF_A_FOLD])]
    evidence = Evidence.stacked([part for split in splits for part in evidence_of(split)])
    positions = np.concatenate([held_out for _, held_out in splits])
    held_out = rows.take(positions)
    inner = held_out.split(_RANKER_FOLDS, seed)
    if scores_few_rows:
        inner = _first_splits(inner, _SCORED_ROWS)
    Y, fitted = held_out.labels.present, None
    if with_trees:
        with unless_out_of_time("the second model's trees", _TREES_SHARE):
            fitted = cross_fit_ranker(evidence, Y, inner, True, seed)
    ranker, scores = fitted or cross_fit_ranker(evidence, Y, inner, False, seed)
    return ranker, np.concatenate([positions[:0], *(positions[test] for _, test in inner)]), scores


def _first_splits(splits: list[Split], n_rows: int) -> list[Split]:
    """Keep as many of the splits as it takes to hold out so many rows."""
    n_held_out = np.cumsum([len(held_out) for _, held_out in splits])
    return splits[: np.searchsorted(n_held_out, n_rows) + 1]


def _settings(
    spec: MethodSpec, rows: TrainingRows, split: Split | None, seed: int, pace: Pace
) -> dict:
    """Tune a member on a split. Without one, take the middle of each of its ranges."""
    rows = rows_for(spec, rows)
    axes = spec.trainer(rows, seed).axes(spec.search_space())
    if split is None or not axes:
        return middle_settings(axes)
    train, held_out = split
    trainer = spec.trainer(rows.take(train), seed)
    fold = Fold(trainer, rows.X[held_out], rows.labels.take(held_out), split)
    return search(
        axes, [fold], _PooledPrecisionOfBest(), top_k=KEPT_SCORES, pace=pace
    ).best.settings


class _PooledPrecisionOfBest:
    """Judges a member by the average precision of one ranking of all its rows' best scores."""

    def measure(self, validation: Validation) -> float:
        truth, scores = validation.labels.present, validation.scores
        is_true = marks_at(truth, scores)
        return pooled_precision(is_true, scores.data) * is_true.sum() / max(truth.nnz, 1)

    def combine(self, measurements: Sequence[float]) -> Score:
        precision = float(np.mean(measurements))
        return Score(precision, merit=precision)


def _scorer(members: Members, mixes: Mixes, X: Matrix) -> MemberScores:
    def member_scores(rows: slice) -> list[CSR]:
        scores = []
        for member, mix in zip(members, mixes, strict=True):
            scores.append(kept_scores(member, features_for(mix, X[rows]), KEPT_SCORES))
        return scores

    return member_scores


def _terms_of(X: Matrix) -> CSR:
    """Return the rows without any encoder's vectors, with unit length."""
    return unit_length(X.mixed(0) if isinstance(X, TextRows) else X)


def _best_of_rows(probabilities: Array) -> MemberScores:
    return lambda rows: [best_of(probabilities[rows], KEPT_SCORES)]


def _overlaid(probabilities: Array, ranked: CSR) -> Array:
    """Return a copy of the probabilities, with the ranked candidates' in their cells."""
    probabilities = probabilities.copy()
    probabilities[rows_of_entries(ranked), ranked.indices] = ranked.data
    return probabilities


def _fields_of(instance: Any) -> dict[str, Any]:
    """Return a dataclass's fields, without the caches that `vars` would add."""
    return {field.name: getattr(instance, field.name) for field in fields(instance)}
