"""A whole experiment, whether flags, a file or Python describe it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product, starmap
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.dataset import Dataset
from mlbench.methods.spec import MethodSpec
from mlbench.runs.options.entry import DatasetEntry, PlannedDataset
from mlbench.runs.tasks import MAX_TASKS, Outputs, Task, plan
from mlbench.training.options import CONDITIONS, OVERRIDABLE, Condition, Options, condition_of
from mlbench.training.thresholds import needs_out_of_fold

# The options that each dataset can have its own of.
SPLIT_KEYS = ("seeds", "folds")


@dataclass(frozen=True)
class Comparing:
    """The flags of a comparison, as a file's `keys` give them, for the `part` of that name."""

    keys: Mapping[str, Sequence[str]]
    place: str
    folder: Path
    part: str = ""


@dataclass(frozen=True)
class Experiment:
    """Every method on every dataset. `options` has those of the schema that were given.

    `comparings` make its tables and figures.
    """

    entries: Sequence[DatasetEntry]
    methods: Sequence[MethodSpec]
    options: Mapping[str, Any] = field(default_factory=dict)
    comparings: Sequence[Comparing] = ()

    @classmethod
    def of(
        cls,
        datasets: Iterable[Mapping[str, Any]],
        methods: Sequence[MethodSpec],
        options: Mapping[str, Any],
    ) -> "Experiment":
        """Each dataset is the arguments of its entry, which default to the shared options."""
        shared = {key: options[key] for key in SPLIT_KEYS if key in options}
        return cls([DatasetEntry(**{**shared, **each}) for each in datasets], methods, options)

    def __post_init__(self) -> None:
        splits = sum(len(entry.seeds) * (entry.folds or 1) for entry in self.entries)
        if (
            runs := splits * len(self.methods) * len(self.protocols) * len(self.conditions)
        ) > MAX_TASKS:
            raise InputError(
                f"That is {runs:,} runs, past the limit of {MAX_TASKS:,}. Split it up."
            )
        for protocol in self.protocols:
            _require_one_purpose(Options(protocol=protocol, **self.choices))

    @property
    def choices(self) -> dict[str, Any]:
        """The options that bear on how a method is trained."""
        return {key: self.options[key] for key in OVERRIDABLE if key in self.options}

    @property
    def protocols(self) -> Sequence[str]:
        return self.options.get("protocol", [Options.protocol])

    @property
    def conditions(self) -> list[Condition | None]:
        """Each level is a condition of its own. None stands for the rows as they are."""
        levels = ((name, level) for name in CONDITIONS for level in self.options.get(name, ()))
        return list(dict.fromkeys(starmap(condition_of, levels))) or [None]

    @property
    def out(self) -> Path | None:
        return self.options.get("out")

    @property
    def outputs(self) -> Outputs:
        return Outputs(
            metrics=tuple(self.options.get("metrics", ())),
            predictions=self.options.get("save_predictions", False),
            model=self.options.get("save_models", False),
        )

    def tasks(self, entry: DatasetEntry, data: Dataset) -> list[Task]:
        """Plan one dataset's runs. They do not keep `data` in memory, unless the entry does."""
        planned = PlannedDataset.of(data, entry)
        tasks = []
        with entry.placing_errors():
            for protocol, condition, seed in product(self.protocols, self.conditions, entry.seeds):
                options = Options(protocol, seed, entry.folds, condition=condition, **self.choices)
                tasks += plan(planned, self.methods, options, self.outputs)
        return tasks


def _require_one_purpose(options: Options) -> None:
    given = options.overrides()
    rivals = [name for name in ("rule_for", "threshold") if name in given]
    if "min_precision" in given and rivals:
        raise InputError(
            f"{option('min-precision')} and {option(rivals[0].replace('_', '-'))} would both "
            "choose the model's rule. Give one of them."
        )
    if "rule_for" in given and not needs_out_of_fold(options.rule_choice):
        raise InputError(
            f"{option('rule-for')} tunes the model's rule, which "
            f"{option('threshold') if 'threshold' in given else 'the protocol paper'} fixes. Give "
            f"{option('threshold', 'per-label')} or {option('threshold', 'global')} with it."
        )
