"""Generated problems of known low rank: when does the tail penalty help?"""

from functools import partial
from itertools import product
from statistics import median_low
from typing import Any

import numpy as np

from mlbench.data.builtin import generated, low_rank
from mlbench.methods.spec import parse_methods
from mlbench.paper.study import Artefact, Study, holm_verdicts, succeeded
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.runs.options.entry import PlannedDataset
from mlbench.runs.runner import perform
from mlbench.runs.tasks import plan
from mlbench.training.options import Options

_FEATURES, _LABELS, _RANK = 60, 40, 3
_WORDS = {"better": "helps", "worse": "hurts", "undecided": "undecided"}
_METHODS = ("lrml", f"lrml:theta={_RANK}", "ml-trace", "ml-fro")


def _measure(noise: float, n_rows: int, draws: int) -> dict[str, Any]:
    """Return each method's test AUC on each generated problem, and the θ that LRML chose."""
    measured: dict[str, Any] = {name: [] for name in (*_METHODS, "theta")}
    for seed in range(draws):
        data = generated("known rank", *low_rank(n_rows, _FEATURES, _LABELS, _RANK, noise, seed))
        for task in plan(PlannedDataset.of(data), parse_methods(_METHODS), Options()):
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
