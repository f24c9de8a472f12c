"""Whether higher or lower is better, for the metrics that only a score table has."""

from collections.abc import Collection, Iterable, Mapping

from mlbench.analysis.tables.headings import sounds_like_a_cost, sounds_like_a_gain
from mlbench.errors import InputError, unknown_name
from mlbench.metrics.names import higher_is_better, is_known, our_spelling
from mlbench.wording import option


def stated_directions(texts: Iterable[str], metrics: Collection[str]) -> dict[str, bool]:
    """Read `METRIC=higher` and `METRIC=lower`."""
    by_case = {name.casefold(): name for name in metrics}
    stated = {}
    for text in texts:
        written, _, word = text.rpartition("=")
        if not written or word not in ("higher", "lower"):
            raise InputError(
                f"{option('better')} takes METRIC=higher or METRIC=lower, but got '{text}'."
            )
        if (name := by_case.get(our_spelling(written).casefold())) is None:
            raise unknown_name("metric", written, metrics)
        stated[name] = word == "higher"
        if is_known(name) and stated[name] != higher_is_better(name):
            raise InputError(f"{_better(name, stated[name])}: that is not so. Leave it out.")
    return stated


def directions(
    metrics: Collection[str], stated: Mapping[str, bool], lower: bool, notes: list[str]
) -> dict[str, bool]:
    """Tell for each metric whether higher is better, with a note wherever that is a guess.

    `lower` says that lower is better for all the metrics that are neither known nor `stated`.
    """
    unknown = [name for name in metrics if not is_known(name) and name not in stated]
    guessed = {name: not lower and not sounds_like_a_cost(name) for name in unknown}
    said = guessed | dict(stated)
    found = {name: higher_is_better(name) if is_known(name) else said[name] for name in metrics}
    lower_option = option("lower-is-better", True)
    if lower and all(found.values()):
        raise InputError(
            f"Higher is better for {', '.join(metrics)}. {lower_option} is for metrics that "
            "mlbench does not know."
        )
    gains = list(filter(sounds_like_a_gain, unknown))
    if lower and 0 < len(gains) < len(unknown):
        cost = next(name for name in unknown if name not in gains)
        raise InputError(
            f"{lower_option} would apply to {gains[0]} as well as {cost}. In its place, name "
            f"each metric that it is meant for, as with {_better(cost, False)}."
        )
    for higher in (True, False) if not lower or len(unknown) > 1 else ():
        if names := [name for name in unknown if guessed[name] == higher]:
            notes.append(
                f"{'Higher' if higher else 'Lower'} was taken to be better for {', '.join(names)}, "
                "which mlbench does not know. If that is wrong, the ranks are reversed: give "
                f"{_better(names[0], not higher)}."
            )
    return found


def _better(metric: str, higher: bool) -> str:
    text = f"{metric}={'higher' if higher else 'lower'}"
    return option("better", text, quote=not metric.replace("-", "_").isidentifier())
