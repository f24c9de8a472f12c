"""What the words in a score table's header and margins mean."""

import re
from collections.abc import Iterable

from mlbench.data.catalogue.registry import registry
from mlbench.methods.registry import METHODS

# Each pattern is matched against the whole of a heading's `words`.
_ROLES = {
    "dataset": re.compile(r"(data ?set|data|task|problem|benchmark|corpus)s?( name| id)?"),
    "method": re.compile(
        r"(method|classifier|clf|algorithm|algo|model|estimator|learner|approach)s?( name)?"
    ),
    "metric": re.compile(r"(metric|measure|criterion)s?( name)?"),
    "fold": re.compile(r"(fold|split)( id)?"),
    "seed": re.compile(r"(seed|run|repeat|repetition|trial|resample)( id)?"),
}
_SUMMARY = re.compile(
    r"(average|avg|ave|mean|median|overall|friedman)( .*)?|ranks?|total|sum|std|sd|min|max|best"
    r"|w t l|wins?( .*)?|p( value)?"
)
_DESCRIPTIVE = re.compile(
    r"id|no|nr|index|(n |num )?(labels|features|attributes|instances|examples|samples|classes)"
    r"|(label )?(cardinality|density)|distinct"
)
_NUMBERED = re.compile(r"((fold|split|seed|run|repeat|repetition|trial|resample) ?)?\d+")
_VALUE = re.compile(r"|value|score|mean|result")
_NOT_TEST = re.compile(r"train(ing)?|val(id(ation)?)?|dev")
_DEVIATION = re.compile(r"\b(std dev|stddev|stdev|std|sd|(standard )?deviation)\b")
_TIME = re.compile(r"((fit|train|training|run|cpu|wall) ?)?(time|seconds)( s| sec| seconds)?")
_DURATION = re.compile(r"\b((run|wall)?time|duration|elapsed|latency|(milli)?seconds|minutes)\b")


def words(text: str) -> str:
    """Reduce a heading to its words, in lower case."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def role_of(heading: str) -> str | None:
    """Tell whether a heading names the dataset, method, metric, fold or seed."""
    # A corner such as "dataset \ method" names the rows first.
    plain = words(re.split(r"[\\/]", heading)[0])
    for role, pattern in _ROLES.items():
        if pattern.fullmatch(plain):
            return role
    return None


def is_summary(name: str) -> bool:
    """Tell whether a name is like `mean`, `total` or `average rank`."""
    return _SUMMARY.fullmatch(words(name)) is not None


def is_no_test(repeat: str) -> bool:
    """Tell whether a fold's or seed's name marks a summary, or a score on other rows."""
    return is_summary(repeat) or _NOT_TEST.fullmatch(words(repeat)) is not None


def describes_datasets(heading: str) -> bool:
    """Tell whether a heading is like `labels` or `density`, which are no scores."""
    return _DESCRIPTIVE.fullmatch(words(heading)) is not None


def is_plain_value(heading: str) -> bool:
    """Tell whether a heading is like `value` or `score`, which names no metric."""
    return _VALUE.fullmatch(words(heading)) is not None


def numbers_a_repeat(heading: str) -> bool:
    """Tell whether a heading is like `3`, `3.0` or `fold 3`."""
    heading = heading.removesuffix(".0")
    return _NUMBERED.fullmatch(words(heading)) is not None and "." not in heading.strip(".")


def without_mean(heading: str) -> str:
    """Drop the word from a heading such as `lrml mean` or `mean_lrml`."""
    return re.sub(r"(?i)^mean[\W_]+(?=\w)|(?<=[\w)])[ _.-]+\(?mean\)?$", "", heading)


def deviation_owner(heading: str) -> str | None:
    """Return the other words of a heading such as `lrml std`, or None if it is no deviation's."""
    rest, n_found = _DEVIATION.subn("", words(heading))
    is_a_method = "+" in heading[-4:]  # as `BR+SD` is
    return words(rest) if n_found and not is_a_method else None


def is_time(name: str) -> bool:
    """Tell whether a metric's name is that of a running time."""
    return _TIME.fullmatch(words(name)) is not None


def sounds_like_a_duration(name: str) -> bool:
    """Tell whether a metric's name suggests a length of time, of training or anything else."""
    return _DURATION.search(words(name)) is not None


def leaning_to_methods(names: Iterable[str]) -> int:
    """Count how many more of the names are our methods' than our datasets'."""
    datasets = registry()
    return sum((name in METHODS) - (name in datasets) for name in map(str.casefold, names))
