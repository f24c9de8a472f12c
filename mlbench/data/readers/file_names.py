"""What the names of a folder's files say: which are data, which are shards, and of which split.

A name here is a path within the folder or the archive, with / between its parts.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import PurePosixPath

from mlbench._utils.errors import InputError
from mlbench._utils.wording import first_few, option
from mlbench.data.files.shards import is_partition, partition_values
from mlbench.data.files.sources import plain_name
from mlbench.data.readers.formats.named_arrays import role_of_file
from mlbench.data.readers.formats.sparse_text import paired_names

_NOT_DATA = re.compile(
    r"(readme|licen[cs]e|copying|changelog|thumbs\.db|desktop\.ini).*"
    r"|.*\.(md|rst|pdf|html?|ya?ml|json|bib|py|m|sh|log|jpe?g|png|svg|tex|model|lock|crc)"
    # Spark's markers, such as _SUCCESS, and what Hugging Face keeps of each call of `map`.
    r"|_[^.]*|cache-[0-9a-f_of]+\.arrow",
    re.IGNORECASE,
)
_DESCRIBING_JSON = re.compile(r"(dataset_(infos?|dict)|state)\.json")
# The words by which a name says which rows it has.
_TRAIN = "train|training|trn|trainvalid|trainval"
_TEST = "test|testing|tst"
_VALIDATION = "val|valid|validation|dev"
_ANY_SPLIT = f"{_TRAIN}|{_TEST}|{_VALIDATION}"

# A number alone marks no shard: v1.csv and v2.csv may be versions, and train1.csv a fold.
_ONE_OF = re.compile(r"(\d{3,9})-of-(\d{3,9})")
_SHARD_MARK = re.compile(rf"{_ONE_OF.pattern}|(?<![a-z])(part|shard|chunk)[-_.]?([mr]-)?\d+", re.I)
# Nor is a name that is only a counter or a random number any name of a dataset.
_UNNAMED = re.compile(r"(0\d{3,}(_\d+\w*)?|[0-9a-f]{32}-\d+)(\..*)?")


@dataclass(frozen=True)
class Choice:
    """The files to read.

    Parameters
    ----------
    parts : mapping of str to list of str
        By a title for messages, the files of the training rows, then of any validation rows and
        any test rows. Or else each X and Y in turn.
    validation : str, default=None
        The title of the validation rows. With no test rows, their files are in the first part.
    left_out : sequence of str, default=()
        The titles of other data, which may be further splits.
    split_key : str, default=None
        The key of the folders that name the splits, as `split=train` does.
    """

    parts: Mapping[str, list[str]]
    validation: str | None = None
    left_out: Sequence[str] = ()
    split_key: str | None = None


def may_be_data(name: str) -> bool:
    """Return whether a file is not known by its name to be something else. JSON may be either."""
    return not _NOT_DATA.fullmatch(plain_name(name)) and not is_xml(name)


def is_json(name: str) -> bool:
    """Return whether a file is JSON that may be data, if no other file is."""
    plain = plain_name(name).lower()
    return plain.endswith(".json") and not _DESCRIBING_JSON.fullmatch(plain)


def is_xml(name: str) -> bool:
    """Return whether a file may name an ARFF file's labels."""
    return plain_name(name).lower().endswith(".xml") and not name.startswith(".")


def is_shard(name: str) -> bool:
    """Return whether a file's name says outright that it is a piece of a table."""
    return bool(_SHARD_MARK.search(plain_name(name)) or partition_values(name))


def may_hold_shards(folder: str, beside: Collection[str]) -> bool:
    """Return whether a folder's name says that it has rows which the files `beside` it lack."""
    splits = (_TRAIN, _VALIDATION, _TEST)
    lacking = [words for words in splits if not any(_has_word(name, words) for name in beside)]
    if folder == "data" or is_partition(folder):
        return _TRAIN in lacking or _TEST in lacking
    return any(_has_word(folder, words) for words in lacking)


