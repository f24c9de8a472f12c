"""Reuters-21578's SGML files, as the ModApte split with the topics that both halves have."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from html.parser import HTMLParser

import numpy as np

from mlbench._utils.files.sources import Source
from mlbench.data.dataset import Dataset
from mlbench.data.readers.assembly import assemble


@dataclass
class _Story:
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


def read_reuters(files: Mapping[str, Source]) -> Dataset:
    """Read the title, body and topics of each story. The files' checksums vouch for their form."""
    sources = [each for each in files.values() if each.name.endswith(".sgm")]
    parser = _StoryParser()
    for source in sources:
        parser.feed(source.read().decode("latin-1"))
    parser.close()
    train, test = ([s for s in parser.stories if s.half == half] for half in ("TRAIN", "TEST"))
    shared = {t for story in train for t in story.topics} & {t for s in test for t in s.topics}
    names = sorted(shared)
    kept = [[story for story in half if story.topics & shared] for half in (train, test)]
    labels = [np.array([[name in s.topics for name in names] for s in half]) for half in kept]
    return assemble(
        sources,
        [(np.empty((len(Y), 0)), Y) for Y in labels],
        names,
        texts={"text": [[story.text for story in half] for half in kept]},
    )
