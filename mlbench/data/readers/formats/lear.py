"""LEAR's image annotation datasets: word lists, image lists and files of vectors."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.limits import MAX_DENSE_VALUES, require_shape, require_within
from mlbench.data.contents import Contents, assemble
from mlbench.data.files.sources import Source, plain_name
from mlbench.notes.data import descriptors_missing

_LOCAL = ("DenseSift", "HarrisSift", "DenseHue", "HarrisHue")
_HISTOGRAMS = (*_LOCAL, "Rgb", "Lab", "Hsv")
DESCRIPTORS = (*_HISTOGRAMS, *(f"{name}V3H1" for name in _HISTOGRAMS), "Gist")
DEFAULT_DESCRIPTORS = (*_LOCAL, "Gist")

# Mostly zero descriptors are scaled so many rows at a time, and never held densely.
_ROWS_AT_ONCE = 512
_HALVES = ("train", "test")
_TEXT_PARTS = ("dictionary", "list")
_FROM_IMAGES = "`mlbench features` makes features from the images."
# As in corel5k_dictionary.txt, corel5k_train_list.txt and corel5k_test_DenseSift.hvecs.
_MEMBER = re.compile(
    r"(?P<prefix>.+?)_(?:(?P<half>train|test)_)?(?P<part>[a-z0-9]+)\.(?P<kind>txt|hvecs?(32)?|fvecs?)",
    re.IGNORECASE,
)
# The types of a record's length and of its values.
_LAYOUTS = {"hvec": ("<u2", "<u2"), "hvec32": ("<u4", "<u4"), "fvec": ("<u4", "<f4")}


@dataclass(frozen=True)
class Annotations:
    """The images' names and their labels, for the training half and any test half."""

    images: list[list[str]]
    labels: list[Array]
    label_names: list[str]


def shape_mismatch(found: Annotations, shape: Mapping[str, int]) -> str | None:
    """Say how the annotations differ from a dataset's known shape, if they do."""
    n_train, n_labels = len(found.images[0]), len(found.label_names)
    n_test = len(found.images[1]) if len(found.images) > 1 else 0
    if (n_train, n_test, n_labels) == (shape["train"], shape["test"], shape["labels"]):
        return None
    return (
        f"it has {n_train} training images, {n_test} test images and {n_labels} labels, not "
        f"{shape['train']}, {shape['test']} and {shape['labels']}"
    )


def is_dictionary(name: str) -> bool:
    """Return whether a file is the word list by which a LEAR dataset is recognised."""
    return plain_name(name).lower().endswith("_dictionary.txt")


def is_unwanted(name: str, descriptors: Collection[str]) -> bool:
    """Return whether a file holds a descriptor other than these, and so need not be read."""
    found = _MEMBER.fullmatch(plain_name(name))
    skipped = {other.lower() for other in DESCRIPTORS if other not in descriptors}
    return found is not None and found["part"].lower() in skipped


def parse_descriptors(text: str) -> tuple[str, ...]:
    """Read `DenseSift+Gist` or `all`, into one order however it was written."""
    known = {name.lower(): (name,) for name in DESCRIPTORS} | {"all": DESCRIPTORS}
    chosen: set[str] = set()
    for name in map(str.strip, text.split("+")):
        if name.lower() not in known:
            raise unknown_name("descriptor", name, [*DESCRIPTORS, "all"])
        chosen.update(known[name.lower()])
    return tuple(name for name in DESCRIPTORS if name in chosen)


def read_vectors(source: Source) -> Array:
    """Read records of a little-endian length and that many values, as records × length."""
    kind = plain_name(source.name).rpartition(".")[2].lower().replace("vecs", "vec")
    length_type, value_type = map(np.dtype, _LAYOUTS[kind])
    content, word_size = source.read(), length_type.itemsize
    length = int.from_bytes(content[:word_size], "little")
    n_records, spare_bytes = divmod(len(content), word_size * (length + 1))
    words = np.frombuffer(content, length_type, n_records * (length + 1))
    records = words.reshape(n_records, length + 1)

    wrong = np.flatnonzero(records[:, 0] != length)
    if wrong.size:
        raise InputError(
            f"{source}, record {wrong[0] + 1}: it has {records[wrong[0], 0]} values, and the first "
            f"has {length}. The file is damaged, or has the wrong extension."
        )
    if spare_bytes or not n_records or not length:
        raise InputError(f"{source}, record {n_records + 1}: it is cut short. Get the file again.")
    values = records.view(value_type)[:, 1:]
    if kind == "fvec":
        _require_all(source, np.isfinite(values), "a value is NaN or infinite. Mend it.")
    return values


def _require_all(source: Source, is_valid: Array, cause: str) -> None:
    """Refuse the first record in which some value is not valid."""
    wrong = np.flatnonzero(~is_valid.all(axis=1))
    if wrong.size:
        raise InputError(f"{source}, record {wrong[0] + 1}: {cause}")


