"""One `sheet` option for several paths, of which only some may be workbooks."""

from collections.abc import Sequence
from contextlib import suppress

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import files_at, open_all
from mlbench.data.readers.recognition import recognise


def sheets_for(path: str, all_paths: Sequence[str], reading: Reading) -> Reading:
    """Return the options for one of a command's paths, without sheets that are meant for others.

    If no path is a workbook they stay, so that the reader refuses them.
    """
    if not reading.sheet or len(all_paths) == 1 or _holds_a_workbook(path):
        return reading
    return reading.changed(sheet=()) if any(map(_holds_a_workbook, all_paths)) else reading


def _holds_a_workbook(path: str) -> bool:
    with suppress(InputError, OSError):  # Reading it will name the cause.
        sources = open_all(files_at(expand_home(path)))
        return any(recognise(source) == "workbook" for source in sources)
    return False
