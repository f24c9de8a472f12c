"""Choosing how much of a text's weight goes to an encoder's vectors, and how much to TF-IDF."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from mlbench._utils.errors import TooLargeError
from mlbench.estimator.pace import DRAFT_SHARE, Pace
from mlbench.estimator.search import SearchResult, Trial
from mlbench.estimator.trainer import Trainer
from mlbench.notes.training import mix_left_out

# The vectors' share, or None where there is nothing to mix.
Mix = float | None

# Each part alone and their even mix are always tried. The best's neighbours are tried after them.
_FIRST_MIXES = 0.0, 0.5, 1.0
_STEP = 0.25
_MIXES = 0.0, 0.25, 0.5, 0.75, 1.0


def trainers_by_mix(trainer: Trainer, fixed: Mix) -> Iterator[tuple[Mix, Trainer]]:
    """Yield each mix that may be tried, with its trainer. Some are too wide for some methods."""
    if not trainer.awaits_mix:
        yield None, trainer
        return
    if fixed is not None:
        yield fixed, trainer.mixed(fixed)
        return
    possible, errors = [], []
    has_terms = trainer.rows.X.terms.shape[1] > 0
    for mix in _MIXES if has_terms else [1.0]:
        try:
            mixed = trainer.mixed(mix)
        except TooLargeError as error:
            errors.append(error)
            continue
        possible.append(mix)
        yield mix, mixed
    if not possible:
        raise errors[-1]
    if errors:
        warnings.warn(mix_left_out(possible, str(errors[0])), stacklevel=2)


def likeliest_mix(mixes: Sequence[Mix]) -> Mix:
    """Return the mix to take if there is no time to compare them: the most even one."""
    return min(mixes, key=lambda mix: abs((mix or 0.0) - 0.5))


def search_mixes(
    mixes: Sequence[Mix], search_mix: Callable[[Mix], SearchResult], key: str, pace: Pace
) -> tuple[Mix, SearchResult]:
    """Search at the promising mixes. Return the best, with a result that has all their trials.

    Of equally good mixes the least wins, since TF-IDF alone needs no encoder. A trial's settings
    have its mix under `key`.
    """
    if len(mixes) == 1:
        return mixes[0], search_mix(mixes[0])
    results: dict[float, SearchResult] = {}

    def best_after(trying: Sequence[float]) -> float:
        for mix in trying:
            if mix in mixes and (not results or pace.affords(DRAFT_SHARE)):
                results[mix] = search_mix(mix)
        best = max(sorted(results), key=lambda mix: results[mix].best.score.merit)
        for mix in results.keys() - {best}:  # the others' drafts would only hold memory
            results[mix] = replace(results[mix], drafts=[])
        return best

    def with_mix(mix: float, trial: Trial) -> Trial:
        return replace(trial, settings={key: mix, **trial.settings})

    first = best_after(_FIRST_MIXES)
    best = best_after([first - _STEP, first + _STEP])
    trials = [with_mix(mix, trial) for mix in sorted(results) for trial in results[mix].trials]
    return best, SearchResult(with_mix(best, results[best].best), results[best].drafts, trials)
