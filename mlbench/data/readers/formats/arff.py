"""Weka's ARFF, dense or sparse."""

import math
import re
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain, compress, islice
from operator import call

import numpy as np
from scipy import sparse

from mlbench._utils.arrays import Array, Matrix
from mlbench._utils.errors import InputError
from mlbench._utils.limits import require_shape
from mlbench._utils.wording import option
from mlbench.data.files.sources import Source
from mlbench.data.files.streams import TextStream, in_parts
from mlbench.data.readers.tables.attributes import (
    Attribute,
    AttributeTable,
    sparse_columns,
    with_columns,
)
from mlbench.data.readers.tables.columns import clean_name
from mlbench.notes.data import arff_text_after_data, arff_weights

_QUOTED = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# As tokens, these are not values. A quote is one only if it is never closed.
_PUNCTUATION = frozenset("{}'\"")
_ISO_PATTERN = "yyyy-MM-dd'T'HH:mm:ss"

_BEFORE_COMMENT = re.compile(rf"(?:\\.|{_QUOTED}|[^%])*+")
_TOKEN = re.compile(rf"""{_QUOTED}|[^\s,{{}}'"]+|[{{}}]|(['"]).*""")
_TOKEN_OR_GAP = re.compile(rf"{_TOKEN.pattern}|(?<![^,])(?=\s*+(?:,|$))")
_ESCAPE = re.compile(r"\\(?:([0-3][0-7]{2}|[0-7]{1,2})|u([0-9a-fA-F]{4})|(.))")
_CONTROLS = dict(zip("abfnrtv", "\a\b\f\n\r\t\v", strict=True))
# Each run of letters in a SimpleDateFormat, and strptime's directive for it.
_DATE_FIELDS = {
    **{"yy": "%y", "y+": "%Y", "MM?": "%m", "MMM": "%b", "M+": "%B", "d+": "%d", "D+": "%j"},
    **{"E{1,3}": "%a", "E+": "%A", "H+": "%H", "h+": "%I", "a+": "%p", "m+": "%M", "s+": "%S"},
    **{"S+": "%f", "Z+|X+|z+": "%z"},
}
_DECLARATION = re.compile(r"@(relation|attribute|data)\b[\s,]*(.*)", re.IGNORECASE)
_NAME_AND_TYPE = re.compile(rf"({_QUOTED}|[^\s{{]+)[\s,]*(.*)")

# A line's number and its text.
_Line = tuple[int, str]


@dataclass(frozen=True)
class DeclaredHierarchy:
    """The paths or edges that one of Clus's hierarchical attributes lists, and where it does."""

    items: list[str]
    place: str


@dataclass
class _Header:
    """`patterns` has the date attributes by position, and None for each string attribute."""

    relation: str = ""
    attributes: list[Attribute] = field(default_factory=list)
    patterns: dict[int, str | None] = field(default_factory=dict)
    hierarchies: dict[str, DeclaredHierarchy] = field(default_factory=dict)
    # The first line that has a weight.
    first_weight: int | None = None


@dataclass(frozen=True)
class Arff:
    """A parsed file. In `table` a date is days since 1970, and a string cannot be used.

    `strings` has the cells of the string, date and hierarchical attributes, by name, and
    `hierarchies` what the last declare. The methods without a docstring are those of
    `WrittenColumns`.
    """

    relation: str
    table: AttributeTable
    strings: dict[str, list[str | None]]
    hierarchies: dict[str, DeclaredHierarchy]

    @property
    def source(self) -> Source:
        return self.table.source

    @property
    def names(self) -> list[str]:
        return self.table.names

    @property
    def lines(self) -> Sequence[int]:
        return self.table.line_numbers

    def place(self, row: int) -> str:
        return self.table.place(row)

    def is_categorical(self, _position: int, /) -> bool:
        return True  # ARFF has its own mark for a gap, so no other spelling means one

    def written(self, position: int) -> list[str]:
        return [cell or "" for cell in self.spellings(position)]

    def tag_cells(self, position: int) -> list[str]:
        return ["?" if cell is None else cell for cell in self.spellings(position)]

    def numbers(self, position: int) -> Array:
        """Return an attribute's cells as the table has them."""
        return self.table.cells[:, position].toarray().ravel()

    def spellings(self, position: int) -> list[str | None]:
        """Return the cells of an attribute of any type as text, with None for a missing one."""
        attribute = self.table.attributes[position]
        if attribute.name in self.strings:
            return self.strings[attribute.name]
        return _spelt(self.numbers(position), attribute.values)


