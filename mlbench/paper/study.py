"""Where an artefact gets its runs and its other numbers: made now and kept, or as published."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import require_readable
from mlbench._utils.files.writing import safe_file_name, source_sha256, write_file
from mlbench._utils.grouping import group_by
from mlbench.analysis.gathering.caveats import published_revision_notes
from mlbench.analysis.gathering.score_set import ScoreSet
from mlbench.analysis.gathering.sources import load_scores
from mlbench.analysis.options import ScoreOptions
from mlbench.analysis.scores import cells, in_table_order
from mlbench.analysis.stats.significance import holm, wilcoxon
from mlbench.data.dataset import Dataset
from mlbench.data.loading import load
from mlbench.methods.registry import SUITES
from mlbench.methods.spec import parse_methods
from mlbench.notes.note import Note
from mlbench.notes.paper import paper_datasets_missing, settings_on_grid_edges
from mlbench.paper.data import QUICK, Available, available_among
from mlbench.reports.tables.base import Table
from mlbench.runs.options.entry import DatasetEntry, PlannedDataset, data_key
from mlbench.runs.records.current import current_runs
from mlbench.runs.records.identity import our_code_hash
from mlbench.runs.records.record import Record, finite_or_null
from mlbench.runs.records.store import load_records, reference_folder
from mlbench.runs.tasks import Outputs, Task, plan
from mlbench.training.options import ProtocolOptions, condition_of
from mlbench.training.protocol import preprocessed
from mlbench.training.splits import training_part

FORMAT_VERSION = 1
# Every claim is tested at this level.
ALPHA = 0.05
NORMS = tuple(SUITES["norms"])
RIVALS = ("lrml", "leml", "cplst", "max-margin", "adml")


class NotRunError(Exception):
    """An artefact cannot be made. The message says what it lacks, and how to get that."""


@dataclass(frozen=True)
class Artefact:
    """One of the paper's tables or figures, with all that goes with it.

    A page shows the `lead`, the `figures` (by file name), the `tables`, and then the `legend` and
    the `notes`. The tables in `data` are too large for a page, and become CSV files. The figures
    of a `private` artefact show what is not ours to publish.
    """

    tables: Sequence[Table] = ()
    figures: dict[str, Figure] = field(default_factory=dict)
    legend: Sequence[str] = ()
    notes: Sequence[Note] = ()
    private: bool = False
    lead: Sequence[str] = ()
    data: Sequence[Table] = ()


@dataclass
class Study:
    """The source of the artefacts' runs and numbers.

    `complete` gets tasks done. If it is None, nothing runs: the runs are those in `stored`, by
    dataset and method, and the other numbers are those in `folder`. `force` repeats what is kept.
    `images` and `tags` are where the user has corel5k's photographs and tags.
    """

    available: Available
    folder: Path
    complete: Callable[[list[Task]], list[Record]] | None
    force: bool = False
    images: Path | None = None
    tags: Path | None = None
    stored: dict[tuple[str, str], list[Record]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.quick = self.available is QUICK
        self.published = self.complete is None
        self.data: Callable[[str], Dataset] = lru_cache(maxsize=1)(load)
        self._fresh: set[Path] = set()

    @classmethod
    def as_published(cls) -> "Study":
        root = reference_folder().parent
        runs = in_table_order(current_runs(load_records([root])[0]))
        return cls(
            available_among(sorted({run.dataset for run in runs})),
            root / "paper",
            None,
            stored=cells(runs),
        )

    @property
    def revision_notes(self) -> list[Note]:
        """Say so if the stored runs are of earlier revisions than this mlbench's."""
        return published_revision_notes([run for runs in self.stored.values() for run in runs])

    @property
    def notes(self) -> list[Note]:
        """The notes that hold for every artefact."""
        return [*self.revision_notes, *self.available.notes]

    @property
    def main(self) -> str:
        if self.available.main is None:
            raise NotRunError(f"It needs corel5k: {self.available.missing['corel5k']}")
        return self.available.main

    def runs(
        self, datasets: Sequence[str], methods: Sequence[str], protocol: str, hidden: float = 0
    ) -> list[Record]:
        """Return the runs of seed 0, with that share of the labels hidden, making any that lack."""
        options = ProtocolOptions(protocol=protocol, condition=condition_of("hide_labels", hidden))
        if self.complete is None:
            found = []
            for dataset, method in product(datasets, methods):
                found += self.stored.get((dataset, method), [])
            wanted = protocol, options.seed, options.condition
            return [run for run in found if (run.protocol, run.seed, run.condition) == wanted]

        specs = parse_methods(methods)
        if self.quick:
            specs = [
                replace(parse_methods([spec.name], _quicker(spec.name))[0], name=spec.name)
                for spec in specs
            ]
        tasks = []
        for name in datasets:
            # The tagged photographs and the bootstrap need the image datasets' predictions.
            outputs = Outputs(predictions=name in self.available.images)
            data = PlannedDataset.of(self.data(name), DatasetEntry(name))
            tasks += plan(data, specs, options, outputs)
        return self.complete(tasks)

    def scores(
        self, datasets: Sequence[str], methods: Sequence[str], protocol: str, metrics: Sequence[str]
    ) -> ScoreSet:
        """Return the scores of those runs, with a gap for each that is missing."""
        if not (runs := self.runs(datasets, methods, protocol)):
            raise NotRunError(f"There are no runs under the protocol {protocol}.")
        # Naming the methods keeps the published runs from being set beside a lone one.
        names = tuple(dict.fromkeys(run.method for run in runs))
        found = load_scores(runs, ScoreOptions.of(metrics=metrics, methods=names, pool="generated"))
        return replace(found, datasets=list(datasets), methods=list(methods))

    def cached(self, name: str, dataset: str | None, compute: Callable[[], Any]) -> Any:
        """Compute numbers that no record holds, and keep them until the data or code changes."""
        path = self.folder / "numbers" / (safe_file_name(f"{name} {dataset or ''}") + ".numbers")
        stored = {}
        with suppress(OSError, ValueError):
            stored = dict(json.loads(path.read_bytes()))
        require_readable(str(path), stored.get("format_version", 0), FORMAT_VERSION)
        if self.complete is None:
            if "numbers" not in stored:
                raise NotRunError("Its numbers are not published.")
            return stored["numbers"]
        key = [
            data_key(self.data(dataset or QUICK.paper[0])),
            our_code_hash(),
            source_sha256("paper", "analysis/stats", "data"),
            self.quick,
        ]
        if stored.get("key") != key or (self.force and path not in self._fresh):
            self._fresh.add(path)
            stored = {
                "format_version": FORMAT_VERSION,
                "key": key,
                "numbers": finite_or_null(compute()),
            }
            write_file(path, json.dumps(stored) + "\n")
        return stored["numbers"]

    def missing_notes(self, datasets: Sequence[str]) -> list[Note]:
        """Say how to get those of the datasets that are not here, if there are any."""
        missing = self.available.missing
        commands = {name: missing[name] for name in datasets if name in missing}
        return [paper_datasets_missing(commands)] if commands else []


