"""A fold's wrong labels, in a hidden file beside its record.

`train` may reuse the fold, and its model then keeps the worst of them. The file holds no text and
no identifier.
"""

import io
from pathlib import Path

from mlbench.data.files.npz import read_arrays, take_csr, write_npz
from mlbench.data.files.sources import Source
from mlbench.training.mistakes import Mistakes


def mistakes_path(record_file: Path) -> Path:
    return record_file.with_name(f".{record_file.stem}.mistakes")


def pack_mistakes(mistakes: Mistakes) -> bytes:
    """Return the content of the file."""
    stream = io.BytesIO()
    write_npz(stream, vars(mistakes), compressed=True)
    return stream.getvalue()


def load_mistakes(path: Path) -> Mistakes:
    """Read the file."""
    source = Source.of_file(path)
    arrays = read_arrays(source)
    missed, extra = (take_csr(source, name, arrays, dtype=None) for name in ("missed", "extra"))
    return Mistakes(arrays["numbers"], missed, extra, arrays["surprise"])
