"""Setting a user's runs beside the published ones, on the datasets and seeds that both have."""

import shlex
from collections.abc import Collection, Mapping, Sequence

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import listed
from mlbench.analysis.gathering.caveats import published_and_given
from mlbench.analysis.gathering.selection import leak_guards, split_key
from mlbench.analysis.scores import TIMES, cells, why_runs_lack
from mlbench.data.catalogue.registry import suites
from mlbench.methods.registry import METHODS, SHORT_NAMES, SUITES
from mlbench.metrics.names import is_known
from mlbench.metrics.registry import ALIASES
from mlbench.notes import scores as say
from mlbench.notes.note import Note
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.runs.records.store import load_records, reference_folder

# The methods that the LRML paper compares.
PAPER_RIVALS = (*SUITES["norms"], "leml", "cplst", "max-margin", "adml")
_BUILT_IN = {*METHODS, *SHORT_NAMES}


def own_methods(records: Sequence[Record], tabled: Sequence[str]) -> list[str]:
    """List the user's own methods, if they stand beside published runs.

    Those are the first of these that exist: methods that mlbench does not have; new settings of
    its methods; published methods that were run again; and `tabled`, the methods of score tables.
    """
    published, given = published_and_given(records)
    if not published:
        return []
    published_methods = {run.method for run in published}
    foreign = [run for run in given if run.specification.partition(":")[0] not in _BUILT_IN]
    newly_named = [run for run in given if run.method not in published_methods]
    names = [run.method for run in foreign or newly_named or given] or tabled
    return list(dict.fromkeys(names))


def restrict_to_common_datasets(records: Sequence[Record], notes: list[Note]) -> list[Record]:
    """Leave out what would keep the user's methods from being ranked with the published ones."""
    published, given = published_and_given(records)
    if not published or not given:
        return list(records)
    published_on = group_by(published, lambda run: run.dataset)
    matching, causes = _matching_runs(given, published_on)
    published_methods = {run.method for run in published}
    new_methods = dict.fromkeys(run.method for run in given if run.method not in published_methods)
    new_runs = [run for run in matching if run.method in new_methods]
    if new_methods and not new_runs:
        raise InputError(
            f"No run of {listed(list(new_methods))} can be compared with the published ones. "
            + " ".join(causes)
        )
    notes += causes

    candidates = [*published, *matching]
    new_runs = [run for run in new_runs if run.dataset in published_on]
    if not new_runs:
        return candidates
    methods = list(dict.fromkeys(run.method for run in new_runs))
    seeds = _common_seeds(new_runs, published_on)
    if not seeds:
        notes.append(say.reference_nothing_shared(methods))
        return candidates

    def is_common(run: Record) -> bool:
        if run.dataset not in seeds:
            return False
        # On a fixed split, runs with no seed in common can still be compared.
        return run.protocol == EXTERNAL or not seeds[run.dataset] or run.seed in seeds[run.dataset]

    kept = list(filter(is_common, candidates))
    if len(kept) < len(candidates):
        notes.append(say.reference_narrowed(len(seeds), methods, seeds_too=all(seeds.values())))
    return kept


def _common_seeds(
    new_runs: Sequence[Record], published_on: Mapping[str, list[Record]]
) -> dict[str, set[int]]:
    """For each dataset that every new method has, find the seeds that all the runs share."""
    methods = {run.method for run in new_runs}
    seeds = {}
    for dataset, on_dataset in group_by(new_runs, lambda run: run.dataset).items():
        if {run.method for run in on_dataset} != methods:
            continue
        seeds[dataset] = {run.seed for run in published_on[dataset]}
        for runs in cells(run for run in on_dataset if run.protocol != EXTERNAL).values():
            seeds[dataset] &= {run.seed for run in runs}
    return seeds


