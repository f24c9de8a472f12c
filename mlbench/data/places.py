"""Names for files and folders that are safe to share, and finding them again.

Records and models are shared. So a file near the working folder is named by its path from there,
and any other gets a private name: a digest of its path, which only a small file in this machine's
data folder turns back into it.
"""

import hashlib
import os
import re
from contextlib import suppress
from pathlib import Path

from mlbench._utils.files.writing import write_file
from mlbench.data.storage import data_folder

_PRIVATE_NAME = re.compile(r"<([0-9a-f]{16})>/.*", re.DOTALL)


def relative_name(path: Path) -> str | None:
    """Return the path from the working folder, unless that would show whose machine this is."""
    here, home = Path.cwd(), Path.home()
    path = Path(os.path.normpath(path.absolute()))
    if path.anchor != here.anchor:
        return None
    shared = Path(os.path.commonpath([here, path]))
    if shared == Path(here.anchor) or shared in home.parents:
        return None
    relative = Path(os.path.relpath(path, here))
    return None if home.name in relative.parent.parts else relative.as_posix()


def private_name(path: Path) -> str:
    """Return a name that only this machine can turn back into the path."""
    spelt = os.fsencode(os.path.normpath(path.absolute()))
    digest = hashlib.sha256(spelt).hexdigest()[:16]
    # With a read-only data folder the file is not found again, as on another machine.
    with suppress(OSError):
        if not _pointer(digest).is_file():
            write_file(_pointer(digest), spelt)
    return f"<{digest}>/{path.name}"


def shareable_name(typed: str) -> str:
    """Keep a name or a path as it was typed, unless it could show whose machine this is."""
    path = Path(typed)
    if not path.is_absolute() and ".." not in path.parts:
        return typed
    return relative_name(path) or private_name(path)


def without_digest(name: str) -> str:
    """Return only the file's own name for a private name, and any other name as it is."""
    return name.partition("/")[2] if _PRIVATE_NAME.fullmatch(name) else name


def path_named(name: str) -> Path | None:
    """Return the path that a name stands for here, or None if it is private to another machine."""
    private = _PRIVATE_NAME.fullmatch(name)
    if private is None:
        return Path(name).absolute()
    pointer = _pointer(private[1])
    return Path(os.fsdecode(pointer.read_bytes())) if pointer.is_file() else None


def find_named(name: str, holder: Path | None) -> Path | None:
    """Find an existing file by a name that was stored in `holder`, a record's or a model's file.

    The command that stored the name may have run in another folder, most likely one above `holder`.
    """
    if holder is None or _PRIVATE_NAME.fullmatch(name):
        path = path_named(name)
        return path if path is not None and path.exists() else None
    here, above = Path.cwd(), list(holder.resolve().parents)
    folders = [here, *above] if here in above else [*above, here]
    for folder in folders:
        if (folder / name).exists():
            return Path(os.path.normpath(folder / name))
    return None


def _pointer(digest: str) -> Path:
    """Return the file that holds the path behind a private name."""
    return data_folder() / ".places" / digest
