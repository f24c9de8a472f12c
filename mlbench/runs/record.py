"""The run record: one method on one split of one dataset."""

import math
from contextlib import suppress
from dataclasses import MISSING, dataclass, field, fields
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import GenericAlias
from typing import Any, get_origin

from mlbench.errors import InputError, require_readable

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
    generated: bool
    dataset_arguments: list[str] = field(default_factory=list)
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
    scale: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    search: dict | None = None
    thresholds: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    iterations: int | None = None
    converged: bool | None = None
    sampling: str | None = None
    seconds: float | int | None
    cpu_seconds: float | int | None = None
    versions: dict[str, str]
    code: dict[str, str] = field(default_factory=dict)
    revisions: dict[str, int] = field(default_factory=dict)
    # The file that it was read from, which is not stored.
    path: Path | None = field(default=None, compare=False, repr=False)

    @property
    def label(self) -> str:
        return f"{self.method} on {self.dataset}" + (
            "" if self.fold is None else f", fold {self.fold}"
        )

    @property
    def variant(self) -> str:
        """The options that make runs on one dataset incomparable, even under one protocol."""
        options = self.overrides | ({"folds": self.folds} if self.folds else {})
        return " ".join(f"{name}={value}" for name, value in sorted(options.items()))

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
        return record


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
