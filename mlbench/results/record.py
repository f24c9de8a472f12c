"""The run record: one method on one split of one dataset."""

import math
from dataclasses import MISSING, asdict, dataclass, field, fields
from datetime import UTC, datetime
from types import GenericAlias
from typing import Any, get_origin

from mlbench.errors import InputError

FORMAT_VERSION = 1


class NewerFormatError(InputError):
    """A file was written by a later mlbench."""


@dataclass(frozen=True, kw_only=True)
class Record:
    """docs/results.md describes each field."""

    format_version: int = FORMAT_VERSION
    id: str
    created: str
    dataset: str
    dataset_hash: str
    generated: bool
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
    scale: str | None = None
    parameters: dict[str, Any] = field(default_factory=dict)
    search: dict | None = None
    thresholds: dict[str, Any] = field(default_factory=dict)
    metrics: dict[str, Any] = field(default_factory=dict)
    counts: dict[str, int] = field(default_factory=dict)
    iterations: int | None = None
    converged: bool | None = None
    sampling: str | None = None
    seconds: float | int
    cpu_seconds: float | int | None = None
    versions: dict[str, str]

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

    def to_json(self) -> dict[str, Any]:
        return finite_or_null(asdict(self))

    @classmethod
    def from_json(cls, stored: Any) -> "Record":
        """Check and read parsed JSON. Keys that this version does not know are ignored."""
        if not isinstance(stored, dict) or not isinstance(stored.get("format_version"), int):
            raise InputError("it has no format_version, so it is not a run record")
        if stored["format_version"] > FORMAT_VERSION:
            raise NewerFormatError(
                f"it has format version {stored['format_version']}, but this mlbench reads up to "
                f"{FORMAT_VERSION}. Upgrade mlbench"
            )
        for each in fields(cls):
            kind: Any = get_origin(each.type) if isinstance(each.type, GenericAlias) else each.type
            if each.name not in stored:
                if each.default is MISSING and each.default_factory is MISSING:
                    raise InputError(f"'{each.name}' is missing")
            elif not isinstance(stored[each.name], kind):
                raise InputError(f"'{each.name}' has the wrong type")
        record = cls(
            **{each.name: stored[each.name] for each in fields(cls) if each.name in stored}
        )
        for name, value in record.metrics.items():
            if value is not None and not (isinstance(value, int | float) and math.isfinite(value)):
                raise InputError(f"the metric '{name}' is not a finite number")
        return record


def timestamp() -> str:
    """The time now, as text that sorts in order of time."""
    return datetime.now(UTC).isoformat(timespec="microseconds")


def finite_or_null(value: Any) -> Any:
    """Replace NaN and infinities, which JSON does not have, at any depth."""
    if isinstance(value, dict):
        return {key: finite_or_null(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [finite_or_null(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