def is_split(folder: str) -> bool:
    """Return whether a folder's name is that of a split, and says nothing more."""
    return re.fullmatch(rf"({_ANY_SPLIT})([-_ ]?(data|set|split))?", folder.lower()) is not None


def common_folder(names: Collection[str]) -> str:
    """Return the folder in which all the files lie, with its last slash, or else nothing."""
    shared = posixpath.commonprefix(list(names))
    return shared[: shared.rfind("/") + 1]


def separate_names(names: Collection[str]) -> list[str]:
    """Order the files as X and Y of each half in turn, or return none if they are not such."""
    if pairs := paired_names(names):
        return pairs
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


def choose_files(where: str, names: Collection[str], declared: Mapping[str, list[str]]) -> Choice:
    """Pick the one table, or those of training, validation and test, or each X and Y.

    `declared` are the files of each split, if a description names them.
    """
    data = list(filter(may_be_data, names))
    # Beside other data, a .json file only describes it.
    data = data or list(filter(is_json, names))
    if any(map(is_xml, names)):
        data = [name for name in data if plain_name(name).lower().endswith(".arff")] or data
    if pairs := paired_names(data):
        return _choice_of_separate(pairs)

    split_key = _split_key(data)
    tables = _declared_tables(declared) or _tables_by_name(data, split_key)
    choice = _choose_splits(where, tables, split_key)
    if choice is None:
        separate = separate_names(data)
        if not separate:
            raise _no_one_dataset(where, list(tables))
        return _choice_of_separate(separate)
    for files in choice.parts.values():
        _require_every_shard(where, files)
    not_downloaded = [split for split, files in declared.items() if not files]
    return replace(choice, left_out=[*choice.left_out, *not_downloaded])


def _choice_of_separate(names: Sequence[str]) -> Choice:
    valid = _titles_with(names, _VALIDATION)
    return Choice({name: [name] for name in names}, valid[0] if valid else None)


# From files to tables


def _declared_tables(declared: Mapping[str, list[str]]) -> dict[str, list[str]]:
    tables = {}
    for split, names in declared.items():
        data = {name for name in names if may_be_data(name) or is_json(name)}
        if data:
            tables[split] = sorted(data, key=_in_natural_order)
    return tables


def _tables_by_name(names: Collection[str], split_key: str | None) -> dict[str, list[str]]:
    """Gather the shards of each table, under a title that has any word for its split."""
    root = common_folder(names)
    tables = defaultdict(list)
    for name in sorted(names, key=_in_natural_order):
        tables[_title(name, root, split_key)].append(name)
    return dict(tables)


def _title(name: str, root: str, split_key: str | None) -> str:
    """Return the name less its partitions and its shard's number. A folder's ends with a slash."""
    *folders, file = name.removeprefix(root).split("/")
    folders = [f for f in folders if not is_partition(f) or f.startswith(f"{split_key}=")]
    folder = "".join(f"{each}/" for each in folders)
    if not _has_word(file, _ANY_SPLIT):
        is_in_split = bool(folders) and _has_word(folders[-1], _ANY_SPLIT)
        if is_in_split or partition_values(name) or _UNNAMED.fullmatch(file):
            return folder or "*"
    mark = _SHARD_MARK.search(file)
    if mark is None:
        return folder + file
    ending = file[mark.end() :]
    return f"{folder}{file[: mark.start()]}*{ending if _has_word(ending, _ANY_SPLIT) else ''}"


def _split_key(names: Collection[str]) -> str | None:
    """Find the partition whose values are all splits, among them the training rows."""
    values = defaultdict(set)
    for name in names:
        for key, value in partition_values(name).items():
            values[key].add((value or "").lower())
    for key, found in values.items():
        are_splits = all(re.fullmatch(_ANY_SPLIT, value) for value in found)
        if are_splits and any(re.fullmatch(_TRAIN, value) for value in found):
            return key
    return None


def _in_natural_order(name: str) -> str:
    """Sort part-2 before part-10."""
    return re.sub(r"(?<![0-9a-zA-Z])\d+(?![0-9a-zA-Z])", lambda n: n[0].zfill(20), name)


