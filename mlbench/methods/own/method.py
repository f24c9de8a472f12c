"""A method that is the user's own estimator."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

from mlbench.methods.adapter import adapt, can_be_saved
from mlbench.methods.base import MultiLabelClassifier
from mlbench.methods.own.code import OwnCode
from mlbench.methods.own.loading import Source


@dataclass(frozen=True)
class OwnMethod:
    """An estimator at `module:name`, which is imported when it is first needed."""

    reference: str
    # Nothing is known of its time, and it is safer to start it early.
    effort = 100

    def __reduce__(self) -> tuple[Any, ...]:
        """A worker imports it afresh."""
        return _imported_once, (self.reference,)

    @property
    def summary(self) -> str:
        return f"the estimator {self.reference}"

    @property
    def can_be_saved(self) -> bool:
        return can_be_saved(self.build({}))

    @cached_property
    def _source(self) -> Source:
        return Source(self.reference)

    def build(self, settings: dict[str, Any]) -> MultiLabelClassifier:
        return adapt(self._source, settings)

    @cached_property
    def _code(self) -> tuple[dict[str, str], dict[str, bytes]]:
        module = self._source.reference.partition(":")[0]
        code = OwnCode.of(module)
        return {module: code.sha256()}, code.local

    def revisions(self) -> dict[str, int]:
        return {}

    def code_hashes(self) -> dict[str, str]:
        return self._code[0]

    def own_files(self) -> dict[str, bytes]:
        return self._code[1]


@cache
def _imported_once(reference: str) -> OwnMethod:
    return OwnMethod(reference)
