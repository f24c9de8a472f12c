"""The catalogue's corpora, each of which has a format of its own.

A reader takes the files by their roles. Their checksums vouch for their form, so it checks nothing.
"""

import csv
import io
import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from html.parser import HTMLParser
from itertools import chain
from typing import Any

import numpy as np

from mlbench._utils.arrays import sparse_labels
from mlbench.data.contents import Contents, assemble, split_rows
from mlbench.data.copies import find_copies
from mlbench.data.files.sources import Source
from mlbench.data.splits import held_out_third

# A row of a file: its cells, by their columns' names.
_Row = dict[str, Any]
_SPLIT_ROLES = ("train", "valid", "test")
# Plutchik's emotions, which XED numbers from 1.
_XED_EMOTIONS = ("anger", "anticipation", "disgust", "fear", "joy", "sadness", "surprise", "trust")


def read_goemotions(files: Mapping[str, Source]) -> Contents:
    """Read lines of a comment, its labels' positions and an id. `labels` has the labels' names."""
    label_names = files["labels"].text().split()
    sources = [files["train"], files["test"]]
    halves, comments, ids = [], [], []
    for source in sources:
        rows = [row for row in csv.reader(io.StringIO(source.text()), delimiter="\t") if row]
        texts, label_lists, row_ids = zip(*rows, strict=True)
        positions = [list(map(int, labels.split(","))) for labels in label_lists]
        halves.append((np.empty((len(rows), 0)), sparse_labels(positions, len(label_names))))
        comments.append(texts)
        ids.append(row_ids)
    return assemble(sources, halves, label_names, texts={"text": comments}, ids=ids)


def read_reuters(files: Mapping[str, Source]) -> Contents:
    """Read Reuters-21578's SGML files, as the ModApte split with the topics of both halves."""
    sources = [source for source in files.values() if source.name.endswith(".sgm")]
    parser = _StoryParser()
    for source in sources:
        parser.feed(source.read().decode("latin-1"))
    parser.close()
    training = [story for story in parser.stories if story.half == "TRAIN"]
    test = [story for story in parser.stories if story.half == "TEST"]

    shared_topics = _topics_of(training) & _topics_of(test)
    label_names = sorted(shared_topics)
    position = {name: at for at, name in enumerate(label_names)}
    halves, texts = [], []
    for stories in (training, test):
        kept = [story for story in stories if story.topics & shared_topics]
        topics = [story.topics & shared_topics for story in kept]
        halves.append((np.empty((len(kept), 0)), sparse_labels(topics, len(position), position)))
        texts.append([story.text for story in kept])
    return assemble(sources, halves, label_names, texts={"text": texts})


def read_tib_sid(files: Mapping[str, Source]) -> Contents:
    """Read library records as JSON Lines. `labels` has each subject's identifier and its name."""
    names = dict(line.split("\t") for line in _lines(files["labels"]))
    position = {subject: at for at, subject in enumerate(names)}
    sources = [files["train"], files["valid"], files["test"]]
    parts = [list(map(json.loads, _lines(source))) for source in sources]

    def cells(key: str) -> list[list[str]]:
        return [[record[key] for record in part] for part in parts]

    halves = [
        (np.empty((len(subjects), 0)), sparse_labels(subjects, len(names), position))
        for subjects in cells("subjects")
    ]
    texts = {"title": cells("title"), "abstract": cells("abstract")}
    contents = assemble(sources, halves, list(names), texts=texts, ids=cells("id"))
    return _with_label_texts(contents, list(names.values()))


def read_citeulike(files: Mapping[str, Source]) -> Contents:
    """Read each article's word counts and each tag's articles, and hold out a third.

    Every line of those two files starts with the number of its entries.
    """
    from mlbench.data.readers.formats.libsvm import parse_pairs  # scikit-learn is slow to import

    words, tags = _lines(files["words"]), _lines(files["labels"])
    counts = [line.partition(" ")[2] for line in _lines(files["train"])]
    X = parse_pairs(files["train"], counts, range(1, len(counts) + 1), len(words))
    X.resize(len(counts), len(words))
    articles = [list(map(int, line.split()[1:])) for line in _lines(files["tagged"])]
    Y = sparse_labels(articles, len(counts)).T

    contents = _with_label_texts(assemble([files["train"]], [(X, Y)], tags, words), tags)
    return _hold_out_third(contents)


