"""Finding a dataset's files at a path: one file, a pair, a folder or an archive."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath

from mlbench._utils import limits
from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.data.contents import Contents
from mlbench.data.files import archives
from mlbench.data.files.shards import ClassNames, Shards, partition_values
from mlbench.data.files.sources import HiddenLabelsError, Source, plain_name
from mlbench.data.readers.cards import DESCRIPTIONS, class_names_around, read_card
from mlbench.data.readers.file_names import (
    Choice,
    choose_files,
    common_folder,
    ending_of,
    is_json,
    is_xml,
    may_be_data,
    separate_names,
)
from mlbench.data.readers.folders import files_in, refuse_marked_folders, refuse_marker
from mlbench.data.readers.formats import lear
from mlbench.data.readers.formats.sparse_text import with_partner
from mlbench.data.readers.options import Reading
from mlbench.data.readers.recognition import (
    is_table,
    read_files,
    recognise,
)
from mlbench.notes.data import validation_rows_joined
from mlbench.notes.tables import files_not_read, hidden_test_labels

# Of an archive's members together: a training file and a test file, each as large as may be.
_MOST_BYTES_HELD = 2 * limits.MAX_FILE_BYTES
# Any other file beside a description, such as a text on each line, is no part of its dataset.
_OF_DESCRIBED_FILES = (".parquet", ".arrow", ".csv", ".tsv", ".json", ".jsonl")


def name_of(path: Path) -> str:
    """Return the name that the dataset at this path is given."""
    if path.is_dir():
        return path.resolve().name
    return PurePosixPath(plain_name(path.name)).stem or path.name


def holds_data(path: Path) -> bool:
    """Return whether this is a file, or a folder in which a file could be read as a dataset."""
    if not path.is_dir():
        return path.is_file()
    names = files_in(path, is_thorough=False)
    for name in names:
        # A run's predictions lie beside its record.
        is_of_a_run = name.endswith(".npz") and f"{name.removesuffix('.npz')}.json" in names
        if may_be_data(name) and not is_of_a_run:
            return True
    return False


def files_at(path: Path) -> list[Path]:
    """List the files on disk that the dataset at `path` is read from."""
    if not path.is_dir():
        if not path.is_file():
            raise InputError(f"{path}: this is not a regular file. Save its content in one.")
        is_arff = recognise(Source.of_file(path)) == "arff"
        return [path, *_xml_beside(path)] if is_arff else with_partner(path)
    files = files_in(path)
    if any(map(lear.is_dictionary, files)):
        return [file for name, file in files.items() if may_be_data(name)]
    refuse_marked_folders(path, files.values())
    choice, _ = _choose(str(path), _as_sources(files))
    data = [name for part in choice.parts.values() for name in part]
    descriptions = [common_folder(files) + name for name in DESCRIPTIONS]
    return [files[name] for name in (*data, *filter(is_xml, files), *descriptions) if name in files]


def names_at(path: Path | None) -> list[str]:
    """List a folder's name and its files' paths within it, which may say a split or a column."""
    if path is None or not path.is_dir():
        return []
    return [name_of(path), *(name for name in files_in(path) if may_be_data(name) or is_json(name))]


def _xml_beside(arff: Path) -> list[Path]:
    """List the XML files that may name an ARFF file's labels: its namesakes, or else all."""
    beside = [file for file in sorted(arff.parent.iterdir()) if is_xml(file.name)]
    stems = name_of(arff), re.sub(r"[-_](train|test)$", "", name_of(arff))
    return [file for file in beside if name_of(file) in stems] or beside


