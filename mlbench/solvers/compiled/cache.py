"""Numba's cache on disk, made so that a fault in it costs only a compilation.

For each function Numba keeps an index, which names a numbered data file for each signature. Left
to itself, it raises whatever goes wrong in reading or writing them, on every later run too.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile

# A kernel has the code of these files in it too, so it is stale once they change.
_SHARED_CODE = [Path(__file__).with_name(name) for name in ("lanes.py", "vectors.py")]
_LANES_HASH = hashlib.sha256(b"".join(path.read_bytes() for path in _SHARED_CODE)).hexdigest()


class TolerantCache(FunctionCache):
    """What cannot be loaded is compiled and saved again. What cannot be saved stays in memory."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        # The files have names of their own, since a plain cache could not read them.
        name = f"{self._impl.filename_base}.checked"
        source_stamp = self._impl.locator.get_source_stamp(), _LANES_HASH
        self._cache_file = _CheckedFiles(self.cache_path, name, source_stamp)

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(signature, target_context)
        except Exception:  # reading a damaged file can raise anything
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


class _CheckedFiles(IndexDataCacheFile):
    """An index that is replaced if it is damaged, and data files that say what they hold.

    Numba writes the index first. After a full disk, a killed worker or two workers' saving at once,
    it can name a file with the code of another signature, or of older source.
    """

    def save(self, key: Any, code: Any) -> None:
        super().save(key, (self._description(key), code))

    def load(self, key: Any) -> Any:
        description, code = super().load(key) or (None, None)
        return code if description == self._description(key) else None

    def _description(self, key: Any) -> tuple[Any, ...]:
        return self._version, self._source_stamp, key

    def _load_index(self) -> dict[Any, str]:
        try:
            return super()._load_index()
        except Exception:  # as above
            return {}
