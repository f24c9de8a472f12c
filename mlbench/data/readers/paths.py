"""Finding a dataset's files at a path: one file, a pair, a folder or an archive."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from mlbench._utils import limits
from mlbench._utils.errors import InputError
from mlbench._utils.wording import first_few, option
from mlbench.data.contents import Contents
from mlbench.data.files import archives
from mlbench.data.files.sources import Source, plain_name
from mlbench.data.readers.formats import lear
from mlbench.data.readers.formats.named_arrays import role_of_file
from mlbench.data.readers.options import Reading
from mlbench.data.readers.recognition import is_table, read_files, read_table, recognise
from mlbench.notes.data import validation_rows_joined

if TYPE_CHECKING:
    from mlbench.data.readers.tables.table import Table

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|thumbs\.db|desktop\.ini).*"
    r"|.*\.(md|rst|pdf|html?|ya?ml|json|bib|py|m|sh|log|jpe?g|png|svg|tex|model)",
    re.IGNORECASE,
)
# The words by which a file's name says which rows it has.
_TRAIN = "train|training|trn"
_TEST = "test|testing|tst"
_VALIDATION = "val|valid|validation|dev"
# Of an archive's members together: a training file and a test file, each as large as may be.
_MOST_BYTES_HELD = 2 * limits.MAX_FILE_BYTES


def name_of(path: Path) -> str:
    """Return the name that the dataset at this path is given."""
    if path.is_dir():
        return path.resolve().name
    return PurePosixPath(plain_name(path.name)).stem or path.name


def holds_data(path: Path) -> bool:
    """Return whether this is a file, or a folder in which a file could be read as a dataset."""
    if not path.is_dir():
        return path.is_file()
    names = _files_in(path)
    for name in names:
        # A run's predictions lie beside its record.
        is_of_a_run = name.endswith(".npz") and f"{name.removesuffix('.npz')}.json" in names
        if _may_be_data(name) and not is_of_a_run:
            return True
    return False


def files_at(path: Path) -> list[Path]:
    """List the files on disk that the dataset at `path` is read from."""
    if path.is_dir():
        files = _files_in(path)
        if any(map(lear.is_dictionary, files)):
            return [file for name, file in files.items() if not _NOT_DATA.fullmatch(name)]
        return [files[name] for name in (*_data_names(str(path), files), *filter(_is_xml, files))]
    if not path.is_file():
        raise InputError(f"{path}: this is not a regular file. Save its content in one.")
    return [path, *_xml_beside(path)] if recognise(Source.of_file(path)) == "arff" else [path]


def _files_in(folder: Path) -> dict[str, Path]:
    """Return a folder's visible files by name; or if it has only a folder, that one's files."""
    entries = [entry for entry in sorted(folder.iterdir()) if not archives.is_hidden(entry.name)]
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return _files_in(entries[0])
    return {entry.name: entry for entry in entries if entry.is_file()}


def _xml_beside(arff: Path) -> list[Path]:
    """List the XML files that may name an ARFF file's labels: its namesakes, or else all."""
    beside = [file for file in sorted(arff.parent.iterdir()) if _is_xml(file.name)]
    stems = name_of(arff), re.sub(r"[-_](train|test)$", "", name_of(arff))
    return [file for file in beside if name_of(file) in stems] or beside


def read_paths(
    where: str,
    files: Sequence[Path],
    test: Path | None,
    reading: Reading,
    descriptors: Sequence[str] | None,
) -> Contents:
    """Read the files that `files_at` lists, and perhaps a test file from elsewhere."""
    sources = open_all(files, descriptors or lear.DEFAULT_DESCRIPTORS)
    if any(lear.is_dictionary(source.name) for source in sources):
        reading.refuse_all_but(where, "a LEAR dataset")
        if test is not None:
            raise InputError(
                f"{where}: a LEAR dataset has its own test half. Leave out {option('test')}."
            )
        return lear.Lear(where, sources).contents(descriptors)
    if descriptors:
        raise InputError(f"{where}: only a LEAR dataset has descriptors to choose from.")
    data, xml = data_and_xml(where, sources, files)
    if are_separate(data):
        from mlbench.data.readers.separate import read_separate  # it is slow to import

        if test is not None:
            raise InputError(
                f"{where}: put the test half in it, as X_test and Y_test, and leave out "
                f"{option('test')}."
            )
        return read_separate(where, data, reading)
    if test is not None:
        data += data_and_xml(str(test), open_all([test]), [test])[0]
        if len(data) > 2:
            raise InputError(
                f"{where}: with {option('test')}, give one training file and one test file."
            )
    return read_files(data, xml, reading)


def last_table(path: Path, reading: Reading) -> "Table | None":
    """Read the test rows of the dataset at a path, or all its rows if it has no split.

    Return None if it is no table. The notes are in the table's `source.notes`.
    """
    files = files_at(path)
    sources = open_all(files)
    if any(lear.is_dictionary(source.name) for source in sources):
        return None
    parts, _ = data_and_xml(str(path), sources, files)
    if are_separate(parts) or not is_table(parts[-1]):
        return None
    return read_table(parts[-1], reading)


