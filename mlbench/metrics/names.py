"""The metrics' names: ours, and other tools' spellings of them."""

import re
from collections.abc import Iterable

from mlbench._utils.errors import InputError, unknown_name
from mlbench.metrics.conventions import TOOLS
from mlbench.metrics.registry import ALIASES, ALL_METRICS, MODEL, find_metric

# Those on which the LRML paper compares methods.
PAPER_METRICS = ("micro-f1", "macro-f1", "hamming-loss", "auc", "top-1", "top-3", "top-5")

# Release 0.1.0 left a table's heading such as `LogLoss` as it was, and programs rely on that.
_FIRST_RELEASED = re.compile(
    r"(micro|macro|example)-f1|(train-)?hamming-loss|subset-accuracy|(micro-|macro-)?auc"
    r"|(top|ndcg)-\d+|average-precision|ranking-loss|coverage|one-error|annotation-[\w-]+"
)
_SQUEEZED = {re.sub("[-:]", "", name): name for name in (*ALL_METRICS, *ALIASES)}
_SPELLINGS = {key: name for key, name in _SQUEEZED.items() if _FIRST_RELEASED.fullmatch(name)} | {
    "f1micro": "micro-f1",
    "f1macro": "macro-f1",
    "f1samples": "example-f1",
    "hloss": "hamming-loss",
    "rankloss": "ranking-loss",
    "exactmatch": "subset-accuracy",
    "avgprecision": "average-precision",
    "averageauc": "auc",
}
_FURTHER_SPELLINGS = _SQUEEZED | {
    "jaccardindex": "jaccard",
    "normalizedcoverage": "normalised-coverage",
    "brierscore": "brier",
    "labelrankingloss": "ranking-loss",
    "labelrankingaverageprecision": "average-precision",
    "accuracyexamplebased": "jaccard",
    "hamminglossexamplebased": "hamming-loss",
    **{f"{name}examplebased": f"example-{name}" for name in ("f1", "precision", "recall")},
    **{f"aucroc{name}": f"{name}-auc" for name in ("micro", "macro")},
    **{f"auprc{name}": f"{name}-average-precision" for name in ("micro", "macro")},
}
_AT_K = {"top": "Precision", "recall": "Recall", "psp": "PSP", "ndcg": "nDCG"}
_TITLES = {
    "auc": "AUC",
    "jaccard": "Jaccard index",
    "one-error": "One-error",
    "annotation-n-plus": "Annotation N+",
    "brier": "Brier score",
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


def is_respelt(name: str) -> bool:
    """Whether it is a metric whose name `our_spelling` gives, and a table's title may hold."""
    return _FIRST_RELEASED.fullmatch(name) is not None and is_known(name)


def our_spelling(text: str) -> str:
    """Turn another tool's name for a metric, such as `P@3` or `Micro F1`, into ours, if any."""
    squeezed = re.sub(r"[\W_]", "", text.casefold())
    if at_k := re.fullmatch(
        r"(p|prec|precision|top|ndcg)(?:at)?([1-9][0-9]{0,8})(acc\w*)?", squeezed
    ):
        return f"{'ndcg' if at_k[1] == 'ndcg' else 'top'}-{at_k[2]}"
    return _SPELLINGS.get(squeezed, text.strip())


def further_spelling(text: str) -> str:
    """Do the same for the other metrics, such as `PSP@3`, whose headings change only on need."""
    squeezed = re.sub(r"[\W_]", "", text.casefold())
    if at_k := re.fullmatch(r"(r|recall|psp)(?:at)?([1-9][0-9]{0,8})", squeezed):
        return f"{'psp' if at_k[1] == 'psp' else 'recall'}-{at_k[2]}"
    return _FURTHER_SPELLINGS.get(squeezed, text)


def title_of(name: str) -> str:
    """Write a metric's name as a paper would. One that mlbench does not know stays as it is."""
    if not is_known(name):
        return name
    base, _, suffix = name.partition(":")
    family, _, k = base.rpartition("-")
    words = base.capitalize().replace("f1", "F1").replace("auc", "AUC").replace("-ham", "-Ham")
    # Micro-F1 and its like are single words.
    title = words if re.fullmatch(r"(M\w+|Example)-(F1|AUC)", words) else words.replace("-", " ")
    title = f"{_AT_K[family]}@{k}" if family in _AT_K else _TITLES.get(base, title)
    marks = TOOLS | {MODEL: "the model's rule"}
    return f"{title} ({marks[suffix]})" if suffix else title


def check_metric(name: str) -> str:
    if is_known(name):
        return name
    base, _, tool = name.partition(":")
    if tool in TOOLS and is_known(base):
        offered = (each for each in (*ALL_METRICS, *ALIASES) if each.endswith(f":{tool}"))
        listed = ", ".join(sorted(each.partition(":")[0] for each in offered))
        raise InputError(f"There is no {base} by {TOOLS[tool]}'s rules. It has {listed}.")
    plain = [each for each in ALL_METRICS if ":" not in each]
    raise unknown_name("metric", name, [*ALL_METRICS, *ALIASES] if tool else plain)


def parse_metrics(texts: Iterable[str]) -> list[str]:
    """Read names and comma lists of them, dropping repeats."""
    names = (check_metric(name.strip()) for text in texts for name in text.split(","))
    return list(dict.fromkeys(names))
