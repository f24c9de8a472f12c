"""Choosing methods, datasets and labels by name, renaming them, and keeping namesakes apart."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations, permutations
from pathlib import Path

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import listed, option
from mlbench.analysis.imported.reading import duplicate
from mlbench.analysis.imported.roles import name_pattern, role_option
from mlbench.analysis.options import split_list
from mlbench.analysis.scores import Cell, Score, cells
from mlbench.data.catalogue.registry import suites
from mlbench.data.readers.tables.columns import bare
from mlbench.methods.registry import SHORT_NAMES, SUITES
from mlbench.notes.note import Note
from mlbench.notes.scores import datasets_matched_by_case
from mlbench.runs.records.current import oldest_first
from mlbench.runs.records.record import EXTERNAL, Record

# It names the file or folder that a run was read from, as the user gave it, if there is one.
SourceOf = Callable[[Record], str | None]


def chosen_names(
    kind: str,
    texts: Sequence[str],
    present: Iterable[str],
    renamed: Mapping[str, str] | None = None,
) -> list[str]:
    """List the methods or datasets that the texts choose, in their order; with no text, all.

    A text is an exact name, old or new; or else a suite; or else a name in another case.
    """
    known, renamed = dict.fromkeys(present), renamed or {}
    if not texts:
        return list(known)
    by_case = _by_case(known)
    chosen = []
    for name in split_list(texts, {*known, *renamed}):
        new_name = renamed.get(name, name)
        if new_name in known:
            chosen.append(new_name)
        elif suite := (suites() if kind == "dataset" else SUITES).get(name):
            for member in suite:
                chosen += _suite_member(kind, renamed.get(member, member), known)
        elif name.casefold() in by_case:
            chosen.append(by_case[name.casefold()])
        else:
            raise unknown_name(kind, name, known)
    return list(dict.fromkeys(chosen))


def _suite_member(kind: str, member: str, known: Collection[str]) -> list[str]:
    if kind == "dataset":  # corel5k stands for corel5k:dinov2-small too
        return [name for name in known if name.partition(":")[0] == member]
    return [member] if member in known else []


def chosen_labels(texts: Sequence[str], present: Iterable[str]) -> list[str]:
    """List the labels that the texts name, in any case. `all` stands for all, unless it is one."""
    known = dict.fromkeys(present)
    by_case = _by_case(known)
    chosen: list[str] = []
    for name in split_list(texts, known):
        if name in known:
            chosen.append(name)
        elif name.casefold() in by_case:
            chosen.append(by_case[name.casefold()])
        elif name == "all":
            chosen += known
        else:
            raise unknown_name("label", name, known, most=20)
    return list(dict.fromkeys(chosen))


def _by_case(names: Iterable[str]) -> dict[str, str]:
    """Map each name in lower case to the first that is spelt so."""
    return {name.casefold(): name for name in reversed(list(names))}


def merge_short_names(
    records: Sequence[Record], asked: Iterable[str]
) -> tuple[list[Record], dict[str, str]]:
    """Give one name to the runs of `kernel-ridge` and of `ml-fro:kernel=rbf`, and the like.

    That is the short name, unless the long one was `asked` for. They stay apart if one dataset has
    runs under both. Return the runs, and the name that each other spelling now has.
    """
    typed = " ".join(asked)
    spellings = {}
    for short, (method, settings) in SHORT_NAMES.items():
        long = f"{method}:" + ",".join(f"{name}={value}" for name, value in settings.items())
        under_short = {run.dataset for run in records if run.method == short}
        under_long = {run.dataset for run in records if run.method == long}
        if not under_short or under_short & under_long:
            continue
        if re.search(rf"(?<![^ ,]){re.escape(long)}(?![^ ,=])", typed):
            spellings[short] = long
        else:
            spellings[long] = short
    merged = [
        replace(run, method=spellings[run.method]) if run.method in spellings else run
        for run in records
    ]
    return merged, spellings


class Renaming:
    """Applies `OLD=NEW`, or `SOURCE:OLD=NEW` within one table or folder, to methods and datasets.

    `records` and `scores` have the new names, and `new_names` has each NEW by what preceded it.
    """

    def __init__(
        self,
        records: Sequence[Record],
        scores: Sequence[Score],
        renames: Sequence[str],
        source_of: SourceOf,
    ) -> None:
        self.notes: list[Note] = []
        self.new_names: dict[str, str] = {}
        self.records = list(records)
        if renames:
            known = _renamable(records, scores, source_of)
            self.new_names = dict(_read_rename(text, known) for text in renames)
            self.records = [self._renamed_run(run, source_of(run)) for run in records]
            _refuse_merged_runs(records, self.records)
        self.scores = self._renamed_scores(scores, [*self.records, *records])

    def of(self, name: str, source: str | None = None) -> str:
        """Return a method's or a dataset's new name, or else its own."""
        if self.new_names:
            for spelling in _spellings(name, source):
                if spelling in self.new_names:
                    return self.new_names[spelling]
        return name

    def _renamed_run(self, run: Record, source: str | None) -> Record:
        dataset, method = self.of(run.dataset, source), self.of(run.method, source)
        return replace(run, dataset=dataset, method=method)

    def _renamed_scores(self, scores: Sequence[Score], runs: Sequence[Record]) -> list[Score]:
        """Rename the tables' scores, and give a dataset one spelling, whatever its case."""
        usual_spelling = {bare(run.dataset): run.dataset for run in runs}
        present = {(score.source, score.dataset, score.method) for score in scores}
        renamed, respelt = [], {}
        for score in scores:
            dataset = self.of(score.dataset, score.source)
            method = self.of(score.method, score.source)
            usual = usual_spelling.setdefault(bare(dataset), dataset)
            # A frame that has a method's scores under both spellings means two datasets.
            if usual != dataset and (score.source, usual, score.method) not in present:
                respelt[dataset] = usual
                dataset = self.of(usual)
            is_same = (dataset, method) == (score.dataset, score.method)
            renamed.append(score if is_same else replace(score, dataset=dataset, method=method))
        if respelt:
            self.notes.append(datasets_matched_by_case(respelt))
        return renamed


