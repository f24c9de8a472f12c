"""What the words in a score table's header, title and margins mean."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from mlbench.datasets.registry import registry
from mlbench.methods.registry import METHODS
from mlbench.metrics.names import is_known, our_spelling

_ROLES = {
    "dataset": r"(data ?set|data|task|problem|benchmark|corpus)s?( name| id)?",
    "method": r"(method|classifier|clf|algorithm|algo|model|estimator|learner|approach)s?( name)?",
    "metric": r"(metric|measure|criterion)s?( name)?",
    "fold": r"(fold|split)( id)?",
    "seed": r"(seed|run|repeat|repetition|trial|resample)( id)?",
}
_DEVIATION = re.compile(r"\b(std dev|stddev|stdev|std|sd|(standard )?deviation)\b")
_SUMMARY = re.compile(
    r"(average|avg|ave|mean|median|overall|friedman)( .*)?|ranks?|total|sum|std|sd|min|max|best"
    r"|w t l|wins?( .*)?|p( value)?"
)
_DESCRIPTIVE = re.compile(
    r"id|no|nr|index|(n |num )?(labels|features|attributes|instances|examples|samples|classes)"
    r"|(label )?(cardinality|density)|distinct"
)
_PERCENT = re.compile(
    r"[(\[]\s*(in\s+)?(%|percent)\s*[)\]]|\bin\s+(%|percent)|(?<![\d\s])\s*%\s*$", re.I
)
_DIRECTION = re.compile(r"\(?(?:([↑↓])|(lower|smaller|higher|larger) is better)\)?", re.IGNORECASE)
_TIME = re.compile(r"((fit|train|training|run|cpu|wall) ?)?(time|seconds)( s| sec| seconds)?")
_COST = re.compile(r".*\b(loss|error|err|time|runtime|seconds|cost|memory|hl|rmse|mse|mae)\b.*")
# Beside one of our metrics' names, these make it another metric.
_QUALIFIERS = {"accuracy", "error", "macro", "micro", "averaged", "weighted", "train", "training"}


def words(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def role_of(heading: str) -> str | None:
    # A corner such as "dataset \ method" names the rows first.
    plain = words(re.split(r"[\\/]", heading)[0])
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, plain)), None)


def is_summary(name: str) -> bool:
    return _SUMMARY.fullmatch(words(name)) is not None


def describes_datasets(heading: str) -> bool:
    return _DESCRIPTIVE.fullmatch(words(heading)) is not None


def without_mean(heading: str) -> str:
    return re.sub(r"(?i)^mean[\W_]+(?=\w)|(?<=[\w)])[ _.-]+\(?mean\)?$", "", heading)


def deviation_owner(heading: str) -> str | None:
    """The rest of a heading such as `lrml std` or `std_lrml`; None if it is no deviation's."""
    rest, found = _DEVIATION.subn("", words(heading))
    return words(rest) if found and "+" not in heading[-4:] else None


def is_time(metric: str) -> bool:
    return _TIME.fullmatch(words(metric)) is not None


def sounds_like_a_cost(metric: str) -> bool:
    return _COST.fullmatch(words(metric)) is not None


def leaning_to_methods(names: Iterable[str]) -> int:
    """How many more of the names are our methods' than our datasets'."""
    known = registry()
    return sum((name in METHODS) - (name in known) for name in map(str.casefold, names))


@dataclass(frozen=True)
class MetricName:
    """`name` is empty if the table does not say."""

    name: str
    percent: bool = False
    higher_is_better: bool | None = None

    @classmethod
    def read(cls, text: str) -> "MetricName":
        """Read `Hamming loss (%) ↓` or `test_f1_micro`."""
        said = _DIRECTION.search(text)
        higher = said and (said[1] or said[2]).lower() in ("↑", "higher", "larger")
        plain = _DIRECTION.sub("", text).strip()
        name = _PERCENT.sub("", plain).strip()
        tested = our_spelling(re.sub(r"(?i)^test[\W_]+", "", without_mean(name)))
        return cls(tested if is_known(tested) else our_spelling(name), name != plain, higher)


def mentioned_metric(text: str) -> str | None:
    """Find the one metric of ours that a title names, unless its words make it another."""
    parts, found, at = words(text).split(), set(), 0
    while at < len(parts):
        phrases = ((n, our_spelling(" ".join(parts[at : at + n]))) for n in (3, 2, 1))
        length, name = next(((n, name) for n, name in phrases if is_known(name)), (1, None))
        around = {*parts[max(at - 1, 0) : at], *parts[at + length : at + length + 1]}
        if name and (around & _QUALIFIERS or re.search(r"\b1\s*[-−]\s*\D", text)):
            return None
        found.add(name)
        at += length
    names = list(filter(None, found))
    return names[0] if len(names) == 1 else None