class _Codes(dict[str, float]):
    """The cell for each token of a nominal attribute or, with no values, of a string attribute.

    Strings are numbered from 1 as they come, since 0 is an entry that a sparse row omits.
    """

    def __init__(self, values: Sequence[str] | None) -> None:
        super().__init__({"?": math.nan})
        self.is_open = values is None
        self.places = {value: at for at, value in enumerate(values or [""])}

    def __missing__(self, token: str) -> float:
        if token in _PUNCTUATION:
            raise KeyError(token)
        value = _unquoted(token)
        if self.is_open:
            self.places.setdefault(value, len(self.places))
        return self.setdefault(token, self.places[value])


class _BadRow(Exception):
    """What is wrong with a row."""


def read_arff(source: Source) -> Arff:
    """Read any ARFF file that has no relational attribute."""
    header, rows = _header_and_rows(source, source.text().split("\n"))
    return _of_rows(source, header, list(rows))


def read_arff_parts(source: Source) -> Iterator[Arff]:
    """Read a file of any length, some rows at a time."""
    header, rows = _header_and_rows(source, TextStream(source))
    for part in in_parts(rows, lambda row: len(row[1])):
        yield _of_rows(source, header, part)


def _header_and_rows(source: Source, text: Iterable[str]) -> tuple[_Header, Iterator[_Line]]:
    lines = _content_lines(text)
    header, first = _read_header(source, lines)
    gaps = len(header.attributes) - 1
    # Weka passes over a line of commas, but one with a gap for each attribute is a row.
    rows = ((at, text) for at, text in lines if text.strip(", \t") or text.count(",") == gaps)
    first = first or list(islice(rows, 1))
    if not first:
        raise InputError(f"{source}: there are no rows after @data. Is the file complete?")
    return header, chain(first, rows)


def _of_rows(source: Source, header: _Header, rows: list[_Line]) -> Arff:
    require_shape(source.label, len(rows), len(header.attributes), 0)
    strings = {at: _Codes(None) for at in header.patterns}
    cells = _read_cells(source, header, strings, rows)
    if header.first_weight is not None:
        source.notes.append(arff_weights(source.file_name, header.first_weight))
    table = AttributeTable(source, tuple(header.attributes), cells, [line for line, _ in rows])

    attributes, written, converted = list(header.attributes), {}, {}
    for at, pattern in header.patterns.items():
        name, texts = header.attributes[at].name, list(strings[at].places)
        codes = cells[:, at].toarray().ravel()
        written[name] = _spelt(codes, texts)
        if pattern is not None:
            attributes[at], days = _as_days(table, name, pattern, texts, codes)
            converted[at] = sparse_columns(days)
    table = replace(table, attributes=tuple(attributes), cells=with_columns(cells, converted))
    return Arff(header.relation, table, written, header.hierarchies)


def _spelt(cells: Array, values: Sequence[str] | None) -> list[str | None]:
    """Write numbers, or places among the `values`, as text. NaN becomes None."""

    def spell(cell: float) -> str:
        return values[int(cell)] if values else repr(cell).removesuffix(".0")

    return [None if math.isnan(cell) else spell(cell) for cell in cells.tolist()]


def _as_days(
    table: AttributeTable, name: str, pattern: str, texts: Sequence[str], codes: Array
) -> tuple[Attribute, Array]:
    """Turn places among the texts into days. A fault counts only if the attribute is used."""
    order = {"d": "day-first", "M": "month-first"}.get(pattern[:1])
    date = Attribute(name, is_date=True, date_order=order)
    remedy = f"Mend it, or leave the attribute out with {option('drop', name, quote=True)}."
    try:
        # The first text stands for an omitted entry, and a missing date is looked up last.
        days = np.concatenate([[0], _days_since_1970(texts[1:], pattern), [np.nan]])
    except ValueError:
        cause = f"'{name}' has the date format {pattern[:40]!r}, which cannot be followed"
        return replace(date, problem=f"{table.source}: {cause}. {remedy}"), codes
    cells = days[np.nan_to_num(codes, nan=-1).astype(int)]
    wrong = np.flatnonzero(np.isnan(cells) & ~np.isnan(codes))
    if wrong.size:
        cause = f"{texts[int(codes[wrong[0]])][:40]!r}, in '{name}', is no date like {pattern}"
        return replace(date, problem=f"{table.place(wrong[0])}: {cause}. {remedy}"), cells
    return date, cells


