"""The metrics' names: ours, and other tools' spellings of them."""

import re
from collections.abc import Iterable

from mlbench._utils.errors import InputError, unknown_name
from mlbench.metrics.conventions import TOOLS
from mlbench.metrics.registry import ALIASES, ALL_METRICS, MODEL, find_metric

# Those on which the LRML paper compares methods.
PAPER_METRICS = ("micro-f1", "macro-f1", "hamming-loss", "auc", "top-1", "top-3", "top-5")

_OTHER_SPELLINGS = {
    "f1micro": "micro-f1",
    "f1macro": "macro-f1",
    "f1samples": "example-f1",
    "hloss": "hamming-loss",
    "rankloss": "ranking-loss",
    "exactmatch": "subset-accuracy",
    "avgprecision": "average-precision",
    "averageauc": "auc",
    "jaccardindex": "jaccard",
    "normalizedcoverage": "normalised-coverage",
    "brierscore": "brier",
    "labelrankingloss": "ranking-loss",
    "labelrankingaverageprecision": "average-precision",
    "accuracyexamplebased": "jaccard",
    "hamminglossexamplebased": "hamming-loss",
    "f1examplebased": "example-f1",
    "precisionexamplebased": "example-precision",
    "recallexamplebased": "example-recall",
    "aucrocmicro": "micro-auc",
    "aucrocmacro": "macro-auc",
    "auprcmicro": "micro-average-precision",
    "auprcmacro": "macro-average-precision",
}
# Each metric by its spellings, in lower case and without spaces or punctuation.
_BY_SPELLING = {re.sub("[-:]", "", name): name for name in (*ALL_METRICS, *ALIASES)}
_BY_SPELLING |= _OTHER_SPELLINGS
_K = "(?P<k>[1-9][0-9]{0,8})"
# The same for the metrics at k, where @ is spelt `at`. A bare `R2` is no recall.
_SPELLINGS_AT_K = {
    "top": re.compile(rf"(p|prec|precision|top)(at)?{_K}(acc\w*)?"),
    "ndcg": re.compile(rf"ndcg(at)?{_K}(acc\w*)?"),
    "recall": re.compile(rf"(rat|recall(at)?){_K}"),
    "psp": re.compile(rf"psp(at)?{_K}"),
}

_TITLES_AT_K = {"top": "Precision", "recall": "Recall", "psp": "PSP", "ndcg": "nDCG"}
_TITLES = {
    "auc": "AUC",
    "jaccard": "Jaccard index",
    "one-error": "One-error",
    "annotation-n-plus": "Annotation N+",
    "brier": "Brier score",
}


def higher_is_better(name: str) -> bool:
    """Tell a metric's direction. For one that mlbench does not know, higher is better."""
    metric = find_metric(name)
    return metric is None or metric.higher_is_better


def is_known(name: str) -> bool:
    return find_metric(name) is not None


def is_fraction(name: str) -> bool:
    """Tell whether a metric lies between 0 and 1, as an unknown one is taken to."""
    metric = find_metric(name)
    return metric is None or metric.is_fraction


def our_spelling(text: str) -> str:
    """Turn another tool's name for a metric, such as `P@3` or `Micro F1`, into ours.

    Text that names none of our metrics is only stripped.
    """
    spelling = re.sub(r"[\W_]", "", re.sub(r"@(?=\W*\d)", "at", text.casefold()))
    for family, pattern in _SPELLINGS_AT_K.items():
        if at_k := pattern.fullmatch(spelling):
            return f"{family}-{at_k['k']}"
    return _BY_SPELLING.get(spelling, text.strip())


def title_of(name: str) -> str:
    """Write a metric's name as a paper would. One that mlbench does not know stays as it is."""
    if not is_known(name):
        return name
    base, _, suffix = name.partition(":")
    if not suffix:
        return _plain_title(base)
    whose_rule = "the model's rule" if suffix == MODEL else TOOLS[suffix]
    return f"{_plain_title(base)} ({whose_rule})"


def _plain_title(name: str) -> str:
    family, _, k = name.rpartition("-")
    if family in _TITLES_AT_K:
        return f"{_TITLES_AT_K[family]}@{k}"
    if name in _TITLES:
        return _TITLES[name]
    title = name.capitalize().replace("f1", "F1").replace("auc", "AUC").replace("-ham", "-Ham")
    keeps_hyphen = re.fullmatch(r"(Micro|Macro|Example)-(F1|AUC)", title)
    return title if keeps_hyphen else title.replace("-", " ")


def check_metric(name: str) -> str:
    """Return the name if it is a metric's, and otherwise raise an InputError that suggests some."""
    if is_known(name):
        return name
    base, _, tool = name.partition(":")
    every_name = [*ALL_METRICS, *ALIASES]
    if tool in TOOLS and is_known(base):
        offered = [known.partition(":")[0] for known in every_name if known.endswith(f":{tool}")]
        listed = ", ".join(sorted(offered))
        raise InputError(f"There is no {base} by {TOOLS[tool]}'s rules. It has {listed}.")
    without_suffix = [known for known in ALL_METRICS if ":" not in known]
    raise unknown_name("metric", name, every_name if tool else without_suffix)


def parse_metrics(texts: Iterable[str]) -> list[str]:
    """Read names and comma lists of them, dropping repeats."""
    names = []
    for text in texts:
        names += [check_metric(name.strip()) for name in text.split(",")]
    return list(dict.fromkeys(names))
