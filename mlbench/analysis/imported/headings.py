"""What the words in a score table's header and margins mean, and which metrics they name."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from mlbench.analysis.scores import KINDS_OF_TIME, OWN_RULE
from mlbench.data.catalogue.registry import registry
from mlbench.methods.registry import METHODS
from mlbench.metrics.names import higher_is_better, is_known, our_spelling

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
# What our own tables add to the name of a metric.
_OUR_REMARKS = re.compile("|".join(map(re.escape, [OWN_RULE, *KINDS_OF_TIME.values()])))
_TIME = re.compile(r"((fit|train|training|run|cpu|wall) ?)?(time|seconds)( s| sec| seconds)?")
_DURATION = re.compile(r"\b((run|wall)?time|duration|elapsed|latency|(milli)?seconds|minutes)\b")


# Each pattern must match a whole name, in lower case and without spaces or punctuation. A name
# that the field uses both ways is in none: `Hamming` is a loss in Mulan and a score in MEKA.
_AVERAGE = r"(micro|macro|mi|ma|weighted|samples?|example|instance|label|eb|mean|avg|average)"
_GAIN = (
    r"(f1|f2|f1score|fscore|fmeasure|f1measure|precision|prec|recall|rec|accuracy|acc|jaccard"
    r"|auc|auroc|aucroc|rocauc|auprc|aupr|aucpr|prauc|ap|averageprecision)"
)
_GAINS_TO_ONE = re.compile(
    rf"{_AVERAGE}?{_GAIN}{_AVERAGE}?|map|lrap|avepre|avgpre|aveprec|mif|maf|[co]f1|iou|mrr"
    r"|(subset|hamming|balanced)(accuracy|acc)|hammingscore|emr|exactmatchratio"
    r"|(p|r|rp|psp|psr|psn|ndcg|psndcg|map|f1|precision|recall)(at)?(\d+|k)|ndcg"
)
_COSTS_TO_ONE = re.compile(r"hl|hloss|hamloss|rl|rloss|oe|oneerr|ece|mce|fpr|fnr|errorrate")
_OTHER_GAINS = re.compile(r"mcc|kappa|r2|loglikelihood|throughput|speedup")
_OTHER_COSTS = re.compile(
    r"cov|cvg|nll|bce|crossentropy|negativeloglikelihood|perplexity|mse|rmse|mae|err"
    r"|(peak)?memory([kmg]i?b)?"
)
# The last word says what is measured, as in `margin loss`, and a unit may follow it.
_ENDS_IN_A_COST = re.compile(
    r"(.* )?(loss|logloss|errors?|(run|wall|cpu|fit|train)?time|duration|latency|(milli)?seconds"
    r"|minutes)( (in )?(ms|s|sec|seconds|min|minutes|h|hours))?"
)
# Such a word turns a quantity round, as in scikit-learn's `neg_log_loss`.
_REVERSING_WORDS = {
    *("neg", "negative", "negated", "minus", "inv", "inverse"),
    *("reduction", "decrease", "drop", "gain", "saved", "improvement"),
}
# In `1 - error`, `accuracy over time` and `rows/seconds`, the last word is not what is measured.
_RELATING_WORDS = {"1", "per", "over", "vs", "versus", "against", "without"}
# Beside the name of one of our metrics, these make it another metric.
_QUALIFIERS = {
    *("accuracy", "macro", "micro", "averaged", "weighted", "train", "training"),
    *("error", "errors", "err", "rank", "ranks", "gap", "regret", *_REVERSING_WORDS),
}
# These only join the words of a title, as in `Ranks by AUC`.
_JOINING_WORDS = {"by", "in", "of", "on", "the"}

_PERCENT = re.compile(
    r"[(\[]\s*(in\s+)?(%|percent)\s*[)\]]|\bin\s+(%|percent)|(?<![\d\s])\s*%\s*$", re.IGNORECASE
)
_DIRECTION = re.compile(r"\(?(?:([↑↓])|(lower|smaller|higher|larger) is better)\)?", re.IGNORECASE)
_LIKE_A_FRACTION = re.compile(r"score$|acc|f1|auc|precision|recall|map$", re.IGNORECASE)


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


# Metrics as papers and other tools name them


@dataclass(frozen=True)
class MetricName:
    """What a table says of a metric. Where it is silent, the name is "" or the direction None."""

    name: str
    is_percent: bool = False
    higher_is_better: bool | None = None

    @classmethod
    def read(cls, text: str) -> "MetricName":
        """Read `Hamming loss (%) ↓` or `test_f1_micro`."""
        is_higher = None
        if direction := _DIRECTION.search(text):
            is_higher = (direction[1] or direction[2]).lower() in ("↑", "higher", "larger")
        with_unit = _OUR_REMARKS.sub("", _DIRECTION.sub("", text)).strip()
        written = _PERCENT.sub("", with_unit).strip()
        # `mean` and `test` are dropped only where one of our metrics remains.
        core = our_spelling(re.sub(r"(?i)^test[\W_]+", "", without_mean(written)))
        name = core if is_known(core) else our_spelling(written)
        return cls(name, written != with_unit, is_higher)


def names_our_metric(text: str) -> bool:
    return is_known(MetricName.read(text).name)


def metric_of(in_row: str, heading: str, of_table: MetricName) -> MetricName:
    """Combine what a score's row, its column and the table as a whole say of its metric."""
    of_column = MetricName.read(heading)
    if not is_plain_value(of_column.name):
        return MetricName.read(f"{in_row} {heading}".strip())
    found = MetricName.read(in_row) if in_row else of_table
    return replace(
        found, is_percent=found.is_percent or of_column.is_percent or of_table.is_percent
    )


