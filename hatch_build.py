"""Packs the published runs into the wheel, where a file for each would take twice the room."""

import json
import lzma
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def by_column(values: list[Any]) -> Any:
    """Put together the values that objects have under one key, since they then compress better.

    Objects become each one's keys, and a column for each key. Any other list stays as it is.
    """
    if not all(isinstance(value, dict) for value in values):
        return values
    columns: dict[str, list[Any]] = {}
    for value in values:
        for key, item in value.items():
            columns.setdefault(key, []).append(item)
    nested = {key: by_column(column) for key, column in columns.items()}
    return {"keys": [list(value) for value in values], "columns": nested}


def pack(source: Path, target: Path) -> None:
    """Copy a tree, with each folder of records as one compressed file."""
    folders = {path.parent for path in source.rglob("*.json")}
    shutil.copytree(
        source, target, ignore=lambda at, names: [n for n in names if Path(at, n) in folders]
    )
    for folder in folders:
        records = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
        packed = lzma.compress(json.dumps(by_column(records), separators=(",", ":")).encode())
        (target / f"{folder.relative_to(source)}.runs.xz").write_bytes(packed)


class PublishedRuns(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version != "editable":  # which reads them from the checkout
            packed = Path(self._scratch.name, "published")
            pack(Path(self.root, "results", "reference"), packed)
            build_data["force_include"][str(packed)] = "mlbench/runs/records/published"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