def _read_header(source: Source, lines: Iterator[_Line]) -> tuple[_Header, list[_Line]]:
    """Consume the lines up to @data, and return any row that is on its line too."""
    header, names = _Header(), set()
    for number, line in lines:
        where = f"{source}, line {number}"
        if not line.strip(", \t"):
            continue
        declaration = _DECLARATION.match(line)
        if declaration is None:
            raise InputError(
                f"{where}: expected @relation, @attribute or @data, but found {line[:40]!r}. "
                "Is this an ARFF file? Comments start with %."
            )
        keyword, rest = declaration[1].lower(), declaration[2]
        if keyword == "data":
            if not header.attributes:
                raise InputError(f"{where}: declare the columns with @attribute before @data.")
            return header, _row_beside_keyword(source, number, rest, len(header.attributes))
        if keyword == "relation":
            header.relation = rest
            continue
        attribute = _read_attribute(where, number, rest, header)
        if attribute.name in names:
            raise InputError(f"{where}: '{attribute.name}' is declared twice. Rename one.")
        names.add(attribute.name)
        header.attributes.append(attribute)
    raise InputError(f"{source}: there is no @data line. Is this a complete ARFF file?")


def _row_beside_keyword(source: Source, line: int, text: str, width: int) -> list[_Line]:
    """List the text that follows @data on its line, if that is a row."""
    if text.startswith("{") or len(_tokens_of(text)) == width > 1:
        return [(line, text)]
    if text:
        source.notes.append(arff_text_after_data(source.file_name, line))
    return []


def _read_attribute(where: str, line: int, declaration: str, header: _Header) -> Attribute:
    """Read what follows @attribute. A string, a date or a weight is noted in the header too."""
    match = _NAME_AND_TYPE.match(declaration)
    if match is None or not match[2]:
        raise InputError(f"{where}: write @attribute, then a name, then a type.")
    name, kind = match.groups()
    name = unescape(name[1:-1] if name[0] in "'\"" else name)
    tokens = _tokens_of(kind) or [""]
    if _take_weight(tokens):
        header.first_weight = header.first_weight or line
    # A range such as [0,5] may follow, which Weka does not enforce.
    word = re.split(r"[\[(]", tokens[0].lower())[0]
    if word in ("numeric", "real", "integer"):
        return Attribute(name)
    if word == "date":
        pattern = _unquoted(tokens[1]) if tokens[1:] else _ISO_PATTERN
        header.patterns[len(header.attributes)] = pattern
        return Attribute(name)
    if word == "hierarchical":
        header.patterns[len(header.attributes)] = None
        header.hierarchies[name] = DeclaredHierarchy(_hierarchy_items(kind[len(word) :]), where)
        problem = (
            f"{where}: '{name}' is hierarchical, so it can only hold the labels. Leave out "
            f"{option('labels')}, or else give {option('drop', name, quote=True)}."
        )
        return Attribute(name, None, problem)
    if word in ("string", "key"):  # Clus names its rows by a key
        header.patterns[len(header.attributes)] = None
        problem = (
            f"{where}: '{name}' has the type '{word}'. If it is free text, give "
            f"{option('text', name, quote=True)}; if it holds the tags, "
            f"{option('labels', f'tags:{name}', quote=True)}; and if it names the rows, "
            f"{option('id', name, quote=True)}. Else declare its values as {{a,b,c}}, or leave "
            f"it out with {option('drop', name, quote=True)}."
        )
        return Attribute(name, None, problem)
    if word == "relational":
        raise InputError(
            f"{where}: '{name}' is a relational attribute, which holds several rows in one cell. "
            "Make the data flat, with one value for each attribute."
        )
    if word != "{":
        raise InputError(
            f"{where}: '{name}' has the type {kind[:40]!r}, which is not numeric, string, date or "
            "a list of values such as {a,b,c}. Quote a name that has spaces."
        )
    values = tokens[1:-1]
    if kind.startswith("{{") or kind.endswith("}}"):  # a brace that was typed twice does no harm
        values = _tokens_of(kind.strip("{} "))
    if tokens[-1] != "}" or not values or not _PUNCTUATION.isdisjoint(values):
        raise InputError(f"{where}: cannot read the values of '{name}'. List them as {{a,b,c}}.")
    return Attribute(name, tuple(map(_unquoted, values)))


