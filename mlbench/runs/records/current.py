"""Which records count: the newest, if what made them has not changed since."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

from mlbench import __version__
from mlbench._utils.grouping import group_by
from mlbench.methods.own.code import OwnCode, is_importable
from mlbench.methods.own.importing import look_in_current_folder
from mlbench.methods.registry import METHODS
from mlbench.runs.records.identity import (
    LIBRARIES,
    installed_version,
    library_versions,
    scaling_revisions,
)
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.training import protocol

# A kind of thing that a score depends on (code, revision or library), and its name.
Dependency = tuple[str, str]


def oldest_first(records: Iterable[Record]) -> list[Record]:
    return sorted(records, key=attrgetter("created"))


def newest_contents(records: Iterable[Record]) -> dict[str, str]:
    """Map each dataset to the content hash of its newest record."""
    return {record.dataset: record.dataset_hash for record in oldest_first(records)}


def newest_by_slot(records: Iterable[Record]) -> dict[tuple, Record]:
    return {record.slot: record for record in oldest_first(records)}


def current_runs(records: Sequence[Record]) -> list[Record]:
    """Return the newest record of each slot, on each dataset's newest content."""
    contents = newest_contents(records)
    on_newest = (run for run in records if run.dataset_hash == contents[run.dataset])
    return list(newest_by_slot(on_newest).values())


def installed_revisions() -> dict[str, int]:
    """Return this mlbench's revisions: of the protocol, the scaling and each built-in method."""
    methods = {name: method.estimator.revision for name, method in METHODS.items()}
    return {"protocol": protocol.REVISION, **scaling_revisions(), **methods}


def dependencies(run: Record) -> dict[Dependency, object]:
    """List the code, revisions and libraries that a change in makes this run stale."""
    if run.protocol == EXTERNAL:
        return {}
    # The hash of mlbench's source counts only for release 0.1.0, which stored no revisions.
    code = {name: each for name, each in run.code.items() if name != "mlbench" or not run.revisions}
    return {
        **{("code", name): each for name, each in code.items()},
        **{("revision", name): each for name, each in run.revisions.items()},
        **{("library", name): run.versions[name] for name in _libraries(run)},
    }


def _libraries(run: Record) -> list[str]:
    further = (name for method in METHODS.values() for name in method.libraries)
    return [name for name in dict.fromkeys([*LIBRARIES, *further]) if name in run.versions]


def newest_dependencies(records: Iterable[Record]) -> dict[Dependency, object]:
    return {name: each for run in oldest_first(records) for name, each in dependencies(run).items()}


def split_stale(runs: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Return the fresh runs, and those whose code, revisions or libraries have changed since.

    A change shows in a later run, in the user's files, or in what is installed. Runs that all
    come from another installation are fresh, so that they can still be checked.
    """
    newest = newest_dependencies(runs)
    seen = {pair for run in runs for pair in dependencies(run).items()}
    same_version = any(run.versions.get("mlbench") == __version__ for run in runs)
    for name, revision in installed_revisions().items():
        if same_version or (("revision", name), revision) in seen:
            newest["revision", name] = revision
    for name in {name for run in runs for name in _libraries(run)}:
        installed = library_versions().get(name) or installed_version(name)
        if (("library", name), installed) in seen:
            newest["library", name] = installed
    look_in_current_folder()
    for kind, name in newest:
        if kind == "code" and name != "mlbench" and is_importable(name):
            newest[kind, name] = OwnCode.of(name).sha256()
    by_state = group_by(runs, lambda run: dependencies(run).items() <= newest.items())
    return by_state.get(True, []), by_state.get(False, [])


def unfindable_modules(runs: Iterable[Record]) -> list[str]:
    """List the runs' own modules that cannot be found from here, whose changes cannot show."""
    look_in_current_folder()
    names = {name for run in runs for name in run.code if name != "mlbench"}
    return sorted(name for name in names if not name.startswith("<") and not is_importable(name))
