"""The metrics' names: ours, and other tools' spellings of them."""

import re
from collections.abc import Iterable

from mlbench.errors import unknown_name
from mlbench.metrics.registry import ALL_METRICS, MODEL_METRICS, PROBABILITY_METRICS, find_metric

# Those on which the LRML paper compares methods.
PAPER_METRICS = ("micro-f1", "macro-f1", "hamming-loss", "auc", "top-1", "top-3", "top-5")

# A table's heading such as `LogLoss` stays as it is, as it did before mlbench had that metric.
_RESPELT = [name for name in ALL_METRICS if name not in {*MODEL_METRICS, *PROBABILITY_METRICS}]
_SPELLINGS = {name.replace("-", ""): name for name in _RESPELT} | {
    "f1micro": "micro-f1",
    "f1macro": "macro-f1",
    "f1samples": "example-f1",
    "hloss": "hamming-loss",
    "rankloss": "ranking-loss",
    "exactmatch": "subset-accuracy",
    "avgprecision": "average-precision",
    "averageauc": "auc",
}


def higher_is_better(name: str) -> bool:
    metric = find_metric(name)
    return metric is None or metric.higher_is_better


def is_known(name: str) -> bool:
    return find_metric(name) is not None


def is_fraction(name: str) -> bool:
    """Whether a metric lies between 0 and 1, as an unknown one is taken to."""
    metric = find_metric(name)
    return metric is None or metric.is_fraction


def our_spelling(text: str) -> str:
    """Turn another tool's name for a metric, such as `P@3` or `Micro F1`, into ours, if any."""
    squeezed = re.sub(r"[\W_]", "", text.casefold())
    if at_k := re.fullmatch(
        r"(p|prec|precision|top|ndcg)(?:at)?([1-9][0-9]{0,8})(acc\w*)?", squeezed
    ):
        return f"{'ndcg' if at_k[1] == 'ndcg' else 'top'}-{at_k[2]}"
    return _SPELLINGS.get(squeezed, text.strip())


def check_metric(name: str) -> str:
    if not is_known(name):
        raise unknown_name("metric", name, ALL_METRICS)
    return name


def parse_metrics(texts: Iterable[str]) -> list[str]:
    """Read names and comma lists of them, dropping repeats."""
    names = (check_metric(name.strip()) for text in texts for name in text.split(","))
    return list(dict.fromkeys(names))
