"""Weka's ARFF, dense or sparse, parsed by liac-arff."""

import re
from array import array
from collections.abc import Iterable, Iterator
from typing import Any

import arff
import numpy as np
from scipy import sparse

from mlbench.datasets.formats.encoding import Attribute, AttributeTable
from mlbench.errors import InputError
from mlbench.io.limits import MAX_DENSE_VALUES, require_shape, require_within
from mlbench.io.sources import Source
from mlbench.wording import option

_DECLARATION = re.compile(r"@(relation|attribute|data)\b\s*(.*)", re.IGNORECASE)
_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_NAME_AND_TYPE = re.compile(rf"({_QUOTED}|[^\s{{]+)\s*(.*)")
_BEFORE_COMMENT = re.compile(rf"(?:\\.|{_QUOTED}|[^%])*+")
_FIELD = re.compile(rf"(?:{_QUOTED}|[^,])*+")


def unescape(name: str) -> str:
    """Remove the backslashes that ARFF puts before quotes and percent signs."""
    return re.sub(r"""\\(['"\\%])""", r"\1", name)


def read_arff(source: Source) -> tuple[str, AttributeTable]:
    """Return the relation's name, and the table."""
    lines = _content_lines(source)
    relation, attributes = _read_header(source, lines)
    rows = list(lines)
    if not rows:
        raise InputError(f"{source}: there are no rows after @data. Is the file complete?")
    require_shape(source.label, len(rows), len(attributes), 0)
    cells = _read_cells(source, attributes, rows)
    return relation, AttributeTable(source, attributes, cells, [line for line, _ in rows])


def _content_lines(source: Source) -> Iterator[tuple[int, str]]:
    """Yield each line's number and text, without comments and blank lines."""
    for number, line_text in enumerate(source.text().split("\n"), start=1):
        if "%" in line_text and (before := _BEFORE_COMMENT.match(line_text)):
            line_text = before.group()
        if content := line_text.strip():
            yield number, content


def _read_header(
    source: Source, lines: Iterator[tuple[int, str]]
) -> tuple[str, tuple[Attribute, ...]]:
    """Consume the lines up to @data.

    liac-arff's own header parser truncates `integer` columns, keeps the escapes in names and
    rejects tabs, all unlike Weka, so it is given only the lists of values.
    """
    relation = ""
    attributes: dict[str, Attribute] = {}
    for number, line in lines:
        where = f"{source}, line {number}"
        declaration = _DECLARATION.match(line)
        if declaration is None:
            raise InputError(
                f"{where}: expected @relation, @attribute or @data, but found {line[:40]!r}. "
                "Is this an ARFF file? Comments start with %."
            )
        keyword = declaration[1].lower()
        if keyword == "data":
            if not attributes:
                raise InputError(f"{where}: declare the columns with @attribute before @data.")
            return relation, tuple(attributes.values())
        if keyword == "relation":
            relation = declaration[2]
        if keyword == "attribute":
            attribute = _read_attribute(where, declaration[2])
            if attribute.name in attributes:
                raise InputError(f"{where}: '{attribute.name}' is declared twice. Rename one.")
            attributes[attribute.name] = attribute
    raise InputError(f"{source}: there is no @data line. Is this a complete ARFF file?")


def _read_attribute(where: str, declaration: str) -> Attribute:
    match = _NAME_AND_TYPE.match(declaration)
    if match is None:
        raise InputError(f"{where}: write @attribute, then a name, then a type.")
    name, kind = match.groups()
    name = unescape(name[1:-1] if name[0] in "'\"" else name)
    if kind.lower() in ("numeric", "real", "integer"):
        return Attribute(name, None)
    if re.match(r"(string|date)\b", kind, re.IGNORECASE):
        problem = (
            f"{where}: '{name}' has the type {kind[:40]!r}. Declare its values as {{a,b,c}} to "
            f"have it one-hot encoded, or leave it out with {option('drop', name, quote=True)}."
        )
        return Attribute(name, None, problem)
    if not (kind.startswith("{") and kind.endswith("}")):
        raise InputError(
            f"{where}: '{name}' has the type {kind[:40]!r}, but only numeric and nominal "
            "attributes can be read. Convert or remove it; quote a name that has spaces."
        )
    try:
        values = arff.loads(f"@relation r\n@attribute a {kind}\n@data")["attributes"][0][1]
    except (arff.ArffException, ValueError):
        values = None
    if not isinstance(values, list) or not values or None in values:
        raise InputError(f"{where}: cannot read the values of '{name}'. List them as {{a,b,c}}.")
    return Attribute(name, tuple(values))


