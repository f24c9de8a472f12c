"""Keeping apart the different methods, datasets or scores that share a name."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from pathlib import Path

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import listed, option
from mlbench.analysis.gathering.naming import SourceOf
from mlbench.analysis.imported.reading import duplicate
from mlbench.analysis.imported.roles import name_pattern, role_option
from mlbench.analysis.scores import Cell, Score, cells
from mlbench.runs.records.current import oldest_first
from mlbench.runs.records.record import EXTERNAL, Record


def require_one_method_a_name(records: Sequence[Record], source_of: SourceOf) -> None:
    """Refuse runs that have one name, but differ in their method, its settings or its code."""
    current = _without_superseded(records, source_of)
    for name, runs in group_by(current, lambda run: run.method).items():
        for earlier, later in combinations(_one_of_each_identity(runs), 2):
            if difference := _difference(earlier, later):
                remedy = _remedy(earlier, later, source_of)
                raise InputError(f"Two methods are named {name}: {difference}. {remedy}")


def require_one_dataset_a_name(records: Sequence[Record], source_of: SourceOf) -> None:
    """Refuse a user's file whose name stands for other rows in another folder of runs.

    Within one folder, other rows are an earlier version of the same file.
    """
    for name, runs in group_by(oldest_first(records), lambda run: run.dataset).items():
        newest_by_source = {source_of(run): run for run in runs}
        for one, other in permutations(newest_by_source.values(), 2):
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
    by_cell = cells(records)
    run_names = {run.method for run in records}
    for method, scores in group_by(imported, lambda score: score.method).items():
        if method not in run_names or method in given_names:
            continue
        if any((score.dataset, method) in by_cell for score in scores):
            continue  # `require_one_score_a_cell` has a better message
        old = f"{Path(scores[0].source).name}:{method}"
        apart, together = option("rename", f"{old}=NEW"), option("rename", f"{old}={method}")
        raise InputError(
            f"{scores[0].place}: its {method} has the name of some runs, but may be another "
            f"method. Give {apart}, or {together} if it is the same."
        )


def require_one_score_a_cell(scores: Sequence[Score]) -> None:
    """Refuse one metric's scores if two sources give one for the same dataset and method."""
    seen: dict[Cell, Score] = {}
    for score in scores:
        first = seen.setdefault((score.dataset, score.method), score)
        if first is score:
            continue
        remedy = "give the method another name in the DataFrame"
        if first.from_file or score.from_file:
            remedy = f"give {option('rename', 'FILE:METHOD=NEW')}"
        if first.from_file and score.from_file and first.source != score.source:
            files = list(dict.fromkeys(other.source for other in scores if other.from_file))
            by_method = role_option(name_pattern(files, "method"))
            by_metric = role_option(name_pattern(files, "metric"))
            remedy += (
                f". If each file holds one method, give {by_method}; if one metric, {by_metric}"
            )
        raise duplicate(first.dataset, first.method, first.metric, first.place, score.place, remedy)


def told_apart(records: Sequence[Record]) -> list[Record]:
    """Where a name stands for several methods, add to it what each one is."""
    new_names = {}
    for name, runs in group_by(records, lambda run: run.method).items():
        examples = _one_of_each_identity(runs)
        if not any(_difference(one, other) for one, other in combinations(examples, 2)):
            continue
        descriptions = [_description(run) for run in examples]
        for number, run in enumerate(examples, start=1):
            mark = _description(run)
            if descriptions.count(mark) > 1:
                mark = f"version {number}"
            new_names[name, _identity(run)] = f"{name} [{mark}]"
    if not new_names:
        return list(records)
    return [
        replace(run, method=new_names.get((run.method, _identity(run)), run.method))
        for run in records
    ]


def _without_superseded(records: Sequence[Record], source_of: SourceOf) -> list[Record]:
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


def _own_code(run: Record) -> dict[str, str | None]:
    """Return the hashes of the user's code, and of the files that it read."""
    code = {name: digest for name, digest in run.code.items() if name != "mlbench"}
    return {**code, **run.files}


def _identity(run: Record) -> tuple[str, frozenset[tuple[str, str | None]]]:
    return _description(run), frozenset(_own_code(run).items())


def _one_of_each_identity(runs: Sequence[Record]) -> list[Record]:
    return [alike[0] for alike in group_by(runs, _identity).values()]


def _description(run: Record) -> str:
    return "predictions from elsewhere" if run.protocol == EXTERNAL else run.specification


def _difference(one: Record, other: Record) -> str | None:
    """Say how the methods of two runs differ, if they do."""
    if _description(one) != _description(other):
        return f"{_description(one)} on {one.dataset}, and {_description(other)} on {other.dataset}"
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
