"""Whether higher or lower is better for each metric. It is known or stated, and never guessed."""

from collections.abc import Collection, Iterable, Mapping, Sequence

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import listed, option
from mlbench.analysis.imported.metric_names import UNNAMED, known_direction
from mlbench.analysis.scores import TIMES, UNREPEATED, on_all_rows
from mlbench.metrics.names import higher_is_better, is_known, our_spelling

_IS_HIGHER = {"higher": True, "lower": False}


def directions(
    metrics: Sequence[str],
    from_sources: Mapping[str, bool],
    better: Iterable[str],
    other_metrics: Collection[str] = (),
) -> dict[str, bool]:
    """Tell for each metric whether higher is better, or ask.

    `from_sources` has what the tables and runs say. Each text of `better` is `higher` or `lower`,
    for every unknown metric; or `METRIC=higher` or `METRIC=lower`, for one of `metrics` or of the
    tables' `other_metrics`.
    """
    by_name, for_the_rest = _read_better(better, [*metrics, *other_metrics])
    stated = {**from_sources, **by_name}
    found, unknown = {}, []
    for name in metrics:
        is_higher = stated.get(name, known_direction(name))
        if is_higher is None:
            unknown.append(name)
            is_higher = for_the_rest
        found[name] = bool(is_higher)
    if unknown and for_the_rest is None:
        raise InputError(_ask_for_direction(unknown))
    if for_the_rest is not None and for_the_rest not in found.values():
        asked, actual = ("higher", "Lower") if for_the_rest else ("lower", "Higher")
        raise InputError(
            f"{actual} is better for {', '.join(metrics)}. {option('better', asked)} is for "
            "metrics that mlbench does not know."
        )
    return found


def directions_of_runs(metrics: Sequence[str]) -> dict[str, bool]:
    """Give the directions of those metrics that only runs have: times, and unrepeated rows."""
    found = {}
    for name in metrics:
        if name in TIMES:
            found[name] = False
        elif name.endswith(UNREPEATED):
            found[name] = higher_is_better(on_all_rows(name))
    return found


def _read_better(
    texts: Iterable[str], metrics: Collection[str]
) -> tuple[dict[str, bool], bool | None]:
    """Return the directions that are given by name, and any that is given for all the rest."""
    by_case = {name.casefold(): name for name in metrics}
    by_name, for_the_rest = {}, set()
    for text in texts:
        written, equals, word = text.rpartition("=")
        if word not in _IS_HIGHER or (equals and not written):
            raise InputError(
                f"{option('better')} takes higher, lower, METRIC=higher or METRIC=lower, but got "
                f"'{text}'."
            )
        if not written:
            for_the_rest.add(_IS_HIGHER[word])
            continue
        name = by_case.get(our_spelling(written).casefold())
        if name is None:
            raise unknown_name("metric", written, metrics)
        if is_known(name) and _IS_HIGHER[word] != higher_is_better(name):
            raise InputError(f"{_better_option(name, word)}: that is not so. Leave it out.")
        by_name[name] = _IS_HIGHER[word]
    if len(for_the_rest) > 1:
        raise InputError(
            f"{option('better')} got both higher and lower. Name each metric, as in "
            f"{_better_option('METRIC', 'lower')}."
        )
    return by_name, next(iter(for_the_rest), None)


def _ask_for_direction(unknown: list[str]) -> str:
    choices = f"{option('better', 'higher')} or {option('better', 'lower')}"
    if unknown == [UNNAMED]:
        return (
            "The scores do not say which metric they are, so higher or lower could be better. "
            f"Name it with {option('metric')}, or give {choices}."
        )
    message = f"Is higher or lower better for {listed(unknown)}? Give {choices}"
    if len(unknown) > 1:
        message += f", or say it of each, as in {_better_option(unknown[0], 'lower')}"
    return f"{message}."


def _better_option(metric: str, word: str) -> str:
    return option("better", f"{metric}={word}", quote=not metric.replace("-", "_").isidentifier())
