"""Run records on disk: one JSON file a run, in a folder for each dataset."""

import hashlib
import json
from collections.abc import Iterable
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError, NewerFormatError
from mlbench._utils.files.replacing import passed_over
from mlbench._utils.files.writing import safe_file_name, write_file
from mlbench.data.files.sources import Source
from mlbench.runs.records.record import Record
from mlbench.training.model_format import stored_list

# In place of a path, this word names the published runs, which ship with the package.
REFERENCE = "reference"
# A record takes some 50 bytes a label.
MAX_RECORD_BYTES = 500_000_000
# A wheel has each dataset's published runs as one compressed file, which hatch_build.py writes.
_PACKED = ".runs.xz"
# In a baseline, these folders hold records that do not count yet, and that no longer do. No
# dataset's folder starts with an underscore.
UNFINISHED_FOLDER, SUPERSEDED_FOLDER = "_unfinished", "_superseded"


def record_path(folder: Path, record: Record) -> Path:
    # The names enter the digest because different ones can have the same safe spelling.
    digest = hashlib.sha256(json.dumps([record.id, record.dataset, record.method]).encode())
    fold = "" if record.fold is None else f".fold{record.fold}"
    stem = f"{safe_file_name(record.method)}.{record.protocol}.seed{record.seed}{fold}"
    return folder / safe_file_name(record.dataset) / f"{stem}.{digest.hexdigest()[:12]}.json"


def save_record(folder: Path, record: Record) -> None:
    write_record(record_path(folder, record), record)


def write_record(path: Path, record: Record) -> None:
    """Write a line for each key, so that the file is easy to read and to diff."""
    lines = (f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in record.to_json().items())
    write_file(path, "{\n" + ",\n".join(lines) + "\n}\n")


def load_records(paths: Iterable[Path]) -> tuple[list[Record], list[str]]:
    """Read files and folders of records. Also say which files in the folders were unreadable."""
    records: list[Record] = []
    problems: list[str] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: there is no such file or folder. `mlbench run` makes one.")
        if not path.is_dir():
            records += read_records(path)
            continue
        for file in sorted(chain(path.rglob("[!.]*.json"), path.rglob(f"[!.]*{_PACKED}"))):
            if {UNFINISHED_FOLDER, SUPERSEDED_FOLDER} & set(file.relative_to(path).parts):
                continue
            try:
                records += read_records(file)
            except NewerFormatError:
                raise
            except InputError as error:
                problems.append(str(error))
                passed_over(file)
    return records, problems


def is_model(path: Path) -> bool:
    return path.suffix == ".model" and path.is_file()


def read_records(path: Path) -> list[Record]:
    """Read one record, or a list of them as `run --format json` prints it, or those of a model."""
    in_model = stored_list(path, "runs") if is_model(path) else None
    if in_model == []:
        raise InputError(f"{path}: the model was saved without its scores. Give its run's record.")
    try:
        stored = in_model or _parse_json(path)
        entries = stored if isinstance(stored, list) else [stored]
        return [Record.from_json(entry, path) for entry in entries]
    except NewerFormatError:
        raise
    except json.JSONDecodeError as error:
        cause = f", line {error.lineno}: it is not valid JSON ({error.msg})"
    except InputError as error:
        cause = f": {error}"
    except (ValueError, RecursionError, OverflowError):
        cause = ": it is not JSON text"
    except OSError as error:
        cause = f": {error.strerror}"
    raise InputError(
        f"{path}{cause}. If it was a run's record, run that again; if this stays, delete it."
    )


def _parse_json(path: Path) -> Any:
    if path.stat().st_size > MAX_RECORD_BYTES:
        raise InputError(f"it is over {MAX_RECORD_BYTES // 10**6} MB, too large for a record")
    if path.name.endswith(_PACKED):
        return _by_row(json.loads(Source.of_file(path).read()))
    return json.loads(path.read_bytes())


def _by_row(packed: Any) -> Any:
    """Rebuild a list of objects from each one's keys, and a column of values for each key."""
    if not isinstance(packed, dict):
        return packed
    try:
        columns = {key: iter(_by_row(column)) for key, column in packed["columns"].items()}
        return [{key: next(columns[key]) for key in keys} for keys in packed["keys"]]
    except (AttributeError, KeyError, StopIteration, TypeError):
        raise InputError("its packed runs are damaged; install mlbench again") from None


@cache
def reference_folder() -> Path:
    """Return the folder of the leaderboard's published runs."""
    # A wheel carries them beside this module; a checkout has them at the top.
    packaged = Path(__file__).with_name("published")
    root = packaged if packaged.exists() else Path(__file__).parents[3] / "results" / REFERENCE
    return root / "leaderboard"


def is_published(run: Record) -> bool:
    """Tell whether a run was read from those that mlbench ships."""
    return run.path is not None and run.path.is_relative_to(reference_folder().parent)


def resolve_reference(path: Path) -> Path:
    """Turn `reference` into its folder, unless the user has a file or folder of that name."""
    return reference_folder() if str(path) == REFERENCE and not path.exists() else path
