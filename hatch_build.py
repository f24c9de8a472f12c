"""Packs the published runs into the wheel, where a file for each would take twice the room."""

import json
import lzma
import shutil
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


def pack(source: Path, target: Path) -> None:
    """Copy a tree, with each folder of records as one compressed list."""
    folders = {path.parent for path in source.rglob("*.json")}
    shutil.copytree(
        source, target, ignore=lambda at, names: [n for n in names if Path(at, n) in folders]
    )
    for folder in folders:
        records = [json.loads(path.read_bytes()) for path in sorted(folder.glob("*.json"))]
        packed = lzma.compress(json.dumps(records, separators=(",", ":")).encode())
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
