"""A method that is the user's own estimator."""

from functools import cache, cached_property
from typing import Any

from mlbench.estimator.adapter import adapt, can_be_saved
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.methods.own.code import OwnCode
from mlbench.methods.own.loading import EstimatorSource, import_source


class OwnMethod:
    """An estimator at `module:name`, which is imported when it is first needed."""

    # Nothing is known of its time, and it is safer to start it early.
    effort = 100

    def __init__(self, reference: str) -> None:
        self.reference = reference
        # For an estimator that no module's hash stands for, those of the user's functions in it.
        self.function_hashes: set[str] = set()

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
    def source(self) -> EstimatorSource:
        return import_source(self.reference)

    def build(self, settings: dict[str, Any]) -> MultiLabelClassifier:
        return adapt(self.source, settings)

    @cached_property
    def modules(self) -> list[str]:
        """The modules whose files are part of a run's identity."""
        return [self.source.reference.partition(":")[0]]

    @cached_property
    def _codes(self) -> dict[str, OwnCode]:
        return {module: OwnCode.of(module) for module in self.modules}

    @property
    def uses_mlbench(self) -> bool:
        return any(code.imports_mlbench for code in self._codes.values())

    def revisions(self) -> dict[str, int]:
        """Code that imports mlbench can use any method, so all their revisions count.

        Those at 1 are left out, so that a new method in mlbench keeps the user's runs.
        """
        from mlbench.methods.registry import METHODS  # the registry imports this module

        if not self.uses_mlbench:
            return {}
        revisions = {name: method.estimator.revision for name, method in METHODS.items()}
        return {name: revision for name, revision in revisions.items() if revision > 1}

    @cached_property
    def _hashes(self) -> dict[str, str]:
        return {module: code.sha256() for module, code in self._codes.items()}

    def code_hashes(self) -> dict[str, str]:
        return self._hashes

    def own_files(self) -> dict[str, bytes]:
        return {path: text for code in self._codes.values() for path, text in code.local.items()}


@cache
def _imported_once(reference: str) -> OwnMethod:
    return OwnMethod(reference)