def _quicker(method: str) -> list[str]:
    """Settings that shrink a method's search to a few fits."""
    name, _, given = method.partition(":")
    small = {
        "lrml": ["theta=2|4", "C=0.1|0.01"],
        "leml": ["n_components=2|4", "C=0.01"],
        "max-margin": ["regression_ridge=0.01", "logistic_ridge=0.001", "balance=1"],
        "adml": ["C=1", "epsilon=1", "calibrate=true", "positive_weight=0.5", "label_weight=0"],
    }.get(name, [])
    if "loss=" in given or "solver=" in given:
        small.append("max_iter=50")
    return [setting for setting in small if setting.partition("=")[0] + "=" not in given]


def verdict_of(p: float, side: int) -> str:
    """Turn a test's p-value, and the sign of the difference, into a verdict."""
    if p >= ALPHA:
        return "undecided"
    return "better" if side > 0 else "worse"


def holm_verdicts(gains: Sequence[ArrayLike]) -> list[tuple[float, str]]:
    """Test each series by Wilcoxon, and adjust by Holm. Return each p and verdict."""
    tests = [wilcoxon(np.asarray(series)) for series in gains]
    adjusted = holm([p for p, _ in tests]).tolist()
    return [(p, verdict_of(p, side)) for p, (_, side) in zip(adjusted, tests, strict=True)]


def succeeded(run: Record) -> Record:
    """Return the run, or give up the artefact if the run has no scores."""
    if run.status != "ok":
        raise NotRunError(f"{run.label} {run.status}: {run.error}")
    return run


def training_matrix(run: Record, data: Dataset) -> Matrix:
    """Return the training rows as that run's model saw them."""
    return preprocessed(training_part(data), str(succeeded(run).scale))


def grid_edge_notes(runs: Sequence[Record]) -> list[Note]:
    """The paper's grids are fixed, so a method may lose because its best setting is outside."""
    on_edges = []
    for run in runs:
        if any(note.code == "edge-of-grid" for note in run.warnings):
            on_edges.append(run)

    has_several_datasets = len({run.dataset for run in runs}) > 1
    notes = []
    for protocol, of_protocol in group_by(on_edges, lambda run: run.protocol).items():
        datasets_by_method = Counter(method for _, method in cells(of_protocol))
        notes.append(
            settings_on_grid_edges(protocol, dict(datasets_by_method), has_several_datasets)
        )
    return notes
