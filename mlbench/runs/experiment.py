"""A whole experiment, whether flags or a file describe it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from mlbench.datasets.dataset import Dataset
from mlbench.errors import InputError
from mlbench.methods.spec import MethodSpec
from mlbench.metrics.names import ALL_METRICS
from mlbench.runs.entry import Entry
from mlbench.runs.tasks import MAX_TASKS, Keeping, Task, plan
from mlbench.training.options import Options


@dataclass(frozen=True)
class Experiment:
    """Every method on every entry under every protocol. `choices` are the other `Options`."""

    entries: Sequence[Entry]
    methods: Sequence[MethodSpec]
    protocols: Sequence[str] = ("tuned",)
    metrics: Sequence[str] = ()
    choices: dict[str, Any] = field(default_factory=dict)
    keeping: Keeping = field(default_factory=Keeping)
    out: Path | None = None

    def __post_init__(self) -> None:
        Options(**self.choices)
        splits = sum(len(entry.seeds) * (entry.folds or 1) for entry in self.entries)
        if (runs := splits * len(self.methods) * len(self.protocols)) > MAX_TASKS:
            raise InputError(
                f"That is {runs:,} runs, past the limit of {MAX_TASKS:,}. Split it up."
            )

    def tasks(self, entry: Entry, data: Dataset) -> list[Task]:
        extra = tuple(name for name in self.metrics if name not in ALL_METRICS)
        shared, tasks = Options(folds=entry.folds, extra_metrics=extra, **self.choices), []
        with entry.placing_errors():
            arguments = entry.arguments()
            for protocol, seed in product(self.protocols, entry.seeds):
                options = replace(shared, protocol=protocol, seed=seed)
                tasks += plan(data, self.methods, options, self.keeping, arguments)
        return tasks
