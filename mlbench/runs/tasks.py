"""Planning runs: one task for each dataset, method and split."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from mlbench.datasets.dataset import Dataset
from mlbench.errors import InputError
from mlbench.methods.spec import MethodSpec
from mlbench.runs.identity import code_hashes, library_versions, run_id
from mlbench.runs.record import Record, timestamp
from mlbench.training.options import DEFAULT_FOLDS, Options
from mlbench.training.protocol import INNER_FOLDS
from mlbench.training.splits import Part, outer_split

MAX_TASKS = 1_000_000


@dataclass(frozen=True)
class Keeping:
    """What a run stores beside its record."""

    predictions: bool = False
    model: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """One method on one split. `fold` and `folds` are None for the published split."""

    id: str
    code: dict[str, str]
    data: Dataset
    method: MethodSpec
    options: Options
    fold: int | None
    folds: int | None
    keeping: Keeping
    dataset_arguments: tuple[str, ...]

    def record(self, status: str, seconds: float | None = None, **outcome: Any) -> Record:
        return Record(
            id=self.id,
            created=timestamp(),
            dataset=self.data.name,
            dataset_hash=self.data.content_hash,
            generated=self.data.generated,
            dataset_arguments=list(self.dataset_arguments),
            method=self.method.name,
            specification=self.method.specification,
            protocol=self.options.protocol,
            overrides=self.options.overrides(),
            seed=self.options.seed,
            fold=self.fold,
            folds=self.folds,
            status=status,
            versions=library_versions(),
            code=self.code,
            seconds=seconds,
            **outcome,
        )

    @property
    def keeps_model(self) -> bool:
        return self.keeping.model and self.method.method.can_be_saved

    @property
    def rough_cost(self) -> float:
        """Seconds, to within a factor of several, which is enough to start the longest first."""
        (rows, features), labels = self.data.X_train.shape, len(self.data.label_names)
        return self.method.method.effort * rows * labels * features**0.5 / 3e7

    def split(self) -> tuple[Part, Part]:
        options = self.options
        return outer_split(self.data, self.folds, self.fold, options.seed, options.stratify)


def plan(
    data: Dataset,
    methods: Sequence[MethodSpec],
    options: Options,
    keeping: Keeping | None = None,
    dataset_arguments: Sequence[str] = (),
) -> list[Task]:
    folds = options.folds or (DEFAULT_FOLDS if data.Y_test is None else None)
    _require_enough_rows(data, folds)
    splits = [None] if folds is None else range(folds)
    shared = keeping or Keeping(), tuple(dataset_arguments)
    return [
        Task(
            run_id(data, method, options, fold, folds),
            code_hashes(method),
            data,
            method,
            options,
            fold,
            folds,
            *shared,
        )
        for method in methods
        for fold in splits
    ]


def distinct(tasks: Sequence[Task]) -> list[Task]:
    """Drop repeated tasks, and refuse two datasets of one name."""
    contents: dict[str, str] = {}
    for data in (task.data for task in tasks):
        if contents.setdefault(data.name, data.content_hash) != data.content_hash:
            raise InputError(f"Two datasets are named '{data.name}'. Rename one file or folder.")
    return list({(task.id, task.data.name, task.method.name): task for task in tasks}.values())


def _require_enough_rows(data: Dataset, folds: int | None) -> None:
    rows = training = len(data.Y_train)
    if folds is not None:
        rows += 0 if data.Y_test is None else len(data.Y_test)
        training = rows * (folds - 1) // folds
    if training < INNER_FOLDS or rows < (folds or 0):
        raise InputError(
            f"{data.name} has too few rows ({rows}): each fold needs a test row, and tuning "
            f"needs {INNER_FOLDS} training rows. Give more rows, or change --folds."
        )
