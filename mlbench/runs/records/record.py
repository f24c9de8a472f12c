"""The run record: one method on one split of one dataset."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields, replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import GenericAlias
from typing import Any, get_origin

from mlbench._utils.errors import InputError, require_readable
from mlbench.metrics.by_label import are_fold_counts
from mlbench.metrics.conventions import without_faulty
from mlbench.training.options import CONDITIONS, Condition, spell_condition

FORMAT_VERSION = 1
# The protocol of predictions that were made elsewhere, and scored by `mlbench evaluate`.
EXTERNAL = "external"


@dataclass(frozen=True, kw_only=True)
class Record:
    """docs/results.md describes each field."""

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
    warnings: list[str] = field(default_factory=list)
    split_by: list[str] = field(default_factory=list)
    safeguards: list[str] = field(default_factory=list)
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
        return next((each for each in self.overrides.items() if each[0] in CONDITIONS), None)

    @property
    def variant(self) -> str:
        """The options that make runs on one dataset incomparable, even under one protocol."""
        return f"{self.departures} {spell_condition(self.condition)}".strip()

    @property
    def departures(self) -> str:
        """The variant, without any condition."""
        options = self.overrides | ({"folds": self.folds} if self.folds else {})
        return " ".join(
            f"{k}={value}" for k, value in sorted(options.items()) if k not in CONDITIONS
        )

    @property
    def splitting(self) -> str:
        """Say what governed the splits, as in `by group and time`."""
        return f"by {' and '.join(self.split_by)}" if self.split_by else "by neither group nor time"

    @property
    def slot(self) -> tuple[Any, ...]:
        """Of the records in one slot, the newest supersedes the others."""
        return self.dataset, self.method, self.protocol, self.variant, self.seed, self.fold

    def revision(self, name: str) -> int:
        """Of a built-in method, or of `protocol`. Release 0.1.0 stored none, and all were 1."""
        return self.revisions.get(name, 1)

    def to_json(self) -> dict[str, Any]:
        return finite_or_null({name: getattr(self, name) for name in _STORED})

    @classmethod
    def from_json(cls, stored: Any, path: Path) -> "Record":
        """Check and read parsed JSON. Keys that this version does not know are ignored."""
        if not isinstance(stored, dict) or not isinstance(stored.get("format_version"), int):
            raise InputError("it has no format_version, so it is not a run record")
        require_readable(str(path), stored["format_version"], FORMAT_VERSION)
        for each in _STORED.values():
            kind: Any = get_origin(each.type) if isinstance(each.type, GenericAlias) else each.type
            if each.name not in stored:
                if each.default is MISSING and each.default_factory is MISSING:
                    raise InputError(f"'{each.name}' is missing")
            elif not isinstance(stored[each.name], kind):
                raise InputError(f"'{each.name}' has the wrong type")
        record = cls(**{name: stored[name] for name in _STORED if name in stored}, path=path)
        if record.status not in ("ok", "failed", "skipped"):
            raise InputError("'status' is none of ok, failed and skipped")
        for name, value in record.metrics.items():
            if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
                raise InputError(f"the metric '{name}' is not a finite number")
        if record.labels and not _are_label_counts(record.labels):
            raise InputError("'labels' does not have a name and counts for each label")
        if "pooling" in record.labels and not are_fold_counts(record.labels):
            raise InputError("'labels' does not have what pooling needs for each label")
        if not all(isinstance(sha256, str | None) for sha256 in record.files.values()):
            raise InputError("'files' does not have a hash for each file")
        if not all(isinstance(name, str) for name in record.supersedes):
            raise InputError("'supersedes' is not a list of names")
        if record.reliability and not _are_numbers(
            record.reliability, ("cells", "true", "expected")
        ):
            raise InputError("'reliability' does not have three numbers for each bin")
        if record.condition and not isinstance(record.condition[1], int | float):
            raise InputError(f"'{record.condition[0]}' is not a number")
        points = (_are_numbers({"": each}, [""]) and len(each) == 2 for each in record.history)
        if not all(points):
            raise InputError("'history' does not have an iteration and an objective at each point")
        return replace(record, metrics=without_faulty(record.metrics, record.revision("protocol")))


def _are_label_counts(labels: dict[str, Any]) -> bool:
    names, aucs = labels.get("names"), labels.get("auc", [])
    if not (isinstance(names, list) and isinstance(aucs, list) and set(map(type, names)) == {str}):
        return False
    columns = labels | {
        "names": [0] * len(names),
        "auc": [auc or 0 for auc in aucs or [0] * len(names)],
    }
    counted = ("predicted", "hits") if labels.keys() & {"predicted", "hits"} else ()
    keys = ("names", "support", "auc", *counted, *labels.keys() & {"known"})
    return isinstance(labels.get("rows"), int) and _are_numbers(columns, keys)


def _are_numbers(columns: dict[str, Any], keys: Sequence[str]) -> bool:
    """Tell whether these keys hold lists of numbers, all of one length."""
    lists = [columns.get(key) for key in keys]
    return all(
        isinstance(each, list)
        and len(each) == len(columns[keys[0]])
        and set(map(type, each)) <= {int, float}
        for each in lists
    )


_STORED = {each.name: each for each in fields(Record) if each.name != "path"}


def timestamp(after: str = "") -> str:
    """The time now, as text that sorts. It passes `after`, whichever clock gave that."""
    now = datetime.now(UTC)
    with suppress(ValueError, OverflowError):
        now = max(now, datetime.fromisoformat(after).astimezone(UTC) + timedelta(microseconds=1))
    return now.isoformat(timespec="microseconds")


def finite_or_null(value: Any) -> Any:
    """Replace NaN and infinities, which JSON does not have, at any depth."""
    if isinstance(value, dict):
        return {key: finite_or_null(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite_or_null(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
