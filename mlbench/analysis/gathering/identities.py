"""Keeping apart the different methods, or datasets, that share a name."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import listed, option
from mlbench.analysis.scores import Score, cells
from mlbench.runs.records.current import oldest_first
from mlbench.runs.records.record import EXTERNAL, Record

# It names the file or folder that a run was read from, as the user gave it, if there is one.
SourceOf = Callable[[Record], str | None]


def require_one_method_a_name(records: Sequence[Record], source_of: SourceOf) -> None:
    """Refuse runs that have one name, but differ in their method, its settings or its code."""
    for name, runs in group_by(records, lambda run: run.method).items():
        examples = _one_of_each_identity(runs)
        for at, run in enumerate(examples):
            for earlier in examples[:at]:
                if difference := _difference(earlier, run):
                    remedy = _remedy(earlier, run, source_of)
                    raise InputError(f"Two methods are named {name}: {difference}. {remedy}")


def require_one_dataset_a_name(records: Sequence[Record], source_of: SourceOf) -> None:
    """Refuse a user's file whose name stands for other rows in another folder of runs.

    Within one folder, other rows are an earlier version of the same file.
    """
    for name, runs in group_by(oldest_first(records), lambda run: run.dataset).items():
        newest = {source_of(run): run for run in runs}
        for one, other in permutations(newest.values(), 2):
            if one.dataset_arguments and one.dataset_hash != other.dataset_hash:
                places = [source_of(run) or "the given runs" for run in (one, other)]
                renaming = f"{source_of(one) or source_of(other)}:{name}=NEW"
                raise InputError(
                    f"Two datasets are named {name}: its rows differ between {listed(places)}. "
                    f"Give one of them another name, as with {option('rename', renaming)}."
                )


def require_own_names_in_tables(
    records: Sequence[Record], imported: Sequence[Score], given_names: Collection[str]
) -> None:
    """Refuse to pool a table's scores with runs of the same name, unless the user renamed it so."""
    by_cell, run_names = cells(records), {run.method for run in records}
    for method, scores in group_by(imported, lambda score: score.method).items():
        # Two scores for one cell get a message of their own.
        is_duplicate = any((score.dataset, method) in by_cell for score in scores)
        if method not in run_names or method in given_names or is_duplicate:
            continue
        old = f"{Path(scores[0].source).name}:{method}"
        apart, together = (option("rename", f"{old}={new}") for new in ("NEW", method))
        raise InputError(
            f"{scores[0].place}: its {method} has the name of some runs, but may be another "
            f"method. Give {apart}, or {together} if it is the same."
        )


def without_superseded(records: Sequence[Record], source_of: SourceOf) -> list[Record]:
    """Drop each run that a newer one in its own folder replaces, as it does after an edit.

    Nothing says that a run from another place is a newer version of the same method.
    """
    newest = {}
    for run in oldest_first(records):
        place: object = _identity(run)
        if run.path and run.path.suffix != ".model":
            place = source_of(run), run.path.parent
        newest[place, run.slot] = run
    return list(newest.values())


def told_apart(records: Sequence[Record]) -> list[Record]:
    """Where a name stands for several methods, add to it what each one is."""
    renamed = {}
    for name, runs in group_by(records, lambda run: run.method).items():
        examples = _one_of_each_identity(runs)
        if not any(_difference(one, other) for one in examples for other in examples):
            continue
        descriptions = [_described(run) for run in examples]
        for at, run in enumerate(examples):
            mark = descriptions[at]
            if descriptions.count(mark) > 1:
                mark = f"version {at + 1}"
            renamed[name, _identity(run)] = f"{name} [{mark}]"
    if not renamed:
        return list(records)
    return [
        replace(run, method=renamed.get((run.method, _identity(run)), run.method))
        for run in records
    ]


def _own_code(run: Record) -> dict[str, str | None]:
    """Return the hashes of the user's code, and of the files that it read."""
    code = {name: digest for name, digest in run.code.items() if name != "mlbench"}
    return {**code, **run.files}


def _one_of_each_identity(runs: Sequence[Record]) -> list[Record]:
    return [each[0] for each in group_by(runs, _identity).values()]


def _identity(run: Record) -> tuple[str, frozenset[tuple[str, str | None]]]:
    return _described(run), frozenset(_own_code(run).items())


def _described(run: Record) -> str:
    return "predictions from elsewhere" if run.protocol == EXTERNAL else run.specification


def _difference(one: Record, other: Record) -> str | None:
    """Say how the methods of two runs differ, if they do."""
    if _described(one) != _described(other):
        return f"{_described(one)} on {one.dataset}, and {_described(other)} on {other.dataset}"
    code, other_code = _own_code(one), _own_code(other)
    # One method may read different files on different datasets, so only shared names tell.
    for name in sorted(code.keys() & other_code.keys()):
        if code[name] != other_code[name]:
            part = f"its file {name}" if name in one.files else "its code"
            return f"{part} differs between its runs on {one.dataset} and on {other.dataset}"
    return None


def _remedy(one: Record, other: Record, source_of: SourceOf) -> str:
    source = source_of(other)
    if source is not None and source != source_of(one):
        renaming = option("rename", f"{source}:{other.method}=NEW")
        return f"Give one of them another name, as with {renaming}."
    return (
        "Run the older ones again, or give each method its own name= and run it again, or choose "
        f"one's datasets with {option('dataset', keyword='datasets')}."
    )