def read_paths(
    where: str,
    files: Sequence[Path],
    test: Path | None,
    reading: Reading,
    descriptors: Sequence[str] | None,
) -> Contents:
    """Read the files that `files_at` lists for the path `where`, and perhaps other test rows."""
    sources = _sources_at(Path(where), files, descriptors or lear.DEFAULT_DESCRIPTORS)
    if _is_lear(sources):
        reading.refuse_all_but(where, "a LEAR dataset", "drop_label")
        if test is not None:
            raise InputError(
                f"{where}: a LEAR dataset has its own test half. Leave out {option('test')}."
            )
        return lear.Lear(where, sources).contents(descriptors)
    if descriptors:
        raise InputError(f"{where}: only a LEAR dataset has descriptors to choose from.")
    parts = _parts(where, sources, files)
    if test is not None and reading.sheet and test.samefile(where):
        raise InputError(
            f"{where}: the same sheets would be both the training rows and the test rows. Save "
            f"the test sheet as a file of its own, and give that with {option('test')}."
        )
    if test is not None:
        parts = _with_test_rows(where, parts, test)
    if are_separate(parts):
        from mlbench.data.readers.separate import read_separate  # it is slow to import

        return read_separate(where, parts, reading)
    try:
        return read_files(parts, [source for source in sources if is_xml(source.name)], reading)
    except HiddenLabelsError:
        if test is not None:
            raise
    # A competition keeps its test rows' labels to itself, so only the others can be scored.
    labelled = Shards.joined(where, parts[:-1])
    labelled.notes.append(hidden_test_labels(parts[-1].name))
    return read_files([labelled], [], reading)


def _with_test_rows(where: str, parts: Sequence[Source], test: Path) -> list[Source]:
    test_parts = parts_at(test)
    both = [*parts, *test_parts]
    if are_separate(parts):
        if not test_parts or separate_names(_names(both)) != _names(both):
            raise InputError(
                f"{where}: put the test half in it, as X_test and Y_test, and leave out "
                f"{option('test')}."
            )
    elif len(parts) != 1 or len(test_parts) != 1:
        raise InputError(
            f"{where}: with {option('test')}, give one training file and one test file, or a "
            "folder of the shards of each."
        )
    return both


def parts_at(path: Path) -> list[Source]:
    """Return the sources of training, validation and test rows, or none for a LEAR dataset.

    Only the first is always there. If they `are_separate`, each part has an X and a Y.
    """
    files = files_at(path)
    sources = _sources_at(path, files)
    return [] if _is_lear(sources) else _parts(str(path), sources, files)


def are_separate(sources: Sequence[Source]) -> bool:
    """Return whether these data files are an X and a Y for each half."""
    return bool(separate_names(_names(sources)))


def _names(sources: Sequence[Source]) -> list[str]:
    return [source.name for source in sources]


def _is_lear(sources: Sequence[Source]) -> bool:
    return any(map(lear.is_dictionary, _names(sources)))


# Opening files


def _sources_at(
    path: Path, files: Sequence[Path], descriptors: Collection[str] = ()
) -> list[Source]:
    """Open the `files` of a path. A folder gives its others too, so that a note can name them."""
    if not path.is_dir():
        return open_all(files, descriptors)
    listed, wanted = files_in(path), set(files)
    sources = _as_sources(listed)
    chosen = [sources[name] for name, file in listed.items() if file in wanted]
    opened = _with_members(chosen, descriptors)
    return opened if opened != chosen or _is_lear(chosen) else list(sources.values())


def _as_sources(files: Mapping[str, Path]) -> dict[str, Source]:
    return {name: replace(Source.of_file(file), name=name) for name, file in files.items()}


def open_all(files: Sequence[Path], descriptors: Collection[str] = ()) -> list[Source]:
    """Put an archive's members in its place. Of LEAR's descriptors, only these get content."""
    return _with_members(list(map(Source.of_file, files)), descriptors)


def _with_members(sources: list[Source], descriptors: Collection[str]) -> list[Source]:
    if _is_lear(sources):
        return sources
    opened = []
    for source in sources:
        # A copy is looked at, or the heads of a thousand shards would stay in memory.
        seen = replace(source)
        if is_xml(source.name) or not archives.is_archive(seen) or recognise(seen) != "archive":
            opened.append(source)
            continue
        # The members of train.zip and test.zip may have the same names.
        folder = PurePosixPath(source.name).parent / plain_name(source.name)
        for member in _members(source, descriptors):
            opened.append(
                replace(member, name=f"{folder}/{member.name}") if sources[1:] else member
            )
    return opened


