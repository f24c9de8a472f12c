"""Which records count: the newest, if what made them has not changed since."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from importlib.metadata import PackageNotFoundError
from operator import attrgetter

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home
from mlbench._utils.grouping import group_by
from mlbench._utils.version import __version__
from mlbench.data.places import find_named
from mlbench.methods.inputs import encoder_named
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
from mlbench.solvers.pretrained import encoder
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
    """Return this mlbench's revisions: of the protocol, its steps and each built-in method."""
    methods = {name: method.estimator.revision for name, method in METHODS.items()}
    steps = {"encoder": encoder.REVISION, **scaling_revisions()}
    return {"protocol": protocol.REVISION, **steps, **methods}


def dependencies(run: Record) -> dict[Dependency, object]:
    """List the code, revisions and libraries that made a run. It is stale once one changes."""
    if run.protocol == EXTERNAL:
        return {}
    found: dict[Dependency, object] = {}
    for module, sha256 in run.code.items():
        # Revisions say when mlbench's own code moved a score. A record with none has only the hash.
        if module != "mlbench" or not run.revisions:
            found["code", module] = sha256
    for name, revision in run.revisions.items():
        found["revision", name] = revision
    for library in _libraries(run):
        found["library", library] = run.versions[library]
    return found


def _libraries(run: Record) -> list[str]:
    further = (name for method in METHODS.values() for name in method.libraries)
    names = dict.fromkeys([*LIBRARIES, *further, *encoder.LIBRARIES])
    return [name for name in names if name in run.versions]


def newest_dependencies(records: Iterable[Record]) -> dict[Dependency, object]:
    newest: dict[Dependency, object] = {}
    for run in oldest_first(records):
        newest.update(dependencies(run))
    return newest


def split_stale(runs: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Return the fresh runs, and those whose code, encoder, revisions or libraries have changed.

    A change shows in a later run, in the user's files, or in what is installed. Runs that all
    come from another installation are fresh, so that they can still be checked.
    """
    newest = newest_dependencies(runs) | _installed_dependencies(runs)
    look_in_current_folder()
    run_by_entry = {entry: run for run in oldest_first(runs) for entry in run.code}
    for entry, run in run_by_entry.items():
        if ("code", entry) in newest and (sha256 := _hash_now(entry, run)):
            newest["code", entry] = sha256

    by_freshness = group_by(runs, lambda run: dependencies(run).items() <= newest.items())
    return by_freshness.get(True, []), by_freshness.get(False, [])


def _hash_now(entry: str, run: Record) -> str | None:
    """Hash the module or the encoder's folder that a run's `code` names, if that is here."""
    name = encoder_named(entry)
    if name is None:
        return OwnCode.of(entry).sha256() if entry != "mlbench" and is_importable(entry) else None
    folder = find_named(str(expand_home(name)), run.path)
    if folder is not None and folder.is_dir():
        with suppress(InputError):  # it holds no model, or this machine lacks the extra
            return encoder.Encoder.find(str(folder)).sha256
    return None


def _installed_dependencies(runs: Sequence[Record]) -> dict[Dependency, object]:
    """Return the installed revisions and libraries, where some run shows that it was made here."""
    seen = {pair for run in runs for pair in dependencies(run).items()}
    same_version = any(run.versions.get("mlbench") == __version__ for run in runs)
    installed: dict[Dependency, object] = {}
    for name, revision in installed_revisions().items():
        if same_version or (("revision", name), revision) in seen:
            installed["revision", name] = revision
    for library in {name for run in runs for name in _libraries(run)}:
        with suppress(PackageNotFoundError):  # an extra's, on a machine that only reads records
            version = library_versions().get(library) or installed_version(library)
            if (("library", library), version) in seen:
                installed["library", library] = version
    return installed


def unfindable_modules(runs: Iterable[Record]) -> list[str]:
    """List the runs' own modules that cannot be found from here, whose changes cannot show."""
    look_in_current_folder()
    names = {name for run in runs for name in run.code if name != "mlbench"}
    return sorted(name for name in names if not name.startswith("<") and not is_importable(name))
