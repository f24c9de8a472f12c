"""The run record: one method on one split of one dataset."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import GenericAlias
from typing import Any, get_origin

from mlbench._utils.errors import InputError, require_readable
from mlbench.methods.inputs import encoder_named
from mlbench.metrics.by_label import are_fold_counts
from mlbench.migrations.records import upgrade_record
from mlbench.notes.note import Note
from mlbench.training.options import CONDITIONS, Condition, spell_condition

FORMAT_VERSION = 1
# The protocol of predictions that were made elsewhere, and scored by `mlbench evaluate`.
EXTERNAL = "external"


@dataclass(frozen=True, kw_only=True)
class Record:
    """One run, as it is stored. The manual describes each field."""

    format_version: int = FORMAT_VERSION
    id: str
    created: str
    dataset: str
    dataset_hash: str
    test_labels_hash: str | None = None
    test_rows_hash: str | None = None
    generated: bool
    dataset_arguments: list[str] = field(default_factory=list)
    source: dict[str, Any] = field(default_factory=dict)
    method: str
    specification: str
    protocol: str
    overrides: dict[str, Any]
    seed: int
    fold: int | None
    folds: int | None
    status: str
    error: str | None = None
    # A placeholder, which stands for a run that has to be repeated, has failed and is unfinished.
    unfinished: bool = False
    warnings: list[Note] = field(default_factory=list)
    split_by: list[str] = field(default_factory=list)
    safeguards: list[Note] = field(default_factory=list)
    # How many scores of each row were kept, if not all were.
    top_k: int | None = None
    scale: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    search: dict | None = None
    thresholds: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    unrepeated: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    labels: dict[str, Any] = field(default_factory=dict)
    reliability: dict[str, Any] = field(default_factory=dict)
    iterations: int | None = None
    converged: bool | None = None
    history: list[list[float]] = field(default_factory=list)
    sampling: str | None = None
    masked: bool | None = None
    seconds: float | int | None
    cpu_seconds: float | int | None = None
    train_seconds: float | int | None = None
    search_seconds: float | int | None = None
    fit_seconds: float | int | None = None
    predict_seconds: float | int | None = None
    single_row_seconds: float | int | None = None
    model_bytes: int | None = None
    versions: dict[str, str]
    code: dict[str, str] = field(default_factory=dict)
    files: dict[str, str | None] = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)
    supersedes: list[str] = field(default_factory=list)
    # The file that it was read from, which is not stored.
    path: Path | None = field(default=None, compare=False, repr=False)

    @property
    def label(self) -> str:
        condition = f" with {spell_condition(self.condition)}" if self.condition else ""
        fold = "" if self.fold is None else f", fold {self.fold}"
        return f"{self.method} on {self.dataset}{condition}{fold}"

    @property
    def condition(self) -> Condition | None:
        """How its training rows were altered, if they were."""
        for name, level in self.overrides.items():
            if name in CONDITIONS:
                return name, level
        return None

    @property
    def variant(self) -> str:
        """The options and the condition. Runs that differ in these cannot be compared."""
        return f"{self.departures} {spell_condition(self.condition)}".strip()

    @property
    def departures(self) -> str:
        """The options that differ from the protocol's defaults, as in `folds=5 scale=none`."""
        options = self.overrides | ({"folds": self.folds} if self.folds else {})
        names = sorted(options.keys() - CONDITIONS)
        return " ".join(f"{name}={options[name]}" for name in names)

    @property
    def splitting(self) -> str:
        """Say what governed the splits, as in `by group and time`."""
        return f"by {' and '.join(self.split_by)}" if self.split_by else "by neither group nor time"

    @property
    def slot(self) -> tuple[Any, ...]:
        """What a repetition of this run would share with it. The newest in a slot counts."""
        return self.dataset, self.method, self.protocol, self.variant, self.seed, self.fold

    @property
    def searched(self) -> Sequence[str]:
        """The names of the parameters that the search chose."""
        return (self.search or {}).get("settings", ())

    @property
    def own_code(self) -> dict[str, str]:
        """The hashes of the user's code, by module."""
        others = {name: sha256 for name, sha256 in self.code.items() if name != "mlbench"}
        return {name: sha256 for name, sha256 in others.items() if not encoder_named(name)}

    @property
    def encoder_hash(self) -> str | None:
        """The hash of its encoder's weights, if it had an encoder."""
        return next((sha256 for name, sha256 in self.code.items() if encoder_named(name)), None)

    def revision(self, name: str) -> int:
        """Return the revision of a built-in method, or of `protocol`. An absent one is 1."""
        return self.revisions.get(name, 1)

    def to_json(self) -> dict[str, Any]:
        """Return the keys that are stored. Each note is there as a sentence, and as its code."""
        stored = {name: getattr(self, name) for name in _STORED_FIELDS}
        stored["notes"] = {key: [note.to_json() for note in stored[key]] for key in _NOTE_KEYS}
        for key in _NOTE_KEYS:
            stored[key] = [str(note) for note in stored[key]]
        return finite_or_null(stored)

    @classmethod
    def from_json(cls, stored: Any, path: Path) -> "Record":
        """Check and read parsed JSON. Keys that this version does not know are ignored."""
        if not isinstance(stored, dict) or not isinstance(stored.get("format_version"), int):
            raise InputError("it has no format_version, so it is not a run record")
        require_readable(str(path), stored["format_version"], FORMAT_VERSION)
        _check_types(stored)
        stored = upgrade_record(stored)

        values = {name: stored[name] for name in _STORED_FIELDS if name in stored}
        for key in _NOTE_KEYS:
            values[key] = _read_notes(stored, key)
        record = cls(**values, path=path)
        _check_outcome(record)
        _check_counts(record)
        return record


