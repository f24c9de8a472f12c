"""Planning runs: one task for each dataset, method and split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.memory import shortfall
from mlbench._utils.top_scores import KEPT_SCORES, has_many_labels
from mlbench._utils.wording import counted, option
from mlbench.data.dataset import Dataset
from mlbench.estimator.text_rows import needs_only_text, reads_text
from mlbench.methods.inputs import lack_of_encoder
from mlbench.methods.spec import MethodSpec
from mlbench.metrics.registry import ALL_METRICS, PROBABILITY_METRICS, why_absent
from mlbench.runs.options.entry import DatasetEntry, PlannedDataset
from mlbench.runs.options.experiment import Experiment
from mlbench.runs.records.identity import our_code_hash, revisions, run_id, versions_for
from mlbench.runs.records.record import Record, timestamp
from mlbench.training.conditions import rows_kept
from mlbench.training.options import DEFAULT_FOLDS, INNER_FOLDS, ProtocolOptions
from mlbench.training.protocol import least_memory


@dataclass(frozen=True)
class Outputs:
    """What is asked of a run: metrics besides the standard ones, and files beside its record."""

    metrics: tuple[str, ...] = ()
    predictions: bool = False
    model: bool = False


@dataclass(frozen=True, eq=False)
class Task:
    """One method on one split. `fold` and `folds` are None for the published split."""

    id: str
    own_code: dict[str, str]
    revisions: dict[str, int]
    data: PlannedDataset
    method: MethodSpec
    options: ProtocolOptions
    fold: int | None
    folds: int | None
    outputs: Outputs

    def record(self, status: str, seconds: float | None = None, **outcome: Any) -> Record:
        """Make this run's record. `outcome` has the fields that running it gave."""
        return Record(
            id=self.id,
            created=timestamp(),
            dataset=self.data.name,
            dataset_hash=self.data.content_hash,
            generated=self.data.generated,
            dataset_arguments=list(self.data.arguments),
            method=self.method.name,
            specification=self.method.specification,
            protocol=self.options.protocol,
            overrides=self.options.overrides(),
            seed=self.options.seed,
            top_k=self.options.top_k,
            fold=self.fold,
            folds=self.folds,
            status=status,
            versions=versions_for(self.method),
            code=self.own_code | {"mlbench": our_code_hash()},
            revisions=self.revisions,
            seconds=seconds,
            **outcome,
        )

    @property
    def saves_model(self) -> bool:
        return self.outputs.model and self.method.can_be_saved

    @property
    def training_options(self) -> ProtocolOptions:
        """The options, with what the outputs ask of a run."""
        asked = {name.partition(":")[0] for name in self.outputs.metrics}
        calibrate = self.saves_model or bool(PROBABILITY_METRICS.keys() & asked)
        extra = tuple(name for name in self.outputs.metrics if name not in ALL_METRICS)
        return replace(self.options, extra_metrics=extra, calibrate=calibrate)

    @property
    def rough_cost(self) -> float:
        """Seconds, to within a factor of several, which is enough to start the longest first."""
        data = self.data
        return self.method.method.effort * data.n_train * data.n_labels * data.n_features**0.5 / 3e7

    @property
    def least_memory(self) -> int:
        """Bytes for its labels and scores, if the folds are even."""
        data = self.data
        n_train, n_test = data.n_train, data.n_test or 0
        if self.folds is not None:
            # Rows in order of time make one block more, and each fold trains on the earlier ones.
            blocks = self.folds + 1 if data.by_time else self.folds
            training_blocks = (self.fold or 0) + 1 if data.by_time else self.folds - 1
            n_test = (n_train + n_test) // blocks
            n_train = n_test * training_blocks
        rule, is_fold = self.options.rule_choice, self.folds is not None
        return least_memory(
            n_train, n_test, data.n_labels, rule, data.by_time, is_fold, self.options.top_k
        )

    def lack_of_memory(self, limit: int | None = None) -> str | None:
        """Say why it cannot fit on this machine, within the user's limit, if it cannot."""
        rows = self.data.n_train + (self.data.n_test or 0)
        what = f"A run on {rows:,} rows and {self.data.n_labels:,} labels"
        return shortfall(what, self.least_memory, limit)

    def given_seconds(self, seconds: float) -> "Task":
        """Return the same task, with another share of its budget."""
        return replace(self, options=replace(self.options, seconds=seconds))

    def reading_from(self, source: str | Dataset) -> "Task":
        """Return the same task, with its rows to come from elsewhere."""
        entry = DatasetEntry(source)
        return replace(self, data=replace(self.data, entry=entry, origin=entry))


