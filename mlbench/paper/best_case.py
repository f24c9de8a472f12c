"""LRML where it should do best, and the kinds of data on which a low rank helps."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import product
from statistics import median_low
from typing import Any

import numpy as np
import pandas as pd

from mlbench.analysis.kinds import SIZES, training_rows
from mlbench.analysis.scores import as_frame, scores_of
from mlbench.analysis.stats.significance import least_p, rounded
from mlbench.data.builtin import generated, low_rank
from mlbench.data.catalogue.registry import registry
from mlbench.data.dataset import describe
from mlbench.methods.linear.lrml import FEW_ROWS_A_FEATURE
from mlbench.methods.spec import parse_methods
from mlbench.metrics.names import PAPER_METRICS, higher_is_better
from mlbench.metrics.registry import PRIMARY_METRIC
from mlbench.paper.study import ALPHA, Artefact, NotRunError, Study, holm_verdicts, succeeded
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.runs.options.entry import PlannedDataset
from mlbench.runs.runner import perform
from mlbench.runs.tasks import plan
from mlbench.training.options import ProtocolOptions

HIDDEN = 0.8
# Each has a test set and 14 labels or more, without which a low rank could do little.
WITH_HIDDEN_LABELS = (
    *("birds", "corel5k-mulan", "enron", "genbase", "medical", "reuters-k500", "slashdot"),
    *("water-quality", "yahoo-arts", "yahoo-business", "yahoo-computers", "yeast"),
)
_BOUNDED, _BOUNDED_TRACE = "lrml:ridge=tune", "ml-trace:ridge=tune"
_SUMMARY_HEADER = ["LRML", "against", "wins-losses", "mean gain", "better on", "worse on"]
_DETAILS_HEADER = ["LRML", "against", "metric", "wins-losses", "mean gain", "adjusted p", "verdict"]
_MARKS = {"better": "(helps)", "worse": "(hurts)", "undecided": ""}
# Each kind of dataset, by the least count that it has.
_KINDS: dict[str, dict[str, int]] = {
    "rows": SIZES,
    "features": {
        "under 300 features": 0,
        "300 to 999 features": 300,
        "1,000 features or more": 1000,
    },
    "labels": {"under 15 labels": 0, "15 to 49 labels": 15, "50 labels or more": 50},
}

# The generated problems of known rank.
_FEATURES, _LABELS, _RANK = 60, 40, 3
_WORDS = {"better": "helps", "worse": "hurts", "undecided": "undecided"}
_METHODS = ("lrml", f"lrml:theta={_RANK}", "ml-trace", "ml-fro")


@dataclass(frozen=True)
class Case:
    """A form of LRML, and the trace norm on equal terms. ML-Fro is a rival in every case."""

    name: str
    lrml: str = "lrml"
    trace: str = "ml-trace"
    protocol: str = "tuned"
    hidden: float = 0


CASES = (
    Case("As published", protocol="paper"),
    Case("Tuned"),
    Case("Bounded by a ridge", _BOUNDED, _BOUNDED_TRACE),
    Case("By its own optimiser", "lrml:solver=sgd"),
    Case(f"{HIDDEN:.0%} of labels hidden", hidden=HIDDEN),
    Case(f"{HIDDEN:.0%} hidden, and bounded", _BOUNDED, _BOUNDED_TRACE, hidden=HIDDEN),
)


def best_case(study: Study) -> Artefact:
    """Test each form of LRML against the trace norm and the Frobenius norm, on every metric."""
    summary: list[list[Cell]] = []
    details: list[list[Cell]] = []
    outcomes: list[tuple[Case, str]] = []
    for case in CASES:
        for rival in (case.trace, "ml-fro"):
            try:
                gains = gains_of(study, case.lrml, rival, case.protocol, case.hidden)
            except NotRunError:
                continue
            tests = holm_verdicts([gains[metric] for metric in gains])
            for metric, (p, verdict) in zip(gains, tests, strict=True):
                record = wins_and_gain(gains[metric])
                details.append([case.name, rival, metric, *record, Number(p, 6), verdict])
                outcomes.append((case, verdict))
            verdicts = [verdict for _, verdict in tests]
            counts = Number(verdicts.count("better")), Number(verdicts.count("worse"))
            summary.append([case.name, rival, *wins_and_gain(gains[PRIMARY_METRIC]), *counts])
    if not summary:
        raise NotRunError("It needs the leaderboard's datasets: mlbench fetch leaderboard")

    shapes = _shapes(study)
    by_kind, where_it_helps = _where_low_rank_helps(study, shapes)
    legend = [
        f"Wins, losses and gains are on {PRIMARY_METRIC}. The last two columns count the seven "
        "metrics on which LRML differs significantly, by Wilcoxon's test with Holm's adjustment. "
        "A dataset is left out where either method is past a limit.",
        "A low rank's gain is that of ml-trace or lrml, each with ridge=tune, over ml-fro, which "
        "has the ridge alone. A significant one is marked, after adjusting over its column.",
        *_ridge_with_few_rows(study, shapes),
    ]
    return Artefact(
        [Table(_SUMMARY_HEADER, summary, key_columns=2), by_kind],
        legend=legend,
        lead=[f"{_conclusion(outcomes)} {where_it_helps}"],
        data=[Table(_DETAILS_HEADER, details, name="best-case")],
    )


def gains_of(
    study: Study, method: str, rival: str, protocol: str = "tuned", hidden: float = 0
) -> pd.DataFrame:
    """Return datasets × metrics: how far the method is ahead, where both have a score."""
    datasets = study.available.suite
    if hidden and not study.quick:
        datasets = [name for name in datasets if name in WITH_HIDDEN_LABELS]
    runs = study.runs(datasets, [method, rival], protocol, hidden)

    by_metric = {}
    for metric in PAPER_METRICS:
        scores = as_frame(scores_of(runs, metric), "mean", datasets, [method, rival])
        direction = 1 if higher_is_better(metric) else -1
        by_metric[metric] = (scores[method] - scores[rival]) * direction
    gains = pd.DataFrame(by_metric).dropna()
    if gains.empty:
        raise NotRunError(f"No dataset has runs of both {method} and {rival}.")
    # Means of the same numbers can differ by rounding.
    return gains.where(gains.abs() > 1e-12, 0).apply(rounded, digits=9)


def wins_and_gain(gains: pd.Series) -> tuple[str, Number]:
    """Return the cells of the wins and losses, and of the mean gain."""
    return f"{(gains > 0).sum()}-{(gains < 0).sum()}", Number(gains.mean(), 4)


def _where_low_rank_helps(study: Study, shapes: pd.DataFrame) -> tuple[Table, str]:
    """Tabulate the gains over ML-Fro by the kind of dataset, and say which are significant."""
    columns: dict[str, dict[str, str]] = {}
    helped: list[str] = []
    mean_gains = []
    for method in (_BOUNDED_TRACE, _BOUNDED):
        name = method.partition(":")[0]
        by_kind = _gains_by_kind(study, method, shapes)
        for metric in (PRIMARY_METRIC, "auc"):
            tests = holm_verdicts([gains[metric] for gains in by_kind.values()])
            column = columns[f"{name}, {metric}"] = {}
            kinds_helped = []
            for (kind, gains), (_, verdict) in zip(by_kind.items(), tests, strict=True):
                mean = gains[metric].mean()
                column[kind] = f"{mean:+z.4f} {_MARKS[verdict]}".strip()
                mean_gains.append((mean, metric, kind))
                if verdict == "better":
                    kinds_helped.append(kind)
            if kinds_helped:
                where = "; with ".join(kinds_helped)
                helped.append(f"the {metric} of {name}, on datasets with {where}")

    counts = {kind: len(gains) for kind, gains in by_kind.items()}
    rows: list[list[Cell]] = []
    for kind, count in counts.items():
        rows.append([kind, Number(count), *(column.get(kind, "") for column in columns.values())])
    table = Table(["datasets with", "count", *columns], rows, "What a low rank gains")
    return table, _low_rank_conclusion(helped, max(mean_gains), counts)


def _low_rank_conclusion(
    helped: Sequence[str], largest: tuple[float, str, str], counts: dict[str, int]
) -> str:
    if helped:
        sentence = f"A low rank significantly helps {'. It also helps '.join(helped)}."
    else:
        gain, metric, kind = largest
        sentence = (
            "A low rank's gain is significant on no kind of dataset; the largest is "
            f"{gain:z.4f} of {metric}, with {kind}."
        )
    # Even a win on each of such a kind's datasets would not survive the adjustment.
    too_few = [kind for kind, count in counts.items() if len(counts) * least_p(count) >= ALPHA]
    if too_few:
        sentence += f" Too few datasets have {', or '.join(too_few)} for any verdict there."
    return sentence


def _conclusion(outcomes: Sequence[tuple[Case, str]]) -> str:
    leads = [case for case, verdict in outcomes if verdict == "better"]
    behind = sum(verdict == "worse" for _, verdict in outcomes)
    said = (
        f"In {len(outcomes)} tests against the trace norm and the Frobenius norm, LRML is "
        f"significantly ahead in {len(leads)} and behind in {behind}."
    )
    if {case.protocol for case in leads} == {"paper"}:
        said += " It leads only under its paper's protocol, whose grid and threshold are fixed."
    return said


def _gains_by_kind(study: Study, method: str, shapes: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """Sort the method's gains over ML-Fro by the kind of dataset. A dataset is of several kinds."""
    gains = gains_of(study, method, "ml-fro")
    groups: dict[str, pd.DataFrame] = {}
    for count, kinds in _KINDS.items():
        bins = pd.cut(shapes[count], [*kinds.values(), math.inf], right=False, labels=list(kinds))
        groups.update(iter(gains.groupby(bins, observed=True)))
    with suppress(NotRunError):
        groups[f"{HIDDEN:.0%} of labels hidden"] = gains_of(study, method, "ml-fro", hidden=HIDDEN)
    return groups