def _require_every_shard(where: str, names: Sequence[str]) -> None:
    """Refuse shards such as 00001-of-00003 unless each is there, and just once."""
    numbers_by_set = defaultdict(list)
    for name in names:
        found = _ONE_OF.search(plain_name(name))
        if found:
            start = name[: name.rindex(found[0])]
            numbers_by_set[start].append((int(found[1]), int(found[2])))
    for start, numbers in numbers_by_set.items():
        totals = sorted({total for _, total in numbers})
        if len(totals) > 1 or len(set(numbers)) < len(numbers):
            raise InputError(
                f"{where}: {start}* are the shards of two versions, since their numbers do not "
                "agree. Remove the older files, or save the dataset in an empty folder."
            )
        if len(numbers) != totals[0]:
            raise InputError(
                f"{where}: {start}* should be {totals[0]} shards, and it has {len(numbers)}. Get "
                "the others, or give one file's path."
            )


# From tables to splits


def _choose_splits(
    where: str, tables: Mapping[str, list[str]], split_key: str | None
) -> Choice | None:
    if len(tables) == 1:
        return Choice(tables, split_key=split_key)
    train, test = _titles_with(tables, _TRAIN), _titles_with(tables, _TEST)
    if len(train) != 1 or len(test) > 1 or train == test:
        return None
    others = [title for title in tables if title not in (*train, *test)]
    ending = ending_of(tables[train[0]][0])
    alike = [title for title in others if plain_name(tables[title][0]).lower().endswith(ending)]
    valid = _titles_with(alike, _VALIDATION)
    if len(valid) > 1:
        raise InputError(
            f"{where}: found {len(valid)} validation files ({first_few(valid)}). Keep one."
        )

    suspects = {*alike, *_titles_with(others, _VALIDATION)} - set(valid)
    left_out = [title for title in others if title in suspects]
    if test:
        parts = {title: tables[title] for title in (*train, *valid, *test)}
    elif left_out or not (valid or is_shard(tables[train[0]][0])):
        return None  # what is left may be the test rows
    else:
        parts = {train[0]: [name for title in (*train, *valid) for name in tables[title]]}
    return Choice(parts, valid[0] if valid else None, left_out, split_key)


def _titles_with(titles: Collection[str], words: str) -> list[str]:
    """Find the files that are named with one of these words or, failing that, such folders."""
    files, folders = [], []
    for title in titles:
        *above, file = title.split("/")
        if _has_word(file, words):
            files.append(title)
        elif not _has_word(file, _ANY_SPLIT):
            naming = [folder for folder in above if _has_word(folder, _ANY_SPLIT)]
            if naming and _has_word(naming[-1], words):
                folders.append(title)
    return files or folders


def ending_of(name: str) -> str:
    """Return the suffix that tells a file's format, if it has one."""
    ending = PurePosixPath(plain_name(name)).suffix.lower()
    # fastText's are cooking.train and cooking.valid.
    return "" if re.fullmatch(rf"{_ANY_SPLIT}|\d+", ending[1:]) else ending


def _has_word(name: str, words: str) -> bool:
    """Return whether a file's name has one of these words, with no letter on either side."""
    return re.search(f"(?<![a-z])({words})(?![a-z])", plain_name(name).lower()) is not None


def _no_one_dataset(where: str, titles: Sequence[str]) -> InputError:
    # Each of Hugging Face's configurations has a folder with its own splits.
    train = _titles_with(titles, _TRAIN)
    folders = sorted({posixpath.dirname(title.rstrip("/")) for title in train})
    if len(folders) > 1 and all(folders):
        return InputError(
            f"{where}: it has {len(folders)} configurations ({first_few(folders)}). Give the "
            "folder of one, or keep only its files."
        )
    listed = f" ({first_few(titles)})" if titles else ""
    return InputError(
        f"{where}: found {len(titles)} data files{listed}. Keep one, a pair with train and test "
        "in their names, or an X and a Y for each half; or give one file's path, and any other's "
        f"with {option('test')}. The pieces of one table are named part-0, part-1 and so on."
    )