def open_all(files: Sequence[Path], descriptors: Collection[str] = ()) -> list[Source]:
    """Put an archive's members in its place. Of LEAR's descriptors, only these get content."""
    sources = list(map(Source.of_file, files))
    if any(lear.is_dictionary(source.name) for source in sources):
        return sources
    opened = []
    for source in sources:
        is_archive = not _is_xml(source.name) and recognise(source) == "archive"
        opened += _members(source, descriptors) if is_archive else [source]
    return opened


def _members(archive: Source, descriptors: Collection[str]) -> list[Source]:
    # Beside other data, a .json file only describes it.
    return _unpack(archive, descriptors, _may_be_data) or _unpack(archive, (), _is_json)


def _unpack(
    archive: Source, descriptors: Collection[str], is_wanted: Callable[[str], bool]
) -> list[Source]:
    """Read the wanted members into memory. LEAR's other descriptors are only listed."""
    members, n_bytes = [], 0
    for member in archives.walk(archive):
        if not is_wanted(member.name):
            continue
        if lear.is_unwanted(member.name, descriptors):
            members.append(Source.of_bytes(archive.label, member.name, b""))
            continue
        n_bytes += member.size
        limits.require_within(archive.label, "its unpacked size", n_bytes, _MOST_BYTES_HELD)
        members.append(Source.of_bytes(f"{archive} ({member.name})", member.name, member.read()))
    return members


def data_and_xml(
    where: str, sources: Sequence[Source], files: Sequence[Path]
) -> tuple[list[Source], list[Source]]:
    """Return the sources of training, validation and test rows, and any XML files.

    Only the first is always there. If they `are_separate`, each part has an X and a Y.
    """
    xml = [source for source in sources if _is_xml(source.name)]
    # A file that was named by itself is the data, whatever its name.
    if len(sources) - len(xml) == 1 and sources[0].label == str(files[0]):
        return [sources[0]], xml
    by_name = {source.name: source for source in sources}
    chosen = [by_name[name] for name in _data_names(where, by_name)]
    for source in chosen[1:]:
        name = plain_name(source.name)
        if _has_word(name, _VALIDATION) and not re.search(_TEST, name, re.IGNORECASE):
            source.notes.append(validation_rows_joined(source.file_name))
    return chosen, xml


def are_separate(sources: Sequence[Source]) -> bool:
    """Return whether these data files are an X and a Y for each half."""
    return bool(_separate_names([source.name for source in sources]))


def _separate_names(names: Collection[str]) -> list[str]:
    """Order the files as X and Y of each half in turn, or return none if they are not such."""
    roles = [role_of_file(name) for name in names]
    by_role = dict(zip(roles, names, strict=True))
    found = sorted(filter(None, roles))
    if ("Y", "valid") not in found:  # rows without labels cannot join the training rows
        found = [role for role in found if role != ("X", "valid")]

    present = {half for _, half in found}
    halves = ["train" if "train" in present else ""]
    halves += [half for half in ("valid", "test") if half in present]
    needed = [(kind, half) for half in halves for kind in "XY"]
    return [by_role[role] for role in needed] if found == sorted(needed) else []


def _has_word(name: str, words: str) -> bool:
    """Return whether a file's name has one of these words, with no letter on either side."""
    return re.search(f"(?<![a-z])({words})(?![a-z])", plain_name(name).lower()) is not None


def _may_be_data(name: str) -> bool:
    return not _NOT_DATA.fullmatch(plain_name(name))


def _is_json(name: str) -> bool:
    return plain_name(name).lower().endswith(".json")


def _is_xml(name: str) -> bool:
    return plain_name(name).lower().endswith(".xml") and not name.startswith(".")


def _data_names(where: str, names: Collection[str]) -> list[str]:
    """Pick the one data file, or those of training, validation and test, or each X and Y."""
    data = [name for name in names if not _is_xml(name) and _may_be_data(name)]
    # Beside other data, a .json file only describes it.
    data = data or list(filter(_is_json, names))
    if any(map(_is_xml, names)):
        data = [name for name in data if plain_name(name).lower().endswith(".arff")] or data

    train = [name for name in data if _has_word(name, _TRAIN)]
    test = [name for name in data if _has_word(name, _TEST)]
    if len(train) == len(test) == 1 and train != test:
        return [*train, *_validation_name(where, data, *train, *test), *test]
    if len(data) == 1:
        return data
    separate = _separate_names(data)
    if separate:
        return separate
    listed = f" ({first_few(data)})" if data else ""
    raise InputError(
        f"{where}: found {len(data)} data files{listed}. Keep one, a pair with train and test "
        "in their names, or an X and a Y for each half; or give one file's path, and any other's "
        f"with {option('test')}."
    )


def _validation_name(where: str, names: Collection[str], train: str, test: str) -> list[str]:
    """List the file of validation rows, if there is one with the ending of the other two."""
    ending = PurePosixPath(plain_name(train)).suffix.lower()
    if re.fullmatch(_TRAIN, ending[1:]):  # fastText's are cooking.train and cooking.valid
        ending = ""
    found = []
    for name in names:
        is_alike = name not in (train, test) and plain_name(name).lower().endswith(ending)
        if is_alike and _has_word(name, _VALIDATION):
            found.append(name)
    if len(found) > 1:
        raise InputError(
            f"{where}: found {len(found)} validation files ({first_few(found)}). Keep one."
        )
    return found