def _shapes(study: Study) -> pd.DataFrame:
    """Count each dataset's training rows, features and labels."""
    rows = training_rows(study.runs(study.available.suite, ["ml-fro"], "tuned"))
    shapes = {}
    for name in rows:
        entry = registry().get(name)
        shape = entry.shape if entry else describe(study.data(name))
        # Raw text is one column, which becomes tens of thousands of features.
        is_text = entry and entry.domain == "raw text"
        shapes[name] = rows[name], 30_000 if is_text else shape["features"], shape["labels"]
    return pd.DataFrame(shapes, list(_KINDS)).T


def _ridge_with_few_rows(study: Study, shapes: pd.DataFrame) -> list[str]:
    """Give the grounds of the warning that LRML gives."""
    gains = gains_of(study, _BOUNDED, "lrml")[PRIMARY_METRIC]
    has_few = (shapes["features"] * FEW_ROWS_A_FEATURE > shapes["rows"])[gains.index]
    if has_few.all() or not has_few.any():
        return []
    return [
        f"A ridge adds {gains[has_few].mean():.4f} to LRML's {PRIMARY_METRIC} on the "
        f"{has_few.sum()} datasets with under {FEW_ROWS_A_FEATURE} training rows a feature, and "
        f"{gains[~has_few].mean():z.4f} on the other {(~has_few).sum()}. So a plain run warns on "
        "the first kind."
    ]