def plan(
    data: PlannedDataset,
    methods: Sequence[MethodSpec],
    options: ProtocolOptions,
    outputs: Outputs | None = None,
) -> list[Task]:
    """Make a task for each method and fold. Data with no published split is cross-validated."""
    folds = options.folds or (DEFAULT_FOLDS if data.n_test is None else None)
    _require_enough_rows(data, folds, options.overrides().get("train_share", 1))
    if has_many_labels(data.n_train + (data.n_test or 0), data.n_labels):
        options = replace(options, top_k=KEPT_SCORES)
    if options.budget is not None:
        options = replace(options, seconds=options.budget / (folds or 1))
    tasks = []
    for method in methods:
        own_code, method_revisions = method.code_hashes(), revisions(method)
        for fold in [None] if folds is None else range(folds):
            task = Task(
                id=run_id(data.key, method, options, fold, folds),
                own_code=own_code,
                revisions=method_revisions,
                data=data,
                method=method,
                options=options,
                fold=fold,
                folds=folds,
                outputs=outputs or Outputs(),
            )
            tasks.append(task)
    return tasks


def plan_entry(experiment: Experiment, entry: DatasetEntry, data: Dataset) -> list[Task]:
    """Plan an experiment's runs on one dataset. They keep `data` in memory only if `entry` does."""
    asked = experiment.options
    planned = PlannedDataset.of(data, entry)
    outputs = Outputs(asked.metrics, asked.save_predictions, asked.save_models)
    seeds, folds = experiment.seeds(entry), experiment.folds(entry)
    tasks = []
    with entry.placing_errors():
        for method in experiment.methods:
            _require_inputs(method, data)
        for protocol, condition, seed in product(asked.protocol, asked.conditions, seeds):
            options = ProtocolOptions(protocol, seed, folds, condition=condition, **asked.choices)
            tasks += plan(planned, experiment.methods, options, outputs)
        _require_selectable(tasks[0].options, data)
    return tasks


def _require_inputs(method: MethodSpec, data: Dataset) -> None:
    """Refuse a method whose columns the dataset lacks, or whose encoder has no text to read."""
    inputs, estimator = method.inputs, method.method.build(method.fixed)
    if inputs.mix is not None and reads_text(estimator):
        raise InputError(f"{method.name} takes no mix. Leave that out.")
    if inputs.encoder is None and (inputs.mix is not None or needs_only_text(estimator)):
        raise lack_of_encoder(method.name)
    try:
        columns = inputs.columns_in(data.schema)
    except InputError as error:
        raise InputError(f"{method.name} on {data.name}: {error}") from None
    texts = [name for name in data.schema.texts if name in columns or not columns]
    if inputs.encoder is not None and not texts:
        raise InputError(
            f"{method.name} has an encoder of text, but it sees no column of raw text in "
            f"{data.name}. Leave out the encoder, or name such a column with {option('text')}."
        )


def _require_selectable(options: ProtocolOptions, data: Dataset) -> None:
    has_hierarchy = data.labels[0].hierarchy is not None
    if reason := why_absent(options.selecting_metric, options.top_k, has_hierarchy):
        raise InputError(f"{data.name}: {reason} Leave out {option('select', options.select)}.")


def distinct(tasks: Sequence[Task]) -> list[Task]:
    """Drop repeated tasks, and refuse two datasets of one name."""
    content_hashes: dict[str, str] = {}
    by_identity = {}
    for task in tasks:
        data = task.data
        if content_hashes.setdefault(data.name, data.content_hash) != data.content_hash:
            raise InputError(f"Two datasets are named '{data.name}'. Rename one of them.")
        by_identity[task.id, data.name, task.method.name] = task
    return list(by_identity.values())


def _require_enough_rows(data: PlannedDataset, folds: int | None, share: Any) -> None:
    rows = training = data.n_train
    if folds is not None:
        rows += data.n_test or 0
        training = rows * (folds - 1) // folds
    if training < INNER_FOLDS or rows < (folds or 0):
        raise InputError(
            f"{data.name} has too few rows ({rows}): each fold needs a test row, and tuning "
            f"needs {INNER_FOLDS} training rows. Give more rows, or change {option('folds')}."
        )
    kept = rows_kept(training, share)
    if kept < INNER_FOLDS:
        raise InputError(
            f"{option('train-share', share)} leaves {data.name} {counted(kept, 'training row')}, "
            f"and tuning needs {INNER_FOLDS}. Give a larger share."
        )