def _hierarchy_items(listed: str) -> list[str]:
    """Split at commas alone, as Clus does, and remove the spaces around each name."""
    items = []
    for item in map(clean_name, listed.strip("{} \t").split(",")):
        if item not in ("", "?"):
            items.append("/".join(step.strip() for step in item.split("/")))
    return items


def _take_weight(tokens: list[str]) -> bool:
    """Remove a last number in braces, and return whether there was one."""
    if len(tokens) < 4 or tokens[-3] != "{" or tokens[-1] != "}":
        return False
    try:
        float(tokens[-2])
    except ValueError:
        return False
    del tokens[-3:]
    return True


def _read_cells(
    source: Source, header: _Header, strings: dict[int, _Codes], rows: Sequence[_Line]
) -> Matrix:
    """Return rows × attributes cells as CSC. `strings` collects the texts of those attributes."""
    attributes = header.attributes
    codes_of = cache(_Codes)  # thousands of attributes may have the same values
    readers: list[Callable[[str], float]] = []
    for at, attribute in enumerate(attributes):
        if at in strings:
            readers.append(strings[at].__getitem__)
        else:
            readers.append(codes_of(attribute.values).__getitem__ if attribute.values else float)

    # The parts of a CSR matrix. Cells go through `map`, which is far quicker than a loop.
    values, columns, row_ends = array("d"), array("q"), array("q", [0])
    for number, text in rows:
        tokens = _tokens_of(text)
        if _take_weight(tokens):
            header.first_weight = header.first_weight or number
        try:
            if tokens[:1] == ["{"]:
                indices, tokens = _sparse_entries(tokens, len(readers))
            else:
                indices, tokens = range(len(readers)), _dense_entries(text, tokens, len(readers))
            try:
                cells = list(map(call, map(readers.__getitem__, indices), tokens))
            except (KeyError, ValueError):
                pairs = zip(indices, tokens, strict=True)
                cells = [_cell(token, readers[at], attributes[at]) for at, token in pairs]
        except _BadRow as cause:
            raise InputError(f"{source}, line {number}: {cause}") from None
        values.extend(filter(None, cells))
        columns.extend(compress(indices, cells))
        row_ends.append(len(values))
    shape = (len(rows), len(attributes))
    return sparse.csr_matrix((np.array(values), columns, row_ends), shape=shape).tocsc()


def _dense_entries(text: str, tokens: list[str], width: int) -> list[str]:
    """Return a token for each attribute."""
    if len(tokens) == width:
        return tokens
    with_gaps = _tokens_and_gaps(text)
    _take_weight(with_gaps)
    if len(with_gaps) == width:
        return with_gaps
    if tokens and tokens[-1] in "'\"":
        raise _BadRow("a quote is never closed. Within quotes, write one as \\'.")
    raise _BadRow(
        f"the row has {len(tokens)} of {width} values. Give one for each attribute, with commas "
        "between them, a point as the decimal mark, and quotes around any that has spaces."
    )


def _sparse_entries(tokens: list[str], width: int) -> tuple[Sequence[int], list[str]]:
    """Return the indices and the values' tokens of a row such as {0 1, 3 0.5}."""
    if tokens[-1] != "}":
        raise _BadRow("the row has no closing brace. Is the file complete? Are its quotes closed?")
    spelt, values = tokens[1:-1:2], tokens[2:-1:2]
    if len(spelt) > len(values) or not _are_indices(spelt):
        wrong = next((token for token in spelt if not _are_indices([token])), spelt[-1])
        raise _BadRow(f"{wrong[:40]!r} is not an index and a value, such as '3 0.5'.")
    indices = list(map(int, spelt))
    if max(indices, default=0) >= width:
        raise _BadRow(f"index {max(indices)} is past the last attribute, which is {width - 1}.")
    if len(set(indices)) < len(indices):
        twice = Counter(indices).most_common(1)[0][0]
        raise _BadRow(f"index {twice} appears twice. Remove one of them.")
    return indices, values