# Generated problems of known low rank


def _measure(noise: float, n_rows: int, draws: int) -> dict[str, Any]:
    """Return each method's test AUC on each generated problem, and the θ that LRML chose."""
    measured: dict[str, Any] = {name: [] for name in (*_METHODS, "theta")}
    for seed in range(draws):
        data = generated("known rank", *low_rank(n_rows, _FEATURES, _LABELS, _RANK, noise, seed))
        for task in plan(PlannedDataset.of(data), parse_methods(_METHODS), ProtocolOptions()):
            run = succeeded(perform(task, data).record)
            measured[run.method].append(run.metrics["auc"])
            if run.method == "lrml":
                measured["theta"].append(run.parameters["theta"])
    return measured


def known_rank(study: Study) -> Artefact:
    """Compare LRML with the trace norm, at each level of noise and each number of rows."""
    settings = [(0.3, 100)] if study.quick else list(product((0.3, 1.0, 3.0), (50, 100, 400, 1600)))
    draws = 2 if study.quick else 12
    results = []
    for noise, n_rows in settings:
        measure = partial(_measure, noise, n_rows, draws)
        results.append(study.cached(f"known rank {noise} {n_rows}", None, measure))

    gains = [np.subtract(measured["lrml"], measured["ml-trace"]) for measured in results]
    tests = holm_verdicts(gains)
    rows: list[list[Cell]] = []
    for (noise, n_rows), measured, gain, (p, verdict) in zip(
        settings, results, gains, tests, strict=True
    ):
        means = [float(np.mean(measured[name])) for name in _METHODS]
        row: list[Cell] = [Number(noise, 1), Number(n_rows)]
        row += [Number(mean, 4, mean == max(means)) for mean in means]
        row += [Number(median_low(measured["theta"])), Number(gain.mean(), 4)]
        row += [Number(p, 4), _WORDS[verdict]]
        rows.append(row)

    header = ["noise", "training rows", *_METHODS]
    header += ["median θ", "lrml − ml-trace", "adjusted p", "sparing the head"]
    legend = (
        f"Test AUC under the tuned protocol, as the mean of {draws} generated problems with "
        f"{_FEATURES} features, {_LABELS} labels and a true W of rank {_RANK}. Noise is relative "
        f"to each label's signal. {_METHODS[1]} is told the rank, which lrml's grid lacks. The "
        "test is Wilcoxon's, with Holm's adjustment over the rows."
    )
    return Artefact([Table(header, rows, key_columns=2)], legend=[legend])