def marks_in(titles: Sequence[str]) -> MetricName:
    """Read the unit and the direction that a table's corner and title give its scores."""
    marks = [MetricName.read(title) for title in titles]
    directions = [mark.higher_is_better for mark in marks]
    # A corner such as `RL` has a direction too, though it is no name of ours.
    directions += [known_direction(mark.name) for mark in marks if not is_known(mark.name)]
    direction = next((is_higher for is_higher in directions if is_higher is not None), None)
    return MetricName("", any(mark.is_percent for mark in marks), direction)


def metric_in_title(title: str) -> str | None:
    """Find the one metric of ours that a title names, unless its words make it another."""
    if re.search(r"\b1\s*[-−]\s*\D", title):  # as in `1 - Hamming loss`
        return None
    parts = [word for word in words(title).split() if word not in _JOINING_WORDS]
    found = set()
    start = 0
    while start < len(parts):
        end = start + 1
        for length in (3, 2, 1):
            name = our_spelling(" ".join(parts[start : start + length]))
            if is_known(name):
                end = start + length
                neighbours = {*parts[max(start - 1, 0) : start], *parts[end : end + 1]}
                if neighbours & _QUALIFIERS:
                    return None
                found.add(name)
                break
        start = end
    return found.pop() if len(found) == 1 else None


def metric_in_file_name(stem: str) -> str | None:
    """Find the metric of ours after which a file is named, as `ranking_loss_results` is."""
    name = MetricName.read(re.sub(r"(?i)[\W_]*(results?|table)[\W_]*", "", stem)).name
    # `p2` is more often a page or a part than the precision at 2.
    is_telling = len(words(stem)) > 2 and not re.search(r"\bp\d", words(stem))
    return name if is_known(name) and is_telling else None


def known_direction(name: str) -> bool | None:
    """Tell whether higher is better for a metric of this name, or return None if it is unknown."""
    if re.match(r"\s*(1\s*)?[-−/]\s*[^\W\d]", name):  # as in `-loss`, `1 - AUC` and `1/MSE`
        return None
    if is_known(our_spelling(name)):
        return higher_is_better(our_spelling(name))
    measured = _measured_words(name)
    squeezed = measured.replace(" ", "")
    if _GAINS_TO_ONE.fullmatch(squeezed) or _OTHER_GAINS.fullmatch(squeezed):
        return True
    if _COSTS_TO_ONE.fullmatch(squeezed) or _OTHER_COSTS.fullmatch(squeezed):
        return False
    is_turned = not _REVERSING_WORDS.isdisjoint(measured.split())
    # A slash before another word is a ratio, but `test/loss` only says which rows were scored.
    is_ratio = "/" in name and " " in measured
    is_relation = is_ratio or not _RELATING_WORDS.isdisjoint(measured.split())
    if _ENDS_IN_A_COST.fullmatch(measured) and not (is_turned or is_relation):
        return False
    return None


def names_a_fraction(name: str) -> bool:
    """Tell whether this is the field's name for a metric that lies between 0 and 1."""
    squeezed = _measured_words(name).replace(" ", "")
    is_listed = _GAINS_TO_ONE.fullmatch(squeezed) or _COSTS_TO_ONE.fullmatch(squeezed)
    return bool(is_listed or _LIKE_A_FRACTION.search(name))


def sounds_like_a_metric(heading: str) -> bool:
    """Tell whether a heading names a metric, of ours or of the field's."""
    metric = MetricName.read(heading)
    has_direction = metric.higher_is_better is not None or known_direction(metric.name) is not None
    return has_direction or names_a_fraction(metric.name)


def _measured_words(name: str) -> str:
    """Return a name's words, without those that say which rows were scored."""
    return re.sub(r"^(mean )?(test|val|valid|validation|dev|train|training) (?=.)", "", words(name))