def _are_indices(tokens: list[str]) -> bool:
    """Return whether all the tokens are whole numbers that fit in 64 bits."""
    return not tokens or ("".join(tokens).isdecimal() and len(max(tokens, key=len)) <= 18)


def _cell(token: str, reader: Callable[[str], float], attribute: Attribute) -> float:
    """Read a token the slow way, which allows a number to be missing or quoted."""
    if token in _PUNCTUATION:
        raise _BadRow(f"a stray {token} stands for '{attribute.name}'. Check the row's quotes.")
    try:
        if reader is not float:
            return reader(token)
        return math.nan if token == "?" else float(_unquoted(token))
    except KeyError:
        cause = f"{_unquoted(token)[:40]!r} is not a declared value of '{attribute.name}'"
        raise _BadRow(f"{cause}. Add it or mend it.") from None
    except ValueError:
        cause = f"'{attribute.name}' is numeric, but its value is {_unquoted(token)[:40]!r}"
        raise _BadRow(f"{cause}. Write a number.") from None


# The words of a file, as Weka's tokenizer and Java's date patterns have them.


def _content_lines(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text, without comments and blank lines."""
    for number, text in enumerate(lines, start=1):
        before_comment = _BEFORE_COMMENT.match(text) if "%" in text else None
        content = (before_comment[0] if before_comment else text).strip()
        if content:
            yield number, content


def _tokens_of(text: str) -> list[str]:
    """Split at commas and white space. A brace is a token, and a quoted one keeps its quotes."""
    if "'" not in text and '"' not in text:
        return text.replace("{", " { ").replace("}", " } ").replace(",", " ").split()
    return [token[1] or token[0] for token in _TOKEN.finditer(text)]


def _tokens_and_gaps(text: str) -> list[str]:
    """Also give ? where nothing stands between two commas, which is how some tools write it."""
    return [token[1] or token[0] or "?" for token in _TOKEN_OR_GAP.finditer(text)]


def _unquoted(token: str) -> str:
    """Return the value that a token stands for. Escapes count only within quotes."""

    def character(escape: re.Match[str]) -> str:
        octal, code, other = escape.groups()
        if other:
            return _CONTROLS.get(other, other)
        return chr(int(octal, 8) if octal else int(code, 16))

    if token[0] not in "'\"":
        return token
    # Java escapes a rarer character as the two halves that UTF-16 has for it.
    halves = _ESCAPE.sub(character, token[1:-1]).encode("utf-16", "surrogatepass")
    return halves.decode("utf-16", "replace")


def unescape(name: str) -> str:
    """Remove the backslashes that ARFF puts before quotes and percent signs."""
    return re.sub(r"""\\(['"\\%])""", r"\1", name)


def _days_since_1970(texts: Sequence[str], pattern: str) -> Array:
    """Read dates by a SimpleDateFormat, with NaN for any that does not fit it.

    A pattern that cannot be followed is a ValueError.
    """
    import pandas as pd  # slow to import, and few files have dates

    layout = _strptime_format(pattern)
    days = np.full(len(texts), np.nan)
    cells = pd.Series([re.sub("GMT(?=[+-])", "", text) for text in texts], dtype=object)
    # Java takes a zone's offset or its name, whichever letter the pattern has.
    for attempt in dict.fromkeys([layout, layout.replace("%z", "%Z")]):
        try:
            dates = pd.to_datetime(cells, format=attempt, errors="coerce", utc=True)
        except re.error:
            raise ValueError(pattern) from None
        since = dates.dt.tz_localize(None).to_numpy("M8[ms]") - np.datetime64(0, "ms")
        days = np.fmax(days, since / np.timedelta64(1, "D"))
    return days


def _strptime_format(pattern: str) -> str:
    """Translate a SimpleDateFormat, or raise a ValueError."""

    def translate(part: re.Match[str]) -> str:
        quoted, letter = part.groups()
        if letter is None:  # literal text, in which two quotes alone stand for one
            literal = part[0] if quoted is None else quoted or "'"
            return literal.replace("%", "%%")
        for letters, directive in _DATE_FIELDS.items():
            if re.fullmatch(letters, part[0]):
                return directive
        raise ValueError(part[0])

    layout = re.sub(r"'([^']*)'|([A-Za-z])\2*|%", translate, pattern)
    if "%" not in layout:
        raise ValueError(pattern)
    return layout