_STORED_FIELDS = {spec.name: spec for spec in fields(Record) if spec.name != "path"}
_NOTE_KEYS = ("warnings", "safeguards")


def _check_types(stored: dict[str, Any]) -> None:
    """Check each key against its field's annotation, but not what a list or a mapping holds."""
    for name, spec in _STORED_FIELDS.items():
        expected: Any = get_origin(spec.type) if isinstance(spec.type, GenericAlias) else spec.type
        if name not in stored:
            if spec.default is MISSING and spec.default_factory is MISSING:
                raise InputError(f"'{name}' is missing")
        elif not isinstance(stored[name], expected):
            raise InputError(f"'{name}' has the wrong type")


def _read_notes(stored: dict[str, Any], key: str) -> list[Note]:
    notes = []
    try:
        for sentence, coded in zip(stored.get(key, []), stored["notes"][key], strict=True):
            notes.append(Note(str(coded["code"]), dict(coded["fields"]), stored=sentence))
    except (KeyError, TypeError, ValueError):
        raise InputError(f"'notes' does not have a code for each of the {key}") from None
    return notes


def _check_outcome(record: Record) -> None:
    if record.status not in ("ok", "failed", "skipped"):
        raise InputError("'status' is none of ok, failed and skipped")
    for name, value in record.metrics.items():
        if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
            raise InputError(f"the metric '{name}' is not a finite number")
    if not all(isinstance(sha256, str | None) for sha256 in record.files.values()):
        raise InputError("'files' does not have a hash for each file")
    if not all(isinstance(name, str) for name in record.supersedes):
        raise InputError("'supersedes' is not a list of names")
    if record.condition and not isinstance(record.condition[1], int | float):
        raise InputError(f"'{record.condition[0]}' is not a number")


def _check_counts(record: Record) -> None:
    """Check the lists of numbers, which the analysis turns into arrays with no further check."""
    if record.labels and not _are_label_counts(record.labels):
        raise InputError("'labels' does not have a name and counts for each label")
    if "pooling" in record.labels and not are_fold_counts(record.labels):
        raise InputError("'labels' does not have what pooling needs for each label")
    bins = [record.reliability.get(key) for key in ("cells", "true", "expected")]
    if record.reliability and not _are_columns_of_numbers(bins):
        raise InputError("'reliability' does not have three numbers for each bin")
    if record.history and not _are_columns_of_numbers(record.history, length=2):
        raise InputError("'history' does not have an iteration and an objective at each point")


def _are_label_counts(labels: dict[str, Any]) -> bool:
    names, aucs = labels.get("names"), labels.get("auc", [])
    if not (isinstance(names, list) and isinstance(aucs, list) and set(map(type, names)) == {str}):
        return False

    columns = [labels.get("support")]
    if aucs:
        columns.append([auc or 0 for auc in aucs])  # a label with one class has no AUC
    if "predicted" in labels or "hits" in labels:
        columns += [labels.get("predicted"), labels.get("hits")]
    columns += [labels[key] for key in ("known", "depths", "training_support") if key in labels]
    return isinstance(labels.get("rows"), int) and _are_columns_of_numbers(columns, len(names))


def _are_columns_of_numbers(columns: Sequence[Any], length: int | None = None) -> bool:
    """Tell whether these are lists of numbers, of this length or else of the first one's."""
    for column in columns:
        if not isinstance(column, list) or not set(map(type, column)) <= {int, float}:
            return False
        if len(column) != (len(columns[0]) if length is None else length):
            return False
    return True


def timestamp(after: str = "") -> str:
    """Return the time now, as text that sorts. It is later than `after`, even if clocks differ."""
    now = datetime.now(UTC)
    with suppress(ValueError, OverflowError):
        now = max(now, datetime.fromisoformat(after).astimezone(UTC) + timedelta(microseconds=1))
    return now.isoformat(timespec="microseconds")


def finite_or_null(value: Any) -> Any:
    """Replace NaN and infinities, which JSON does not have, at any depth."""
    if isinstance(value, dict):
        return {key: finite_or_null(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        if set(map(type, value)) <= {str, int}:  # at once, as for a million labels
            return list(value)
        return [finite_or_null(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
