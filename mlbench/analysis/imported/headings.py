"""What the words in a score table's header, title and margins mean."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from mlbench.analysis.imported.abbreviations import REVERSING_WORDS, known_direction
from mlbench.analysis.scores import OWN_RULE
from mlbench.data.catalogue.registry import registry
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
_DURATION = re.compile(r"\b((run|wall)?time|duration|elapsed|latency|(milli)?seconds|minutes)\b")
_NUMBERED = re.compile(r"((fold|split|seed|run|repeat|repetition|trial|resample) ?)?\d+")
# Beside one of our metrics' names, these make it another metric.
_QUALIFIERS = {
    *("accuracy", "macro", "micro", "averaged", "weighted", "train", "training"),
    *("error", "errors", "err", "rank", "ranks", "gap", "regret", *REVERSING_WORDS),
}
# They only join the words of a title, as in `Ranks by AUC`.
_JOINING = {"by", "in", "of", "on", "the"}
_VALUE = re.compile(r"|value|score|mean|result")
_NOT_TEST = re.compile(r"train(ing)?|val(id(ation)?)?|dev")

NO_SCORES = (
    "found no scores. Give a row for each dataset and a column for each method, or the columns "
    "dataset, method, metric and value."
)
LEFT_OUT_ROWS = "these rows were left out, as no test scores of a dataset"


def words(text: str) -> str:
    """Reduce a heading to its words, in lower case."""
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


def role_of(heading: str) -> str | None:
    """Tell whether a heading names the dataset, method, metric, fold or seed."""
    # A corner such as "dataset \ method" names the rows first.
    plain = words(re.split(r"[\\/]", heading)[0])
    return next((role for role, names in _ROLES.items() if re.fullmatch(names, plain)), None)


def is_summary(name: str) -> bool:
    """Tell whether a name is like `mean`, `total` or `average rank`."""
    return _SUMMARY.fullmatch(words(name)) is not None


def is_no_test(repeat: str) -> bool:
    """Tell whether a fold's or seed's name marks a summary, or a score on other rows."""
    return is_summary(repeat) or _NOT_TEST.fullmatch(words(repeat)) is not None


def holds_statuses(heading: str, cells: Iterable[str]) -> bool:
    """Tell whether a column says how each run ended, as that of `Results.to_frame` does."""
    return heading == "status" and set(cells) <= {"ok", "failed", "skipped"}


def describes_datasets(heading: str) -> bool:
    """Tell whether a heading is like `labels` or `density`, which are no scores."""
    return _DESCRIPTIVE.fullmatch(words(heading)) is not None


def without_mean(heading: str) -> str:
    """Drop the word from a heading such as `lrml mean` or `mean_lrml`."""
    return re.sub(r"(?i)^mean[\W_]+(?=\w)|(?<=[\w)])[ _.-]+\(?mean\)?$", "", heading)


def deviation_owner(heading: str) -> str | None:
    """Return the rest of a heading such as `lrml std`, or None if it is no deviation's."""
    rest, found = _DEVIATION.subn("", words(heading))
    return words(rest) if found and "+" not in heading[-4:] else None


def is_time(metric: str) -> bool:
    """Tell whether a metric's name is that of a running time."""
    return _TIME.fullmatch(words(metric)) is not None


def sounds_like_a_duration(metric: str) -> bool:
    """Tell whether a metric's name suggests a length of time, of training or anything else."""
    return _DURATION.search(words(metric)) is not None


def numbers_a_repeat(heading: str) -> bool:
    """Tell whether a heading is like `3`, `3.0` or `fold 3`."""
    heading = heading.removesuffix(".0")
    return _NUMBERED.fullmatch(words(heading)) is not None and "." not in heading.strip(".")


def leaning_to_methods(names: Iterable[str]) -> int:
    """Count how many more of the names are our methods' than our datasets'."""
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
        plain = _DIRECTION.sub("", text).replace(OWN_RULE, "").strip()
        name = _PERCENT.sub("", plain).strip()
        tested = our_spelling(re.sub(r"(?i)^test[\W_]+", "", without_mean(name)))
        return cls(
            tested if is_known(tested) else our_spelling(name),
            name != plain,
            higher,
        )


def mentioned_metric(text: str) -> str | None:
    """Find the one metric of ours that a title names, unless its words make it another."""
    parts = [word for word in words(text).split() if word not in _JOINING]
    found, at = set(), 0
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


def metric_of(in_row: str, heading: str, stated: MetricName) -> MetricName:
    """Combine what a score's row, its column and the table as a whole say of its metric."""
    of_column = MetricName.read(heading)
    if _VALUE.fullmatch(words(of_column.name)):
        found = MetricName.read(in_row) if in_row else stated
        return replace(found, percent=found.percent or of_column.percent or stated.percent)
    return MetricName.read(f"{in_row} {heading}".strip())


def stated_metric(
    titles: Sequence[str], stem: str, may_guess: bool, notes: list[str]
) -> MetricName:
    """Read what a table's corner or title, or else the stem of its file's name, says of it."""
    marks = [MetricName.read(text) for text in titles]
    directions = [mark.higher_is_better for mark in marks]
    # A corner such as `RL` names a metric too, though none of ours.
    directions += [known_direction(mark.name) for mark in marks if not is_known(mark.name)]
    direction = next((each for each in directions if each is not None), None)
    guesses = [(text, mentioned_metric(text)) for text in titles]
    of_file = MetricName.read(re.sub(r"(?i)[\W_]*(results?|table)[\W_]*", "", stem)).name
    if is_known(of_file) and len(words(stem)) > 2 and not re.search(r"\bp\d", words(stem)):
        guesses.append((stem, of_file))
    text, name = next(((text, name) for text, name in guesses if name and may_guess), ("", ""))
    if name:
        notes.append(f"its scores were taken for {name}, from '{text.strip()}'.")
    return MetricName(name, any(mark.percent for mark in marks), direction)


def deviation_columns(header: Mapping[int, str], is_long: bool, notes: list[str]) -> dict[int, int]:
    """Map each column of scores that has a column of deviations to it."""
    owners = {at: deviation_owner(heading) for at, heading in header.items()}
    scores = {words(without_mean(header[at])): at for at in header if owners[at] is None}
    plain = [at for name, at in scores.items() if _VALUE.fullmatch(name)]
    found = {}
    for at, owner in owners.items():
        if owner and owner in scores:
            found[scores[owner]] = at
        elif owner == "" and is_long and (plain or at - 1 in scores.values()):
            found[plain[0] if plain else at - 1] = at
    if found:
        names = ", ".join(header[at] for at in found.values())
        notes.append(f"these columns were taken for deviations: {names}.")
    return found