class Lear:
    """The files of one dataset, found by their base names. `where` names them all."""

    def __init__(self, where: str, sources: Iterable[Source]) -> None:
        self.where = where
        # By half, which is empty for the dictionary, and by part: list, annot or a descriptor.
        self._files: dict[tuple[str, str], Source] = {}
        for source in sources:
            found = _MEMBER.fullmatch(plain_name(source.name))
            if found is None:
                continue
            key = (found["half"] or "").lower(), found["part"].lower()
            is_text, should_be_text = found["kind"].lower() == "txt", key[1] in _TEXT_PARTS
            if is_text != should_be_text:
                continue
            if self._files.setdefault(key, source) is not source:
                raise InputError(
                    f"{where}: it has both {self._files[key].name} and {source.name}. "
                    "Keep one dataset in it."
                )

    def annotations(self) -> Annotations:
        """Read the images' names and their labels."""
        label_names = self._lines("", "dictionary")
        images = [self._lines(half, "list") for half in _HALVES]
        require_shape(self.where, sum(map(len, images)), 0, len(label_names))
        labels = []
        for half, names in zip(_HALVES, images, strict=True):
            Y, source = self._vectors(half, "annot", len(names)), self._file(half, "annot")
            if Y.shape[1] != len(label_names):
                raise InputError(
                    f"{source}: it has {Y.shape[1]} labels, but the dictionary has "
                    f"{len(label_names)} words. Are both of one dataset?"
                )
            ones = Y == 1
            _require_all(source, ones == Y, "a label is not 0 or 1.")
            labels.append(ones)
        return Annotations(images, labels, label_names)

    def contents(self, descriptors: Sequence[str] | None) -> Contents:
        """Read these descriptors side by side, or the default ones, with the labels."""
        annotations, dictionary = self.annotations(), self._file("", "dictionary")
        descriptors = descriptors or self._default_descriptors(dictionary)
        n_train, n_test = map(len, annotations.images)

        train_blocks, test_blocks, feature_names = [], [], []
        for name in descriptors:
            train, test = self._vectors("train", name, n_train), self._vectors("test", name, n_test)
            if train.shape[1] != test.shape[1]:
                raise InputError(
                    f"{self._file('test', name)}: it has {test.shape[1]} values a record, but the "
                    f"training file has {train.shape[1]}. Are both of one dataset?"
                )
            train_blocks.append(train)
            test_blocks.append(test)
            feature_names += [f"{name}{at}" for at in range(train.shape[1])]
        n_values = (n_train + n_test) * len(feature_names)
        require_within(self.where, "rows × features", n_values, MAX_DENSE_VALUES)

        matrices = _join(train_blocks), _join(test_blocks)
        halves = list(zip(matrices, annotations.labels, strict=True))
        contents = assemble([dictionary], halves, annotations.label_names, feature_names)
        # Standardising the columns would give the widest block the most weight.
        return replace(contents, scale="rows", published=True)

    def present(self) -> list[str]:
        """Return the descriptors that both halves have."""
        present = []
        for name in DESCRIPTORS:
            if all((half, name.lower()) in self._files for half in _HALVES):
                present.append(name)
        return present

    def _default_descriptors(self, dictionary: Source) -> list[str]:
        present = self.present()
        chosen = [name for name in present if name in DEFAULT_DESCRIPTORS]
        if not chosen:
            remedy = f"Choose another, as in PATH:{present[0]}." if present else _FROM_IMAGES
            raise InputError(
                f"{self.where}: none of {', '.join(DEFAULT_DESCRIPTORS)} is there for both halves. "
                f"{remedy}"
            )
        if len(chosen) < len(DEFAULT_DESCRIPTORS):
            dictionary.notes.append(descriptors_missing(chosen))
        return chosen

    def _file(self, half: str, part: str) -> Source:
        if (half, part.lower()) not in self._files:
            raise InputError(
                f"{self.where}: it has no {'_'.join(filter(None, ['NAME', half, part]))} file. "
                f"Descriptors that it has for both halves: {', '.join(self.present()) or 'none'}."
            )
        return self._files[half, part.lower()]

    def _lines(self, half: str, part: str) -> list[str]:
        lines = self._file(half, part).text().split("\n")
        return [line.strip() for line in lines if line.strip()]

    def _vectors(self, half: str, part: str, rows: int) -> Array:
        source = self._file(half, part)
        values = read_vectors(source)
        if len(values) != rows:
            raise InputError(
                f"{source}: it has {len(values)} records, but the {half} list names {rows} images. "
                "Is the file complete?"
            )
        return values


def _join(blocks: Sequence[Array]) -> Matrix:
    """Return the `_scaled` blocks, as CSR if most of their values are zero."""
    if 2 * sum(map(np.count_nonzero, blocks)) > sum(block.size for block in blocks):
        return _scaled(blocks)
    pieces = []
    for start in range(0, len(blocks[0]), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        pieces.append(sparse.csr_matrix(_scaled([block[rows] for block in blocks])))
    return sparse.vstack(pieces, "csr")


def _scaled(blocks: Sequence[Array]) -> Array:
    """Put blocks side by side, with one length in every row, so that the row has unit length.

    Counts first get the square-root map, under which inner products compare histograms well. The
    work is done in place, since the result can take gigabytes.
    """
    joined: Array = np.concatenate(blocks, axis=1, dtype=np.float64)
    ends = np.cumsum([block.shape[1] for block in blocks])
    for block, values in zip(blocks, np.split(joined, ends[:-1], axis=1), strict=True):
        if block.dtype.kind == "u":
            np.sqrt(values, out=values)
        lengths = np.sqrt(len(blocks) * np.vecdot(values, values))
        values /= np.where(lengths > 0, lengths, 1)[:, None]
    return joined
