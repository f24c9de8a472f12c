"""Finding a dataset's files at a path: one file, a pair, a folder or an archive."""

import re
from collections.abc import Callable, Collection, Sequence
from pathlib import Path, PurePosixPath

from mlbench._utils import limits
from mlbench._utils.errors import InputError
from mlbench._utils.files import archives
from mlbench._utils.files.sources import Source, plain_name
from mlbench._utils.wording import first_few, option
from mlbench.data.dataset import Dataset, changed
from mlbench.data.leaks.screening import screen_contents
from mlbench.data.readers.formats import lear
from mlbench.data.readers.formats.named_arrays import role_of_file
from mlbench.data.readers.options import Reading
from mlbench.data.readers.recognition import read_files, recognise

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|thumbs\.db|desktop\.ini).*"
    r"|.*\.(md|rst|pdf|html?|ya?ml|json|bib|py|m|sh|log|jpe?g|png|svg)",
    re.IGNORECASE,
)
_TRAIN, _TEST = "train|training|trn", "test|testing|tst"
_VALIDATION = re.compile(r"(?<![a-z])(val|valid|validation|dev)(?![a-z])", re.IGNORECASE)


def name_of(path: Path) -> str:
    """Return the name that the dataset at this path is given."""
    if path.is_dir():
        return path.resolve().name
    return PurePosixPath(plain_name(path.name)).stem or path.name


def holds_data(path: Path) -> bool:
    """Return whether anything there could be a dataset's file, as records and pictures cannot."""
    names = (each.name for each in path.rglob("*") if each.is_file())
    return path.is_file() or any(
        not (archives.is_hidden(n) or _NOT_DATA.fullmatch(n)) for n in names
    )


def files_at(path: Path) -> list[Path]:
    """List the files on disk that the dataset at `path` is read from."""
    if not path.is_dir():
        if not path.is_file():
            raise InputError(f"{path}: this is not a regular file. Save its content in one.")
        if recognise(Source.of_file(path)) != "arff":
            return [path]
        beside = [each for each in sorted(path.parent.iterdir()) if _is_xml(each.name)]
        stems = name_of(path), re.sub(r"[-_](train|test)$", "", name_of(path))
        return [path, *([each for each in beside if name_of(each) in stems] or beside)]
    entries = [each for each in sorted(path.iterdir()) if not archives.is_hidden(each.name)]
    if len(entries) == 1 and entries[0].is_dir() and not entries[0].is_symlink():
        return files_at(entries[0])
    files = {each.name: each for each in entries if each.is_file()}
    if any(map(lear.is_dictionary, files)):
        return [each for name, each in files.items() if not _NOT_DATA.fullmatch(name)]
    return [files[name] for name in (*_data_names(str(path), files), *filter(_is_xml, files))]


def read_paths(
    where: str,
    files: Sequence[Path],
    test: Path | None,
    reading: Reading,
    descriptors: Sequence[str] | None,
) -> Dataset:
    """Read the files that `files_at` lists, and perhaps a test file from elsewhere."""
    sources = open_all(files, descriptors or lear.DEFAULT_DESCRIPTORS)
    if any(lear.is_dictionary(each.name) for each in sources):
        reading.refuse_all_but(where, "a LEAR dataset")
        if test is not None:
            raise InputError(
                f"{where}: a LEAR dataset has its own test half. Leave out {option('test')}."
            )
        return changed(lear.Lear(where, sources).dataset(descriptors), published=True)
    if descriptors:
        raise InputError(f"{where}: only a LEAR dataset has descriptors to choose from.")
    data, xml = data_and_xml(where, sources, files)
    if are_separate(data):
        from mlbench.data.readers.formats.separate import read_separate  # it is slow to import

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
    return screen_contents(read_files(data, xml, reading), reading)


def open_all(files: Sequence[Path], descriptors: Collection[str] = ()) -> list[Source]:
    """Put an archive's members in its place. Of LEAR's descriptors, only these get content."""
    sources = list(map(Source.of_file, files))
    if any(lear.is_dictionary(each.name) for each in sources):
        return sources
    opened = []
    for source in sources:
        is_archive = not _is_xml(source.name) and recognise(source) == "archive"
        opened += _members(source, descriptors) if is_archive else [source]
    return opened


def _members(archive: Source, descriptors: Collection[str]) -> list[Source]:
    return _wanted(archive, descriptors, _may_be_data) or _wanted(archive, (), _is_json)


def _wanted(
    archive: Source, descriptors: Collection[str], is_wanted: Callable[[str], bool]
) -> list[Source]:
    members, held = [], 0
    for member in archives.walk(archive):
        if not is_wanted(member.name):
            continue
        if lear.is_unwanted(member.name, descriptors):
            members.append(Source.of_bytes(archive.label, member.name, b""))
            continue
        held += member.size
        limits.require_within(archive.label, "its unpacked size", held, 2 * limits.MAX_FILE_BYTES)
        members.append(archives.as_source(archive, member))
    return members


def data_and_xml(
    where: str, sources: Sequence[Source], files: Sequence[Path]
) -> tuple[list[Source], list[Source]]:
    """Return the sources of training, validation and test rows, and any XML files.

    Only the first is always there. If they `are_separate`, each part has an X and a Y.
    """
    xml = [each for each in sources if _is_xml(each.name)]
    if len(sources) - len(xml) == 1 and sources[0].label == str(files[0]):
        return [sources[0]], xml
    by_name = {each.name: each for each in sources}
    chosen = [by_name[name] for name in _data_names(where, by_name)]
    for source in chosen[1:]:
        name = plain_name(source.name)
        if _VALIDATION.search(name) and not re.search(_TEST, name, re.IGNORECASE):
            source.note("its rows joined the training rows, within which a run validates.")
    return chosen, xml


def are_separate(sources: Sequence[Source]) -> bool:
    """Return whether these data files are an X and a Y for each half."""
    return bool(_separate_names([source.name for source in sources]))


def _separate_names(names: Collection[str]) -> list[str]:
    roles = [role_of_file(name) for name in names]
    by_role = dict(zip(roles, names, strict=True))
    found = sorted(filter(None, roles))
    if ("Y", "valid") not in found:  # rows without labels cannot join the training rows
        found = [role for role in found if role != ("X", "valid")]
    others = [(), ("test",), ("valid",), ("valid", "test")]
    for halves in ((first, *rest) for first in ("train", "") for rest in others):
        needed = [(kind, half) for half in halves for kind in "XY"]
        if found == sorted(needed):
            return [by_role[role] for role in needed]
    return []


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
    train, test = (
        [
            name
            for name in data
            if re.search(f"(?<![a-z])({half})(?![a-z])", plain_name(name).lower())
        ]
        for half in (_TRAIN, _TEST)
    )
    if len(train) == len(test) == 1 and train != test:
        return [*train, *_validation_name(where, data, *train, *test), *test]
    if len(data) == 1:
        return data
    if separate := _separate_names(data):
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
    found = [
        name
        for name in names
        if name not in (train, test)
        and _VALIDATION.search(plain_name(name))
        and plain_name(name).lower().endswith(ending)
    ]
    if len(found) > 1:
        raise InputError(
            f"{where}: found {len(found)} validation files ({first_few(found)}). Keep one."
        )
    return found
