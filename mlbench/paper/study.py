"""Where an artefact gets its runs and its other numbers: made now and kept, or as published."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import lru_cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from mlbench._utils.arrays import Matrix
from mlbench._utils.errors import require_readable
from mlbench._utils.files.writing import safe_file_name, source_sha256, write_file
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted
from mlbench.analysis.gathering.revisions import published_revision_notes
from mlbench.analysis.gathering.sources import ScoreQuery, ScoreSet, combine
from mlbench.analysis.scores import cells, in_table_order
from mlbench.data.dataset import Dataset
from mlbench.data.loading import load
from mlbench.methods.registry import SUITES
from mlbench.methods.spec import parse_methods
from mlbench.paper.data import QUICK, AtHand, among
from mlbench.reports.tables.table import Table
from mlbench.runs.options.entry import DatasetEntry, PlannedDataset, data_key
from mlbench.runs.records.current import current_runs
from mlbench.runs.records.identity import our_code_hash
from mlbench.runs.records.record import Record, finite_or_null
from mlbench.runs.records.store import load_records, reference_folder
from mlbench.runs.tasks import Outputs, Task, plan
from mlbench.training.options import Options, condition_of
from mlbench.training.protocol import preprocessed
from mlbench.training.splits import training_part

FORMAT_VERSION = 1
NORMS = tuple(SUITES["norms"])
RIVALS = ("lrml", "leml", "cplst", "max-margin", "adml")


class NotRunError(Exception):
    """An artefact cannot be made. The message says what it lacks, and how to get that."""


@dataclass(frozen=True)
class Artefact:
    """`figures` are by file name. `private` ones show what is not ours to publish.

    On a page, the `lead` comes first. The tables of `data` are too large for one, and become files.
    """

    tables: Sequence[Table] = ()
    figures: dict[str, Figure] = field(default_factory=dict)
    notes: Sequence[str] = ()
    private: bool = False
    lead: Sequence[str] = ()
    data: Sequence[Table] = ()


@dataclass
class Study:
    """`complete` gets tasks done. Without it, nothing runs, and `folder` has all that there is.

    `force` repeats what is kept. `images` and `tags` are where the user has corel5k's.
    """

    at_hand: AtHand
    folder: Path
    complete: Callable[[list[Task]], list[Record]] | None
    force: bool = False
    images: Path | None = None
    tags: Path | None = None
    stored: dict[tuple[str, str], list[Record]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.quick, self.published = self.at_hand is QUICK, self.complete is None
        self.data: Callable[[str], Dataset] = lru_cache(maxsize=1)(load)
        self._fresh: set[Path] = set()

    @classmethod
    def as_published(cls) -> "Study":
        root = reference_folder().parent
        runs = in_table_order(current_runs(load_records([root])[0]))
        return cls(
            among(sorted({run.dataset for run in runs})), root / "paper", None, stored=cells(runs)
        )

    @property
    def revision_notes(self) -> list[str]:
        """Say so if the stored runs are of earlier revisions than this mlbench's."""
        return published_revision_notes([run for runs in self.stored.values() for run in runs])

    @property
    def main(self) -> str:
        if self.at_hand.main is None:
            raise NotRunError(f"It needs corel5k: {self.at_hand.missing['corel5k']}")
        return self.at_hand.main

    def runs(
        self, datasets: Sequence[str], methods: Sequence[str], protocol: str, hidden: float = 0
    ) -> list[Record]:
        """The runs of seed 0, with that share of labels hidden. Each method's text is its name."""
        options = Options(protocol=protocol, condition=condition_of("hide_labels", hidden))
        if self.complete is None:
            found = (
                run
                for name in datasets
                for method in methods
                for run in self.stored.get((name, method), ())
            )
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
            # For the photographs, and the bootstrap.
            outputs = Outputs(predictions=name in self.at_hand.images)
            data = PlannedDataset.of(self.data(name), DatasetEntry(name))
            tasks += plan(data, specs, options, outputs)
        return self.complete(tasks)

    def scores(
        self, datasets: Sequence[str], methods: Sequence[str], protocol: str, metrics: Sequence[str]
    ) -> ScoreSet:
        """The table of those runs, with a gap for each that there is not."""
        if not (runs := self.runs(datasets, methods, protocol)):
            raise NotRunError(f"There are no runs under the protocol {protocol}.")
        # Naming the methods keeps the published runs from being set beside a lone one.
        names = tuple(dict.fromkeys(run.method for run in runs))
        query = ScoreQuery(metrics=tuple(metrics), methods=names, pool=("generated",))
        found = combine(runs, [], query)
        return replace(found, datasets=list(datasets), methods=list(methods))

    def computed(self, name: str, dataset: str | None, compute: Callable[[], Any]) -> Any:
        """Keep numbers that are no run's, until the data or the code changes."""
        path = self.folder / "numbers" / (safe_file_name(f"{name} {dataset or ''}") + ".numbers")
        stored = {}
        with suppress(OSError, ValueError):
            stored = dict(json.loads(path.read_bytes()))
        require_readable(str(path), stored.get("format_version", 0), FORMAT_VERSION)
        if self.complete is None:
            if "numbers" not in stored:
                raise NotRunError("It was not run.")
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

    def not_run(self, datasets: Sequence[str]) -> list[str]:
        missing = self.at_hand.missing
        return [
            f"{name} was not run. To get it: {missing[name]}"
            for name in datasets
            if name in missing
        ]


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


def succeeded(run: Record) -> Record:
    if run.status != "ok":
        raise NotRunError(f"{run.label} {run.status}: {run.error}")
    return run


def scaled_as_in(run: Record, data: Dataset) -> Matrix:
    """The training rows as that run's model saw them."""
    return preprocessed(training_part(data), str(succeeded(run).scale))


def at_edges(runs: Sequence[Record]) -> list[str]:
    """The paper's grids are fixed, so a method may lose because its best setting is outside."""
    found = (run for run in runs if any(n.code == "edge-of-grid" for n in run.warnings))
    notes, several = [], len({run.dataset for run in runs}) > 1
    for protocol, own in group_by(found, lambda run: run.protocol).items():
        by_method = group_by(cells(own), itemgetter(1))
        counts = (
            f"{name} ({counted(len(each), 'dataset')})" if several else name
            for name, each in by_method.items()
        )
        notes.append(
            f"Under the {protocol} protocol, a setting was chosen at the edge of its grid, and a "
            f"better one may lie beyond, for {', '.join(counts)}."
        )
    return notes