def _spellings(name: str, source: str | None) -> list[str]:
    """List the ways in which a rename can refer to a name, the most specific first."""
    return [f"{source}:{name}", f"{Path(source).name}:{name}", name] if source else [name]


def _renamable(records: Sequence[Record], scores: Sequence[Score], source_of: SourceOf) -> set[str]:
    places = {(run.dataset, run.method, source_of(run)) for run in records}
    places |= {(score.dataset, score.method, score.source) for score in scores}
    known: set[str] = set()
    for dataset, method, source in places:
        known.update(_spellings(dataset, source), _spellings(method, source))
    return known


def _read_rename(text: str, known: Collection[str]) -> tuple[str, str]:
    """Split `OLD=NEW`. A method's name may hold `=` itself, so OLD is the longest known start."""
    cuts = [at for at, mark in enumerate(text) if mark == "=" and text[:at] in known]
    if "=" in text and not cuts:
        raise unknown_name("method or dataset", text.rpartition("=")[0], sorted(known))
    new_name = text[cuts[-1] + 1 :].strip() if cuts else ""
    if not new_name:
        raise InputError(f"{option('rename')} takes OLD=NEW, but got '{text}'.")
    return text[: cuts[-1]], new_name


def _refuse_merged_runs(records: Sequence[Record], renamed: Sequence[Record]) -> None:
    """Under one name, the newer of two runs would silently supersede the other."""
    first_of_cell: dict[tuple[str, str], Record] = {}
    hashes: dict[str, dict[str, set[str]]] = {}
    for before, after in zip(records, renamed, strict=True):
        hashes_by_old_name = hashes.setdefault(after.dataset, {})
        hashes_by_old_name.setdefault(before.dataset, set()).add(before.dataset_hash)
        first = first_of_cell.setdefault((after.dataset, after.method), before)
        if (first.dataset, first.method) != (before.dataset, before.method):
            raise InputError(
                f"{option('rename')} makes duplicates of {first.method} on {first.dataset} and "
                f"{before.method} on {before.dataset}. Give each its own name."
            )
    for name, hashes_by_old_name in hashes.items():
        if not set.intersection(*hashes_by_old_name.values()):
            raise InputError(
                f"{option('rename')} gives the name {name} to {listed(list(hashes_by_old_name))}, "
                "which have different rows. Give each its own name."
            )


# Different methods, datasets or scores that share a name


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
        if first.from_file and first.source == score.source:  # on two sheets of a workbook
            remedy = "give each sheet a column 'metric' that says what it holds"
        elif first.from_file and score.from_file:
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
    return {**run.own_code, **run.files}


def _identity(run: Record) -> tuple[object, ...]:
    return _description(run), run.encoder_hash, frozenset(_own_code(run).items())


def _one_of_each_identity(runs: Sequence[Record]) -> list[Record]:
    return [alike[0] for alike in group_by(runs, _identity).values()]


def _description(run: Record) -> str:
    return "predictions from elsewhere" if run.protocol == EXTERNAL else run.specification


def _difference(one: Record, other: Record) -> str | None:
    """Say how the methods of two runs differ, if they do."""
    if _description(one) != _description(other):
        return f"{_description(one)} on {one.dataset}, and {_description(other)} on {other.dataset}"
    between = f"between its runs on {one.dataset} and on {other.dataset}"
    if one.encoder_hash != other.encoder_hash:
        return f"its encoder's weights differ {between}"
    code, other_code = _own_code(one), _own_code(other)
    # One method may read different files on different datasets, so only shared names tell.
    for name in sorted(code.keys() & other_code.keys()):
        if code[name] != other_code[name]:
            part = f"its file {name}" if name in one.files else "its code"
            return f"{part} differs {between}"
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
