"""Reading a YAML file by rules, with the line of each mistake. Values are text by default."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import yaml

from mlbench._utils.errors import InputError, require_readable, unknown_name
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import require_within

_MAX_BYTES = 10_000_000
_SHOWN_AT_MOST = 20
_TAG = "tag:yaml.org,2002:"

# Reads a node into its value. It may raise InputError, which is then placed at the node.
Rule = Callable[[yaml.Node], Any]


class Mistakes(Exception):
    """Its arguments are pairs of a line and a cause."""

    @classmethod
    def at(cls, node: yaml.Node, cause: object) -> "Mistakes":
        """Note a mistake at a place in the file."""
        return cls((node.start_mark.line + 1, str(cause)))


def read_yaml(path: Path, rule: Rule, newest_version: int) -> Any:
    """Apply the rule to the file's root, or return None if the file is empty."""
    require_within(str(path), "its size", path.stat().st_size, _MAX_BYTES)
    try:
        root = yaml.compose(Source.of_file(path).text(), yaml.SafeLoader)
        for key, value in pairs(root) if root else ():
            if key.value == "format_version":
                require_readable(
                    f"{path}, line {key.start_mark.line + 1}", number(value), newest_version
                )
        return root and _applied(rule, root)
    except Mistakes as mistakes:
        found = [f"{path}, line {line}: {cause}" for line, cause in sorted(set(mistakes.args))]
        more = [f"And {len(found) - _SHOWN_AT_MOST} more."] if len(found) > _SHOWN_AT_MOST else []
        raise InputError("\n".join([*found[:_SHOWN_AT_MOST], *more])) from None
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or "it has a character that YAML forbids"
        line = f", line {mark.line + 1}" if mark else ""
        raise InputError(f"{path}{line}: this is not valid YAML ({cause}). Mend it.") from None


def _applied(rule: Rule, node: yaml.Node) -> Any:
    try:
        return rule(node)
    except InputError as error:
        raise Mistakes.at(node, error) from None


def each(steps: Iterable[tuple[Rule, yaml.Node]]) -> list[Any]:
    """Go on after a mistake, so that all are reported at once."""
    values = []
    found: list[tuple[int, str]] = []
    for rule, node in steps:
        try:
            values.append(_applied(rule, node))
        except Mistakes as mistakes:
            found += mistakes.args
    if found:
        raise Mistakes(*found)
    return values


def _refuse(cause: object, node: yaml.Node) -> None:
    raise Mistakes.at(node, cause)


@lru_cache(maxsize=4096)  # or merges of merges would take exponential time
def pairs(node: yaml.Node) -> list[tuple[yaml.Node, yaml.Node]]:
    """Return a mapping's keys and values, after those that `<<` brings in and it keeps."""
    if not isinstance(node, yaml.MappingNode):
        raise Mistakes.at(node, "expected lines of KEY: VALUE here.")
    own = [(key, value) for key, value in node.value if key.tag != f"{_TAG}merge"]
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for value in (value for key, value in node.value if key.tag == f"{_TAG}merge"):
        for other in reversed(value.value) if isinstance(value, yaml.SequenceNode) else [value]:
            merged |= {text(key): (key, item) for key, item in pairs(other)}
    names = {text(key) for key, _ in own}
    return [*(pair for name, pair in merged.items() if name not in names), *own]


def _repeats(found: Iterable[tuple[yaml.Node, yaml.Node]]) -> Iterator[tuple[Rule, yaml.Node]]:
    seen = set()
    for key, _ in found:
        if key.value in seen:
            yield partial(_refuse, f"'{key.value}' is given twice. Remove one."), key
        seen.add(key.value)


def scalar(node: yaml.Node) -> str:
    """Return one value as the command line spells it: YAML's `off` is false, and `~` none."""
    if not isinstance(node, yaml.ScalarNode):
        raise Mistakes.at(node, "expected one value here; a list goes under grid or sweep.")
    if node.tag == f"{_TAG}bool":
        return str(node.value.lower() in ("true", "yes", "on")).lower()
    return "none" if node.tag == f"{_TAG}null" else node.value


def matching(pattern: str, wanted: str, convert: Callable[[str], Any] = str) -> Rule:
    """Make a rule for text that matches a pattern."""

    def read(node: yaml.Node) -> Any:
        if not isinstance(node, yaml.ScalarNode) or not re.fullmatch(pattern, node.value):
            raise Mistakes.at(node, f"expected {wanted} here.")
        return convert(node.value)

    return read


text = matching(r"[^\0]+", "some text")
number = matching(r"[0-9]{1,18}", "a whole number", int)
flag = matching(
    "(?i)true|false|yes|no|on|off",
    "true or false",
    lambda value: value.lower() in ("true", "yes", "on"),
)


def one_of(kind: str, choices: Collection[str]) -> Rule:
    """Make a rule for text that is one of some choices."""

    def read(node: yaml.Node) -> str:
        if text(node) not in choices:
            raise unknown_name(kind, node.value, choices)
        return node.value

    return read


def some(rule: Rule) -> Rule:
    """Read a list, or one item as a list of one."""

    def read(node: yaml.Node) -> list[Any]:
        items = node.value if isinstance(node, yaml.SequenceNode) else [node]
        if not items:
            raise InputError("the list is empty. Give at least one item.")
        return each((rule, item) for item in items)

    return read


def texts(node: yaml.Node) -> Any:
    """Read one text, or a list of them."""
    return list(map(text, node.value)) if isinstance(node, yaml.SequenceNode) else text(node)


def record(rules: dict[str, Rule], needed: Collection[str] = ()) -> Rule:
    """Make a rule for a mapping whose keys are known, each with a rule of its own."""

    def read(node: yaml.Node) -> dict[str, Any]:
        found = pairs(node)
        # A key with no value is as good as absent.
        given = {
            k.value: (k, v) for k, v in found if v.tag != f"{_TAG}null" or k.value not in rules
        }
        steps = [
            (rules[name], value)
            if name in rules
            else (partial(_refuse, unknown_name("key", name, rules)), key)
            for name, (key, value) in given.items()
        ]
        if given.keys() <= rules.keys():  # or else a needed key may just be misspelt
            steps += [
                (partial(_refuse, f"'{n}' is missing here."), node)
                for n in needed
                if n not in given
            ]
        return dict(zip(given, each([*steps, *_repeats(found)]), strict=True))

    return read


def mapping(key_rule: Rule, rule: Rule) -> Rule:
    """Make a rule for a mapping of any names, whose values follow one rule."""

    def read(node: yaml.Node) -> dict[Any, Any]:
        steps = [step for key, value in pairs(node) for step in ((key_rule, key), (rule, value))]
        values = each([*steps, *_repeats(pairs(node))])
        return dict(zip(values[::2], values[1::2], strict=True))

    return read


# How a dataset's file is read, wherever a YAML file names one.
READING_RULES = {
    **dict.fromkeys(("labels", "drop", "text", "keep"), texts),
    **dict.fromkeys(("test", "group", "time", "tag_separator"), text),
    "dates": matching("(day|month)-first", "day-first or month-first"),
    "header": flag,
    "keep_unknown": flag,
    "independent": flag,
    "decimal": matching("point|comma", "point or comma"),
}
