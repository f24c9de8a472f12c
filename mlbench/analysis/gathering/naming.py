"""Selecting and renaming the methods and datasets of runs and score tables."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import listed, option
from mlbench.analysis.gathering.identities import SourceOf
from mlbench.analysis.scores import Score
from mlbench.data.catalogue.registry import gives_way, suites
from mlbench.data.readers.tables.columns import bare
from mlbench.methods.registry import SHORT_NAMES, SUITES
from mlbench.runs.records.record import Record


def split_list(texts: Iterable[str], whole: Collection[str] = ()) -> list[str]:
    """Split comma lists, but not within a name that is among `whole`."""
    names = []
    for text in texts:
        items = text.split(",")
        while items:
            ends = (n for n in range(len(items), 1, -1) if ",".join(items[:n]).strip() in whole)
            count = next(ends, 1)
            names.append(",".join(items[:count]).strip())
            del items[:count]
    return names


class Renaming:
    """Applies `OLD=NEW`, or `SOURCE:OLD=NEW` within one table or folder of runs.

    Case tells no datasets apart.
    """

    def __init__(
        self,
        records: Sequence[Record],
        scores: Sequence[Score],
        renames: Sequence[str],
        source_of: SourceOf,
    ) -> None:
        self._records, self._scores, self._source_of = records, scores, source_of
        self.notes: list[str] = []
        self.new: dict[str, str] = {}
        known: set[str] = set()
        for run in records if renames else ():
            for name in (run.dataset, run.method):
                known.update(_spellings(name, source_of(run)))
        for score in scores if renames else ():
            for name in (score.dataset, score.method):
                known.update(_spellings(name, score.source))
        for text in renames:
            # A method's name may hold = itself.
            cuts = [at for at, mark in enumerate(text) if mark == "=" and text[:at] in known]
            if "=" not in text or (cuts and not text[cuts[-1] + 1 :].strip()):
                raise InputError(f"{option('rename')} takes OLD=NEW, but got '{text}'.")
            if not cuts:
                raise unknown_name("method or dataset", text.rpartition("=")[0], sorted(known))
            self.new[text[: cuts[-1]]] = text[cuts[-1] + 1 :].strip()

    def of(self, name: str, source: str | None = None) -> str:
        spellings = _spellings(name, source) if self.new else []
        return next((self.new[each] for each in spellings if each in self.new), name)

    def _renamed(self, run: Record) -> Record:
        source = self._source_of(run)
        return replace(
            run, dataset=self.of(run.dataset, source), method=self.of(run.method, source)
        )

    def applied(self) -> tuple[list[Record], list[Score]]:
        records = list(self._records)
        if self.new:
            records = [self._renamed(run) for run in records]
            self._refuse_merged_runs(records)
        spelt = {bare(run.dataset): run.dataset for run in (*records, *self._records)}
        scores, merged = [], {}
        cells = {(each.source, each.dataset, each.method) for each in self._scores}
        for score in self._scores:
            dataset = self.of(score.dataset, score.source)
            usual = spelt.setdefault(bare(dataset), dataset)
            # A frame that has a method's scores under both spellings means two datasets.
            if usual != dataset and (score.source, usual, score.method) not in cells:
                merged[dataset], dataset = usual, self.of(usual)
            names = dataset, self.of(score.method, score.source)
            same = names == (score.dataset, score.method)
            scores.append(score if same else replace(score, dataset=names[0], method=names[1]))
        if merged:
            pairs = ", ".join(f"{other} for {usual}" for other, usual in merged.items())
            self.notes.append(f"Datasets were matched whatever their case: {pairs}.")
        return records, scores

    def _refuse_merged_runs(self, renamed: Sequence[Record]) -> None:
        """Under one name, the newer of two runs would silently supersede the other."""
        owners: dict[tuple[str, str], tuple[str, str]] = {}
        contents: dict[str, dict[str, set[str]]] = {}
        for before, after in zip(self._records, renamed, strict=True):
            by_old_name = contents.setdefault(after.dataset, {})
            by_old_name.setdefault(before.dataset, set()).add(before.dataset_hash)
            old, new = (before.dataset, before.method), (after.dataset, after.method)
            if (other := owners.setdefault(new, old)) != old:
                raise InputError(
                    f"{option('rename')} makes duplicates of {other[1]} on {other[0]} and "
                    f"{old[1]} on {old[0]}. Give each its own name."
                )
        for name, by_old_name in contents.items():
            if not set.intersection(*by_old_name.values()):
                raise InputError(
                    f"{option('rename')} gives the name {name} to {listed(list(by_old_name))}, "
                    "which have different rows. Give each its own name."
                )


def under_one_name(
    records: Sequence[Record], asked: Iterable[str]
) -> tuple[list[Record], dict[str, str]]:
    """Let a short name and its long form stand for each other, unless they meet on a dataset.

    Return the runs, and the name that each other spelling now has.
    """
    spellings, typed = dict[str, str](), " ".join(asked)
    for short, (method, settings) in SHORT_NAMES.items():
        long = f"{method}:{','.join(f'{name}={value}' for name, value in settings.items())}"
        datasets = [{run.dataset for run in records if run.method == n} for n in (short, long)]
        if datasets[0] and not datasets[0] & datasets[1]:
            is_asked = re.search(rf"(?<![^ ,]){re.escape(long)}(?![^ ,=])", typed)
            spellings |= {short: long} if is_asked else {long: short}
    renamed = [
        replace(r, method=spellings[r.method]) if r.method in spellings else r for r in records
    ]
    return renamed, spellings


def _spellings(name: str, source: str | None) -> list[str]:
    return [f"{source}:{name}", f"{Path(source).name}:{name}", name] if source else [name]


def chosen_names(
    kind: str,
    texts: Sequence[str],
    present: Iterable[str],
    renamed: Mapping[str, str] | None = None,
) -> list[str]:
    """List the names that the texts select, in their order; with no text, all of them."""
    known, renamed = dict.fromkeys(present), renamed or {}
    if not texts:
        return list(known)
    by_case = {name.casefold(): name for name in reversed(known)}
    chosen = []
    for name in split_list(texts, {*known, *renamed}):
        if (new := renamed.get(name, name)) in known:
            chosen.append(new)
        elif name.casefold() in by_case and gives_way(name):
            chosen.append(by_case[name.casefold()])
        elif members := (suites() if kind == "dataset" else SUITES).get(name):
            members = [renamed.get(member, member) for member in members]
            # corel5k:dinov2-small is corel5k to a suite of datasets.
            stems = {each: each.partition(":")[0] if kind == "dataset" else each for each in known}
            chosen += [each for member in members for each in known if stems[each] == member]
        elif name.casefold() in by_case:
            chosen.append(by_case[name.casefold()])
        else:
            raise unknown_name(kind, name, known)
    return list(dict.fromkeys(chosen))


def chosen_labels(texts: Sequence[str], present: Iterable[str]) -> list[str]:
    """List the labels that the texts name, in any case. `all` stands for all, unless it is one."""
    known = dict.fromkeys(present)
    by_case = {name.casefold(): name for name in reversed(known)}
    chosen: list[str] = []
    for name in split_list(texts, known):
        if name in known or name.casefold() in by_case:
            chosen.append(name if name in known else by_case[name.casefold()])
        elif name == "all":
            chosen += known
        else:
            raise unknown_name("label", name, known, most=20)
    return list(dict.fromkeys(chosen))
