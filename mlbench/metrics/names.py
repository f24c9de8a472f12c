"""The metrics' names and directions."""

import re
from collections.abc import Iterable

from mlbench.errors import unknown_name
from mlbench.metrics.sets import SET_METRICS

# Measured on the training rows, so only a run can give it.
TRAIN_HAMMING_LOSS = "train-hamming-loss"
SCORE_METRICS = (
    *("auc", "macro-auc", "micro-auc", "top-1", "top-3", "top-5", "ndcg-1", "ndcg-3", "ndcg-5"),
    *("average-precision", "ranking-loss", "coverage", "one-error"),
    *("annotation-precision", "annotation-recall", "annotation-f1", "annotation-n-plus"),
)
ALL_METRICS = (*SET_METRICS, TRAIN_HAMMING_LOSS, *SCORE_METRICS)
# Those on which the LRML paper compares methods.
PAPER_METRICS = ("micro-f1", "macro-f1", "hamming-loss", "auc", "top-1", "top-3", "top-5")
AT_K = re.compile(r"(top|ndcg)-([1-9][0-9]{0,8})")

_LOSSES = {"hamming-loss", TRAIN_HAMMING_LOSS, "ranking-loss", "coverage", "one-error"}
_SPELLINGS = {name.replace("-", ""): name for name in ALL_METRICS} | {
    "f1micro": "micro-f1",
    "f1macro": "macro-f1",
    "f1samples": "example-f1",
    "hloss": "hamming-loss",
    "rankloss": "ranking-loss",
    "exactmatch": "subset-accuracy",
    "avgprecision": "average-precision",
    "averageauc": "auc",
}


def higher_is_better(metric: str) -> bool:
    return metric not in _LOSSES


def is_known(name: str) -> bool:
    return name in ALL_METRICS or AT_K.fullmatch(name) is not None


def is_fraction(metric: str) -> bool:
    """Whether a known metric lies between 0 and 1."""
    return metric not in ("coverage", "annotation-n-plus")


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