def _read_cells(
    source: Source, attributes: tuple[Attribute, ...], rows: list[tuple[int, str]]
) -> Any:
    all_sparse = all(text.startswith("{") for _, text in rows)
    if not all_sparse and any(text.startswith("{") for _, text in rows):
        what = "with dense and sparse rows mixed, rows × attributes"
        require_within(source.label, what, len(rows) * len(attributes), MAX_DENSE_VALUES)
    decoded = _decode(attributes, (text for _, text in rows), all_sparse)
    values, columns, row_ends = array("d"), array("q"), array("q", [0])
    unusable = [at for at, attribute in enumerate(attributes) if attribute.problem]
    for number, text in rows:
        try:
            row = next(decoded)
            for at in unusable:
                if not all_sparse or at in row:
                    row[at] = 0
            if text.startswith("{") and not _is_whole_sparse_row(text, row):
                raise arff.BadLayout
            # A missing value is None here, and becomes NaN.
            cells = np.array(list(row.values()) if all_sparse else row, dtype=np.float64)
        except (arff.ArffException, ValueError, IndexError):
            raise InputError(f"{source}, line {number}: {_diagnose(text, attributes)}") from None
        nonzero = np.flatnonzero(cells)
        where = np.fromiter(row, np.int64)[nonzero] if all_sparse else nonzero.astype(np.int64)
        values.frombytes(cells[nonzero].tobytes())
        columns.frombytes(where.tobytes())
        row_ends.append(len(values))
    shape = (len(rows), len(attributes))
    return sparse.csr_matrix((np.array(values), columns, row_ends), shape=shape).tocsc()


def _is_whole_sparse_row(text: str, row: Any) -> bool:
    """liac-arff accepts a row that was cut short, and keeps the last of a repeated index."""
    if not text.endswith("}"):
        return False
    if isinstance(row, dict) and len(row) == text.count(",") + 1:
        return True
    indices = [int(field.split()[0]) for field in _fields(text[1:-1]) if field]
    return len(set(indices)) == len(indices)


def _decode(attributes: tuple[Attribute, ...], rows: Iterable[str], all_sparse: bool) -> Any:
    declared = [
        (f"a{index}", "STRING" if each.problem else list(each.values or ()) or "NUMERIC")
        for index, each in enumerate(attributes)
    ]
    header = arff.dumps({"relation": "r", "attributes": declared}).splitlines()
    layout = arff.LOD_GEN if all_sparse else arff.DENSE_GEN
    return arff.load([*header, *rows], encode_nominal=True, return_type=layout)["data"]


def _fields(text: str) -> list[str]:
    fields, start = [], 0
    while start <= len(text) and (field := _FIELD.match(text, start)):
        fields.append(field.group().strip())
        start = field.end() + 1
    return fields


def _diagnose(text: str, attributes: tuple[Attribute, ...]) -> str:
    """Say what is wrong with a row that could not be read."""
    cells: dict[int, str] = {}
    if text.startswith("{"):
        if not text.endswith("}"):
            return "the row has no closing brace. Is the file complete?"
        for field in _fields(text[1:-1]):
            entry = re.fullmatch(r"(\d{1,18})\s+(.+)", field)
            if entry is None:
                return f"{field[:40]!r} is not an index and a value, such as '3 0.5'."
            index = int(entry[1])
            if index >= len(attributes):
                return f"index {index} is past the last attribute, which is {len(attributes) - 1}."
            if index in cells:
                return f"index {index} appears twice. Remove one of them."
            cells[index] = entry[2]
    else:
        cells = dict(enumerate(_fields(text)))
        if len(cells) != len(attributes):
            return (
                f"the row has {len(cells)} of {len(attributes)} values. Give one for each "
                "attribute, with commas between them and a point as the decimal mark."
            )
    for index, cell in cells.items():
        if problem := _diagnose_cell(cell.strip("'\""), attributes[index]):
            return problem
    return "cannot read this row. Check its quotes and commas."


def _diagnose_cell(value: str, attribute: Attribute) -> str | None:
    if value in ("?", "") or attribute.problem:
        return None
    if attribute.values is not None:
        if value in attribute.values:
            return None
        return f"{value[:40]!r} is not a declared value of '{attribute.name}'. Add it or mend it."
    try:
        float(value)
    except ValueError:
        return f"'{attribute.name}' is numeric, but its value is {value[:40]!r}. Write a number."
    return None