@dataclass(frozen=True)
class _TextCorpus:
    """A reader of files in which each row has some texts and its labels.

    Parameters
    ----------
    rows_of : callable
        Gives the rows of a file.
    labels_of : callable
        Gives the names of a row's labels. The dataset has them in alphabetical order.
    texts : tuple of str, default=("text",)
        The columns that are features.
    id : str, default=None
        The column that names the rows.
    """

    rows_of: Callable[[Source], Iterable[_Row]]
    labels_of: Callable[[_Row], Iterable[str]]
    texts: tuple[str, ...] = ("text",)
    id: str | None = None

    def __call__(self, files: Mapping[str, Source]) -> Contents:
        """Read the published split, or else all the files as one, and hold out a third."""
        if "test" in files:
            return self._assemble(files, [self._part(files, role) for role in _SPLIT_ROLES])
        rows = [row for source in files.values() for row in self.rows_of(source)]
        return _hold_out_third(self._assemble(files, [rows]))

    def _part(self, files: Mapping[str, Source], role: str) -> list[_Row]:
        """Read a part of the split. Its labels may be in a second file, such as `train_labels`."""
        rows = list(self.rows_of(files[role]))
        if label_file := files.get(f"{role}_labels"):
            assert self.id is not None
            label_rows = {row[self.id]: row for row in self.rows_of(label_file)}
            rows = [row | label_rows[row[self.id]] for row in rows]
        return rows

    def _assemble(self, files: Mapping[str, Source], parts: list[list[_Row]]) -> Contents:
        def cells(column: str) -> list[list[str]]:
            return [[row[column] for row in rows] for rows in parts]

        # These are sets, since a row may list a label twice.
        label_sets = [[set(self.labels_of(row)) for row in rows] for rows in parts]
        label_names = sorted(set().union(*chain.from_iterable(label_sets)))
        position = {name: at for at, name in enumerate(label_names)}
        halves = []
        for part in label_sets:
            halves.append((np.empty((len(part), 0)), sparse_labels(part, len(position), position)))
        texts = {column: cells(column) for column in self.texts}
        ids = cells(self.id) if self.id else None
        return assemble(list(files.values()), halves, label_names, texts=texts, ids=ids)


def _csv_rows(source: Source, **options: Any) -> Iterable[_Row]:
    return csv.DictReader(io.StringIO(source.text()), **options)


# An entry's `reader` chooses one.
CORPUS_READERS: dict[str, Callable[[Mapping[str, Source]], Contents]] = {
    "goemotions": read_goemotions,
    "reuters": read_reuters,
    "tib-sid": read_tib_sid,
    "citeulike": read_citeulike,
    "caves": _TextCorpus(_csv_rows, lambda row: row["labels"].split(), id="ID"),
    "hoc": _TextCorpus(
        partial(_csv_rows, delimiter="\t"), lambda row: row["labels"].split(";"), id="pmid"
    ),
    "nlupp": _TextCorpus(
        lambda source: json.loads(source.text()), lambda row: row.get("intents", [])
    ),
    "valueeval": _TextCorpus(
        # A quotation mark is part of the text, even at the start of a cell.
        partial(_csv_rows, delimiter="\t", quoting=csv.QUOTE_NONE),
        lambda row: [column for column, cell in row.items() if cell == "1"],
        texts=("Conclusion", "Stance", "Premise"),
        id="Argument ID",
    ),
    "xed": _TextCorpus(
        partial(_csv_rows, delimiter="\t", fieldnames=("text", "labels")),
        lambda row: [_XED_EMOTIONS[int(number) - 1] for number in row["labels"].split(",")],
    ),
}


def _hold_out_third(contents: Contents) -> Contents:
    (table,), (labels,) = contents.tables, contents.labels
    return split_rows(contents, *held_out_third(labels.present, find_copies(table)))


def _lines(source: Source) -> list[str]:
    # `splitlines` would also break at the rarer separators, which some abstracts hold.
    return source.text().removesuffix("\n").split("\n")


def _with_label_texts(contents: Contents, texts: Sequence[str]) -> Contents:
    labels = tuple(replace(half, texts=tuple(texts)) for half in contents.labels)
    return replace(contents, labels=labels)


@dataclass
class _Story:
    """`half` is None for a story that ModApte leaves out. `pieces` are its title and body."""

    half: str | None
    topics: set[str] = field(default_factory=set)
    pieces: list[str] = field(default_factory=list)

    @property
    def text(self) -> str:
        return "\n".join(filter(None, map(str.strip, self.pieces)))


class _StoryParser(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.stories: list[_Story] = []
        # The attributes of each element that is open, by its tag.
        self._open: dict[str, dict[str, str | None]] = {}

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._open[tag] = given = dict(attrs)
        if tag == "reuters":
            self.stories.append(_Story(given["lewissplit"] if given["topics"] == "YES" else None))

    def handle_endtag(self, tag: str) -> None:
        self._open.pop(tag, None)

    def handle_data(self, data: str) -> None:
        # In an unprocessed story, the title and the body have no tags of their own.
        is_unprocessed = self._open.get("text", {}).get("type") == "UNPROC"
        if self._open.keys() >= {"topics", "d"}:
            self.stories[-1].topics.add(data)
        elif is_unprocessed or self._open.keys() & {"title", "body"}:
            self.stories[-1].pieces.append(data)


def _topics_of(stories: list[_Story]) -> set[str]:
    return set().union(*(story.topics for story in stories))
