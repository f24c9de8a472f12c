"""What a user's text stands for: a dataset's name, a suite's name or a path."""

import os
from collections.abc import Iterable
from pathlib import Path

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench.data.builtin import BUILTIN
from mlbench.data.catalogue.download import is_fetched
from mlbench.data.catalogue.registry import (
    CatalogueEntry,
    is_our_name,
    refuse_clash_in_catalogue,
    registry,
    suites,
)
from mlbench.data.readers.formats.lear import parse_descriptors
from mlbench.data.readers.paths import holds_data
from mlbench.data.storage import data_folder, stored_features

NameOrPath = str | os.PathLike[str]


def is_path(text: str) -> bool:
    """Return whether the text is none of the names that mlbench knows."""
    is_name = text in BUILTIN or text.partition(":")[0] in registry() or text in suites()
    return not is_name and text not in stored_features()


def absolute_source(source: NameOrPath) -> str:
    """Spell a dataset's name or path so that it means the same from any folder."""
    if isinstance(source, str) and not is_path(source):
        return source
    return str(expand_home(os.fspath(source)).absolute())


def unambiguous(text: str, folder: Path | None = Path()) -> str:
    """Return what the user typed, unless it names both mlbench's data and theirs.

    Theirs may be in their catalogue or in `folder`. With no `folder`, their files are ignored.
    """
    if text in stored_features():
        return text
    name = text.partition(":")[0]
    refuse_clash_in_catalogue(name)
    # In the data folder itself, what has the name is our own download.
    if folder is None or not is_our_name(name) or folder.resolve() == data_folder().resolve():
        return text
    if holds_data(folder / name) or holds_data(folder / text):
        raise InputError(
            f"'{text}' is both one of mlbench's names and a path of yours. Write ./{text} for "
            "yours. For mlbench's, rename yours, or work in another folder."
        )
    return text


def expand_names(texts: Iterable[str], folder: Path | None = Path()) -> list[str]:
    """Turn names, suites, paths and comma lists of them into distinct names and paths.

    Anything that does not exist is refused now, before any work is done. `folder` is as for
    `unambiguous`.
    """
    names: list[str] = []
    for text in texts:
        for item in _list_items(text):
            require_existing(unambiguous(item, folder))
            names += suites().get(item, [item])
    return list(dict.fromkeys(names))


def require_existing(text: str) -> None:
    """Refuse a path, a name or a choice of descriptors that does not exist."""
    if is_path(text):
        locate(text)
    elif text not in stored_features():
        descriptors_of(text)


def _list_items(text: str) -> list[str]:
    """Split at commas, unless the whole text is a path."""
    if text and os.path.exists(text):  # noqa: PTH110 (Path's raises on long lists)
        return [text]
    items = [item.strip() for item in text.split(",") if item.strip()]
    if not items:
        raise InputError("A dataset's name is empty. `mlbench datasets` lists the names.")
    return items


def locate(text: str) -> tuple[Path, tuple[str, ...] | None]:
    """Return the path that the text gives, and any LEAR descriptors that follow its colon."""
    before = text.rpartition(":")[0]
    if before and not expand_home(text).exists() and expand_home(before).exists():
        return expand_home(before), _parsed_descriptors(text, text.rpartition(":")[2])
    return existing_path(text), None


def descriptors_of(name: str) -> tuple[str, ...] | None:
    """Return the LEAR descriptors that a name such as `corel5k:Gist+Rgb` chooses, if it does."""
    return _parsed_descriptors(name, name.partition(":")[2])


def _parsed_descriptors(text: str, after_colon: str) -> tuple[str, ...] | None:
    try:
        return parse_descriptors(after_colon) if after_colon else None
    except InputError as error:
        raise InputError(
            f"{text}: {error} For a model's features, run `mlbench features` first."
        ) from None


def existing_path(text: str) -> Path:
    """Return the path, or refuse it as an address, a missing file or a misspelt name."""
    path = expand_home(text)
    if text and path.exists():
        return path
    if "://" in text:  # It is not shown, since it may hold a password.
        raise InputError(
            "An address is no dataset. Download the file, or give it a name and a url in "
            "datasets.yaml."
        )
    if path.suffix or os.sep in text:
        raise InputError(f"{text}: there is no such file or folder.")
    raise unknown_name("dataset", text, [*registry(), *BUILTIN, *suites(), *stored_features()])


def entry_to_fetch(name: str) -> CatalogueEntry | None:
    """Return the catalogue's entry for this name, if it is a dataset to download."""
    entry = registry().get(name.partition(":")[0])
    return entry if entry and entry.files and name not in stored_features() else None


def needs_fetching(name: str) -> bool:
    """Return whether the name is that of a dataset which has yet to be downloaded."""
    entry = entry_to_fetch(name)
    return entry is not None and not is_fetched(entry)


def fetched_names() -> list[str]:
    """Return the names of the datasets that have been downloaded."""
    return [name for name, entry in registry().items() if entry.files and is_fetched(entry)]
