"""Reading a YAML file into a model of options, with the line of each mistake."""

from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import yaml
from pydantic import ValidationError

from mlbench._utils.errors import InputError, require_readable
from mlbench._utils.limits import require_within
from mlbench._utils.options import (
    Location,
    Mistake,
    OptionsModel,
    mistakes_in,
    one_error,
    read_switch,
)
from mlbench._utils.text import decode, with_line_feeds
from mlbench._utils.wording import speaking

_MAX_BYTES = 10_000_000
_BOOLEAN, _NULL, _MERGE = (f"tag:yaml.org,2002:{name}" for name in ("bool", "null", "merge"))

Model = TypeVar("Model", bound=OptionsModel)
# A mapping's key node and value node, by the key's text.
Entries = dict[str, tuple[yaml.Node, yaml.Node]]


class YamlWord(str):
    """A word that YAML gives a meaning, such as `off` or `~`. It may be a column's name instead."""

    meaning: str  # "true", "false" or "none", as the command line spells it


class YamlFile:
    """A file's `content` as dicts, lists and text, or None if the file is empty.

    Every value stays text, as a flag's is, so `1e-3` and `no` mean what their field says. The value
    of a key that has none is None.
    """

    def __init__(self, path: Path, newest_version: int) -> None:
        require_within(str(path), "its size", path.stat().st_size, _MAX_BYTES)
        self.path = path
        self._mistakes: list[tuple[int, str]] = []
        # Aliases share a node. Each is read once, or aliases of aliases would take for ever.
        self._values: dict[yaml.Node, Any] = {}
        self._entries: dict[yaml.Node, Entries] = {}
        try:
            text, _ = decode(path.read_bytes())
            self._root = yaml.compose(with_line_feeds(text), yaml.SafeLoader)
            self.content = None if self._root is None else self._value_of(self._root)
        except RecursionError:
            raise InputError(f"{path}: it is nested too deeply, or merges itself.") from None
        except yaml.YAMLError as error:
            mark = getattr(error, "problem_mark", None)
            cause = getattr(error, "problem", None) or "it has a character that YAML forbids"
            line = f", line {mark.line + 1}" if mark else ""
            raise InputError(f"{path}{line}: this is not valid YAML ({cause}). Mend it.") from None

        # A later format's keys would only be reported as unknown, so its version comes first.
        version = self.content.get("format_version") if isinstance(self.content, dict) else None
        if isinstance(version, str) and version.isdecimal() and len(version) < 19:
            require_readable(self.place(("format_version",)), int(version), newest_version)

    def read(self, model: type[Model], **context: Any) -> Model:
        """Check the content, or raise one InputError that has every mistake with its line.

        Validators find `context` in `info.context`, with the `folder` that holds the file.
        """
        content = {} if self.content is None else self.content
        checked = Excerpt(self, (), content).read(model, **context)
        if self._mistakes:
            raise self.error([])
        return checked

    def error(self, mistakes: list[Mistake]) -> InputError:
        """Word mistakes in the content, with those in the YAML itself, in the file's order."""
        by_line = list(self._mistakes)
        for mistake in mistakes:
            line, key = self._locate(mistake.location, mistake.is_in_key)
            is_named = key is not None and not mistake.is_in_key
            by_line.append((line, f"{key}: {mistake.cause}" if is_named else mistake.cause))
        return one_error(f"{self.path}, line {line}: {cause}" for line, cause in sorted(by_line))

    def place(self, location: Location, is_in_key: bool = False) -> str:
        """Name the file and the line of a value or its key, for a mistake that is found later."""
        line, _ = self._locate(location, is_in_key)
        return f"{self.path}, line {line}"

    def _locate(self, location: Location, is_in_key: bool) -> tuple[int, str | None]:
        """Follow a location as far as the file does. Return the line, and the last key passed.

        Steps that the file lacks are skipped: one item may stand for a list of one, for instance.
        """
        node, last_key = self._root, None
        line = 1 if node is None else _line_of(node)
        for step in location:
            if isinstance(node, yaml.SequenceNode) and step in range(len(node.value)):
                node = node.value[int(step)]
                line = _line_of(node)
            elif isinstance(node, yaml.MappingNode) and step in self._entries_of(node):
                last_key = str(step)
                key_node, node = self._entries_of(node)[last_key]
                line = _line_of(key_node if is_in_key else node)
        return line, last_key

    def _value_of(self, node: yaml.Node) -> Any:
        if isinstance(node, yaml.ScalarNode):
            return _text_of(node)
        if node in self._values:
            return self._values[node]
        # The container is noted before it is filled, since an alias may put it inside itself.
        if isinstance(node, yaml.SequenceNode):
            items = self._values[node] = []
            items.extend(self._value_of(item) for item in node.value)
            return items
        mapping = self._values[node] = {}
        for key, (_, value) in self._entries_of(node).items():
            mapping[key] = None if value.tag == _NULL else self._value_of(value)
        return mapping

    def _entries_of(self, node: yaml.Node) -> Entries:
        """Return a mapping's entries: those that `<<` brings in, and then its own."""
        if node in self._entries:
            return self._entries[node]
        if not isinstance(node, yaml.MappingNode):
            self._mistakes.append((_line_of(node), "expected pairs of KEY: VALUE here."))
            return {}
        merged: Entries = {}
        own: Entries = {}
        for key, value in node.value:
            if key.tag == _MERGE:
                others = value.value if isinstance(value, yaml.SequenceNode) else [value]
                for other in reversed(others):  # the first has the last word
                    merged |= self._entries_of(other)
            elif not isinstance(key, yaml.ScalarNode):
                self._mistakes.append((_line_of(key), "expected some text as the key here."))
            elif key.value in own:
                self._mistakes.append((_line_of(key), f"'{key.value}' is given twice. Remove one."))
            else:
                own[key.value] = key, value
        self._entries[node] = {name: merged[name] for name in merged if name not in own} | own
        return self._entries[node]


class Excerpt(NamedTuple):
    """The `content` that lies at some `location` in a file."""

    file: YamlFile
    location: Location
    content: Any

    @property
    def place(self) -> str:
        return self.file.place(self.location)

    def read(self, model: type[Model], **context: Any) -> Model:
        """Check it as `YamlFile.read` checks the whole."""
        context["folder"] = self.file.path.parent
        try:
            with speaking("yaml"):
                return model.model_validate(self.content, context=context)
        except ValidationError as error:
            mistakes = [mistake.inside(self.location) for mistake in mistakes_in(error)]
            raise self.file.error(mistakes) from None


def _line_of(node: yaml.Node) -> int:
    return node.start_mark.line + 1


def _text_of(node: yaml.ScalarNode) -> str:
    if node.tag not in (_BOOLEAN, _NULL):
        return node.value
    word = YamlWord(node.value)
    word.meaning = "none" if node.tag == _NULL else str(read_switch(node.value)).lower()
    return word
