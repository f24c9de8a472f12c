"""Generated problems of known low rank: when does the tail penalty help?"""

from functools import partial
from itertools import product
from statistics import median_low
from typing import Any

import numpy as np

from mlbench.analysis.stats.posthoc import holm, wilcoxon
from mlbench.data.builtin import generated, low_rank
from mlbench.methods.spec import parse_methods
from mlbench.paper.study import Artefact, Study, succeeded
from mlbench.reports.tables.table import Cell, Number, Table
from mlbench.runs.options.entry import PlannedDataset
from mlbench.runs.runner import perform
from mlbench.runs.tasks import plan
from mlbench.training.options import Options

_FEATURES, _LABELS, _RANK = 60, 40, 3
_METHODS = ("lrml", f"lrml:theta={_RANK}", "ml-trace", "ml-fro")


def _measure(noise: float, rows: int, draws: int) -> dict[str, Any]:
    found: dict[str, Any] = {name: [] for name in (*_METHODS, "theta")}
    for seed in range(draws):
        data = generated("known rank", *low_rank(rows, _FEATURES, _LABELS, _RANK, noise, seed))
        for task in plan(PlannedDataset.of(data), parse_methods(_METHODS), Options()):
            run = succeeded(perform(task, data).record)
            found[run.method].append(run.metrics["auc"])
            found["theta"] += [run.parameters["theta"]] if run.method == "lrml" else []
    return found


def known_rank(study: Study) -> Artefact:
    settings = [(0.3, 100)] if study.quick else list(product((0.3, 1.0, 3.0), (50, 100, 400, 1600)))
    draws = 2 if study.quick else 12
    measured = [
        study.computed(f"known rank {noise} {rows}", None, partial(_measure, noise, rows, draws))
        for noise, rows in settings
    ]
    gains = [np.subtract(each["lrml"], each["ml-trace"]) for each in measured]
    tests = [wilcoxon(gain) for gain in gains]
    rows: list[list[Cell]] = []
    for (noise, count), each, gain, (_, side), p in zip(
        settings, measured, gains, tests, holm([p for p, _ in tests]), strict=True
    ):
        means = [float(np.mean(each[name])) for name in _METHODS]
        verdict = "undecided" if p >= 0.05 else "helps" if side > 0 else "hurts"
        rows.append(
            [
                *(Number(noise, 1), Number(count), *(Number(m, 4, m == max(means)) for m in means)),
                *(
                    Number(median_low(each["theta"])),
                    Number(gain.mean(), 4),
                    Number(p, 4),
                    verdict,
                ),
            ]
        )
    header = [
        "noise",
        "training rows",
        *_METHODS,
        "median θ",
        "lrml − ml-trace",
        "adjusted p",
        "sparing the head",
    ]
    note = (
        f"Test AUC under the tuned protocol, as the mean of {draws} generated problems with "
        f"{_FEATURES} features, {_LABELS} labels and a true W of rank {_RANK}. Noise is relative "
        f"to each label's signal. {_METHODS[1]} is told the rank, which lrml's grid lacks. The "
        "test is Wilcoxon's, with Holm's adjustment over the rows."
    )
    return Artefact([Table(header, rows, key_columns=2)], notes=[note])
