"""A whole experiment, whether flags, a file or Python describe it."""

from collections.abc import Sequence
from dataclasses import dataclass

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench._utils.yaml_file import Excerpt
from mlbench.methods.spec import MethodSpec
from mlbench.runs.options.entry import DatasetEntry
from mlbench.runs.options.models import RunOptions
from mlbench.training.options import Options
from mlbench.training.thresholds import needs_out_of_fold

MAX_RUNS = 1_000_000


@dataclass(frozen=True)
class ComparisonInFile:
    """One comparison of an experiment file: its keys at the top, and then those of its `part`.

    They are still unchecked, since the options of a comparison belong to a higher layer.
    """

    mappings: Sequence[Excerpt]
    part: str


@dataclass(frozen=True)
class Experiment:
    """Every method on every dataset, under every protocol, condition and seed."""

    entries: Sequence[DatasetEntry]
    methods: Sequence[MethodSpec]
    options: RunOptions
    comparisons: Sequence[ComparisonInFile] = ()

    def __post_init__(self) -> None:
        options = self.options
        splits = sum(len(self.seeds(entry)) * (self.folds(entry) or 1) for entry in self.entries)
        runs = splits * len(self.methods) * len(options.protocol) * len(options.conditions)
        if runs > MAX_RUNS:
            raise InputError(f"That is {runs:,} runs, past the limit of {MAX_RUNS:,}. Split it up.")
        for protocol in options.protocol:
            _require_one_purpose(Options(protocol=protocol, **options.choices))

    def seeds(self, entry: DatasetEntry) -> Sequence[int]:
        return entry.seeds or self.options.seeds

    def folds(self, entry: DatasetEntry) -> int | None:
        return entry.folds or self.options.folds


def _require_one_purpose(options: Options) -> None:
    """A model has one decision rule, so only one option may choose it."""
    given = options.overrides()
    rivals = [name for name in ("rule_for", "threshold") if name in given]
    if "min_precision" in given and rivals:
        raise InputError(
            f"{option('min-precision')} and {option(rivals[0].replace('_', '-'))} would both "
            "choose the model's rule. Give one of them."
        )
    if "rule_for" in given and not needs_out_of_fold(options.rule_choice):
        fixed_by = option("threshold") if "threshold" in given else "the protocol paper"
        raise InputError(
            f"{option('rule-for')} tunes the model's rule, which {fixed_by} fixes. Give "
            f"{option('threshold', 'per-label')} or {option('threshold', 'global')} with it."
        )
