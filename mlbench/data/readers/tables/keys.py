"""The columns of a table by which its rows can be found in another file."""

from collections.abc import Iterable
from functools import partial

from mlbench._utils.errors import InputError
from mlbench.data.readers.options import Reading
from mlbench.data.readers.tables.columns import UNNAMED, bare, clean_name
from mlbench.data.readers.tables.pairing import ROW_HEADING, Key
from mlbench.data.readers.tables.roles import ID_HEADING
from mlbench.data.readers.tables.table import Table


def names_the_rows(heading: str, reading: Reading) -> bool:
    """Tell whether a column's heading, or an option, says that it is an identifier."""
    named = {
        bare(name).rstrip("_") for name in (*reading.drop, reading.id, ROW_HEADING, "index") if name
    }
    return (
        heading in UNNAMED
        or bare(heading).rstrip("_") in named
        or bool(ID_HEADING.fullmatch(heading))
    )


def keys_of(table: Table, positions: Iterable[int], reading: Reading) -> list[Key]:
    """Return the columns at these positions, and any index."""
    chosen = None if reading.id is None else bare(reading.id)
    keys = []
    for position in positions:
        name = table.names[position]
        is_identifier = names_the_rows(name, reading)
        # With no header, only the user's word makes a column the same as another file's.
        has_heading = name not in UNNAMED and (table.has_header or is_identifier)
        read = partial(_cells, table, position)
        keys.append(Key(name if has_heading else "", read, is_identifier, bare(name) == chosen))
    if len(table.row_names) and table.names[0] not in UNNAMED:
        keys.append(Key("", lambda: [str(name) for name in table.row_names]))
    return keys


def _cells(table: Table, position: int) -> list[str]:
    try:
        return [clean_name(cell) for cell in table.written(position)]
    except InputError:  # it holds lists, which name nothing
        return [""] * len(table)