def _members(archive: Source, descriptors: Collection[str]) -> list[Source]:
    members = _unpack(archive, descriptors, lambda name: may_be_data(name) or is_xml(name))
    # Beside other data, a .json file only describes it.
    return members if any(map(may_be_data, _names(members))) else _unpack(archive, (), is_json)


def _unpack(
    archive: Source, descriptors: Collection[str], is_wanted: Callable[[str], bool]
) -> list[Source]:
    """Read the wanted members into memory. LEAR's other descriptors are only listed."""
    members, n_bytes = [], 0
    for member in archives.walk(archive):
        refuse_marker(archive, member.name)
        if not is_wanted(member.name) and plain_name(member.name) not in DESCRIPTIONS:
            continue
        if lear.is_unwanted(member.name, descriptors):
            members.append(Source.of_bytes(archive.label, member.name, b""))
            continue
        n_bytes += member.size
        limits.require_within(archive.label, "its unpacked size", n_bytes, _MOST_BYTES_HELD)
        members.append(Source.of_bytes(f"{archive} ({member.name})", member.name, member.read()))
    return members


# From files to parts


def _choose(where: str, sources: Mapping[str, Source]) -> tuple[Choice, ClassNames]:
    card = read_card(where, sources, common_folder(sources))
    return choose_files(where, sources, card.splits), card.class_names


def _parts(where: str, sources: Sequence[Source], files: Sequence[Path]) -> list[Source]:
    """Return one source for each part, and leave notes on what became of the other files."""
    # A file that was named by itself is the data, whatever its name.
    is_lone = sum(not is_xml(source.name) for source in sources) == 1
    if is_lone and sources[0].label == str(files[0]) and not Path(where).is_dir():
        return [with_declared_classes(sources[0], files[0])]
    by_name = {source.name: source for source in sources}
    choice, class_names = _choose(where, by_name)
    if Path(where).is_dir():
        class_names = class_names or class_names_around(files[0])
    parts = []
    for title, names in choice.parts.items():
        name = title if len(choice.parts) > 1 else name_of(Path(where))
        shards = Shards.of(where, name, [by_name[each] for each in names])
        shards.class_names, shards.split_key = class_names, choice.split_key
        parts.append(_as_one_source(shards))

    if choice.validation:
        parts[0].notes.append(validation_rows_joined(choice.validation))
    if choice.left_out:
        parts[-1].notes.append(files_not_read(name_of(Path(where)), list(choice.left_out)))
    return parts


def with_declared_classes(source: Source, file: Path) -> Source:
    """Give a file that was named by itself the names that its dataset declares for its classes."""
    class_names = class_names_around(file) if ending_of(file.name) in _OF_DESCRIBED_FILES else {}
    if not class_names or not is_table(source):
        return source
    shards = Shards.of(source.label, source.name, [source])
    shards.class_names = class_names
    return shards


def _as_one_source(shards: Shards) -> Source:
    """Return a lone file as itself, and refuse several that are not tables of one format."""
    first, *others = shards.files
    if not others:
        is_described = shards.class_names or partition_values(first.name)
        return shards if is_described and is_table(first) else first
    for file in others:
        if ending_of(file.name) != ending_of(first.name):
            raise InputError(
                f"{shards}: {first.name} and {file.name} would be pieces of one table, but their "
                "names end differently. Keep the files of one format."
            )
    if not is_table(shards):
        raise InputError(
            f"{shards}: {first.name} and {others[0].name} would be read as one, which only tables "
            f"can be. Join them into one file, or give one's path and the other's with "
            f"{option('test')}."
        )
    return shards