def with_rivals_if_alone(
    records: Sequence[Record], metrics: Collection[str], notes: list[Note]
) -> list[Record]:
    """Add the published runs of the paper's methods, if these runs are all of one method.

    They must have the metrics, and share the splits of two datasets or more. The method's runs on
    other splits of their datasets are then left out, as they are beside `reference`.
    """
    methods = {run.method for run in records}
    datasets = {run.dataset for run in records}.intersection(suites()["leaderboard"])
    if len(methods) != 1 or len(datasets) < 2 or any(run.condition for run in records):
        return list(records)
    (method,) = methods
    published, _ = load_records([reference_folder()])
    rivals = [run for run in published if run.method in PAPER_RIVALS and run.method != method]
    rivals_on = group_by(rivals, lambda run: run.dataset)
    matching, causes = _matching_runs(records, rivals_on)

    shared = {run.dataset for run in matching}.intersection(rivals_on)
    rivals = [run for run in rivals if run.dataset in shared]
    stored = {name for run in rivals for name in run.metrics}
    needed = {ALIASES.get(name, name) for name in metrics if name not in TIMES}
    if len(shared) < 2 or not needed <= stored:
        return list(records)
    notes += [say.reference_rivals_added(method), *causes]
    return [*matching, *rivals]


def unpublished_metric_notes(metrics: Sequence[str], published: Sequence[Record]) -> list[Note]:
    """Name the metrics that these published runs do not have."""
    stored = {name for run in published for name in run.metrics}
    lacking = [name for name in metrics if is_known(name) and name not in stored]
    lacking = [name for name in lacking if not why_runs_lack(published, name)]
    return [say.reference_lacks_metrics(lacking)] if stored and lacking else []


def _matching_runs(
    given: Sequence[Record], published_on: Mapping[str, list[Record]]
) -> tuple[list[Record], list[Note]]:
    """Keep the user's runs that do not clash with the published ones, and say why others do."""
    by_clash = group_by(given, lambda run: _clash(run, published_on.get(run.dataset, [])))
    on_other_rows, with_other_options = by_clash.get("rows", []), by_clash.get("options", [])
    # A run that did not finish does not say how it would have split the rows.
    other_splits = set(map(split_key, on_other_rows))
    kept = []
    for run in by_clash.get(None, []):
        if run.status == "ok" or split_key(run) not in other_splits:
            kept.append(run)

    # A clash is worth a note only where it leaves the method without a score.
    scored = cells(kept)
    causes = []
    datasets = {run.dataset for run in on_other_rows if (run.dataset, run.method) not in scored}
    if datasets:
        causes.append(say.reference_other_rows(sorted(datasets)))
    unmatched = [run for run in with_other_options if (run.dataset, run.method) not in scored]
    if unmatched:
        causes.append(_how_to_match(unmatched))
    return kept, causes


def _clash(run: Record, published: Sequence[Record]) -> str | None:
    """Tell whether a run differs from its dataset's published ones in its `rows` or `options`."""
    if not published:
        return None
    first = published[0]
    if run.dataset_hash != first.dataset_hash:
        return "rows"
    if run.protocol == EXTERNAL:
        return None
    if (run.protocol, run.departures) != (first.protocol, first.departures):
        return "options"
    if run.folds is not None and not any(run.seed == other.seed for other in published):
        return "options"  # the seed decides the folds
    return "rows" if leak_guards(run) != leak_guards(first) else None


def _how_to_match(runs: Sequence[Record]) -> Note:
    """Give the command that repeats these runs with the published ones' options."""
    specifications = {run.method: run.specification for run in runs}
    datasets = sorted({run.dataset for run in runs})
    words = ["mlbench", "run"]
    for name, specification in specifications.items():
        is_alias = name != specification and not {"=", ","} & set(name)
        separator = "," if "=" in specification else ":"
        alias = f"{separator}name={name}" if is_alias else ""
        words += ["--method", specification + alias]
    words += ["--dataset", ",".join(datasets)]
    path = runs[0].path
    # An absolute path would name its owner in a report.
    if path and not path.is_absolute() and len(path.parts) > 2:
        words += ["--out", str(path.parents[1])]
    return say.reference_other_options(list(specifications), datasets, shlex.join(words))
