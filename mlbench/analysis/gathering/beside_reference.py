"""Setting a user's runs beside the published ones, on the datasets and seeds that both have."""

import shlex
from collections.abc import Collection, Sequence

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted, dialect, listed, option
from mlbench.analysis.gathering.selection import leak_guards
from mlbench.analysis.scores import TIMES, cells
from mlbench.data.catalogue.registry import suites
from mlbench.methods.registry import METHODS, SHORT_NAMES, SUITES
from mlbench.metrics.names import is_known
from mlbench.metrics.registry import ALIASES
from mlbench.runs.records.record import EXTERNAL, Record
from mlbench.runs.records.reference import is_published, reference_folder
from mlbench.runs.records.store import load_records

# The methods that the LRML paper compares.
PAPER_RIVALS = (*SUITES["norms"], "leml", "cplst", "max-margin", "adml")
_BUILT_IN = {*METHODS, *SHORT_NAMES}


def published_and_given(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    """Split the runs into those that mlbench publishes, and the user's."""
    by_origin = group_by(records, is_published)
    return by_origin.get(True, []), by_origin.get(False, [])


def own_methods(records: Sequence[Record], tabled: Sequence[str]) -> list[str]:
    """List the methods that are most the user's own, of those that stand beside published runs.

    Those are the first there are of: methods that mlbench does not have; new settings of its
    methods; published methods that were run again; and `tabled`, the methods of score tables.
    """
    published, given = published_and_given(records)
    if not published:
        return []
    known = {run.method for run in published}
    new = [run for run in given if run.method not in known]
    foreign = [run for run in given if run.specification.partition(":")[0] not in _BUILT_IN]
    names = [run.method for run in foreign or new or given] or tabled
    return list(dict.fromkeys(names))


def on_shared_ground(records: Sequence[Record], notes: list[str]) -> list[Record]:
    """Leave out what would keep the user's methods from being ranked with the published ones."""
    published, given = published_and_given(records)
    if not published or not given:
        return list(records)
    by_dataset = group_by(published, lambda run: run.dataset)
    own, causes = _comparable(given, by_dataset)
    known = {run.method for run in published}
    new_names = dict.fromkeys(run.method for run in given if run.method not in known)
    if new_names and not any(run.method in new_names for run in own):
        raise InputError(
            f"No run of {listed(list(new_names))} can be compared with the published ones. "
            + " ".join(causes)
        )
    notes += causes

    comparable = [run for run in own if run.method in new_names and run.dataset in by_dataset]
    newcomers = group_by(comparable, lambda run: run.method)
    datasets = [{run.dataset for run in runs} for runs in newcomers.values()]
    if not datasets:
        return [*published, *own]
    if not (shared := set.intersection(*datasets)):
        notes.append(
            f"No dataset has runs of all of {listed(list(newcomers))}. To rank one of them, give "
            "only its runs."
        )
        return [*published, *own]
    seeds = {name: {run.seed for run in by_dataset[name]} for name in shared}
    for (name, _), runs in cells(r for r in comparable if r.protocol != EXTERNAL).items():
        if name in shared:
            seeds[name] = seeds[name] & {run.seed for run in runs}
    kept = [
        run
        for run in (*published, *own)
        if run.dataset in shared
        and (run.protocol == EXTERNAL or run.seed in (seeds[run.dataset] or [run.seed]))
    ]
    if len(kept) < len(published) + len(own):
        also = ", and the seeds," if all(seeds.values()) else ""
        notes.append(
            f"The table has only the {counted(len(shared), 'dataset')}{also} that the "
            f"reference shares with {listed(list(newcomers))}."
        )
    return kept


def with_rivals_if_alone(
    records: Sequence[Record], metrics: Collection[str], notes: list[str]
) -> list[Record]:
    """Add the published runs of the paper's methods, if these runs are all of one method.

    They must have the metrics, and share the splits of two datasets or more. The method's runs on
    other splits of their datasets are then left out, as they are beside `reference`.
    """
    methods = {run.method for run in records}
    datasets = {run.dataset for run in records}.intersection(suites()["leaderboard"])
    if len(methods) != 1 or len(datasets) < 2 or any(run.condition for run in records):
        return list(records)
    published, _ = load_records([reference_folder()])
    rivals = [run for run in published if run.method in PAPER_RIVALS and run.method not in methods]
    by_dataset = group_by(rivals, lambda run: run.dataset)
    own, causes = _comparable(records, by_dataset)
    shared = {run.dataset for run in own}.intersection(by_dataset)
    rivals = [run for run in rivals if run.dataset in shared]
    stored = {name for run in rivals for name in run.metrics}
    needed = {ALIASES.get(name, name) for name in metrics if name not in TIMES}
    if len(shared) < 2 or not needed <= stored:
        return list(records)
    (method,) = methods
    notes.append(
        f"{method} is the only method here, so it stands beside the published runs of the LRML "
        f"paper's methods. {option('method', method, keyword='methods')} shows it alone."
    )
    notes += causes
    return [*own, *rivals]


def unpublished(metrics: Sequence[str], records: Sequence[Record]) -> list[str]:
    """Name the metrics that the published runs among these do not have."""
    stored = {name for run in published_and_given(records)[0] for name in run.metrics}
    if not stored or not (lacking := [n for n in metrics if is_known(n) and n not in stored]):
        return []
    return [
        f"The published runs do not have {listed(lacking)}. To compare their methods on that, run "
        "them yourself."
    ]


def _comparable(
    given: Sequence[Record], published: dict[str, list[Record]]
) -> tuple[list[Record], list[str]]:
    """Keep the user's runs that do not clash with the published ones, and say why others do."""
    kept, with_other_options, on_other_rows = [], [], []
    for run in given:
        ours = published.get(run.dataset)
        if ours is None:
            kept.append(run)
        elif run.dataset_hash != ours[0].dataset_hash:
            on_other_rows.append(run)
        elif run.protocol == EXTERNAL:
            kept.append(run)
        elif not _has_the_options(run, ours):
            with_other_options.append(run)
        elif leak_guards(run) != leak_guards(ours[0]):
            on_other_rows.append(run)
        else:
            kept.append(run)

    # A run that did not finish does not say how it would have split the rows.
    apart = {(run.dataset, run.dataset_hash, run.folds) for run in on_other_rows}
    kept = [
        run
        for run in kept
        if run.status == "ok" or (run.dataset, run.dataset_hash, run.folds) not in apart
    ]
    matched, causes = cells(kept), []
    if names := sorted({r.dataset for r in on_other_rows if (r.dataset, r.method) not in matched}):
        causes.append(
            f"On {listed(names)}, your runs and the published ones have different rows or splits, "
            "so they are not compared. To compare there, run the other methods yourself, and give "
            "only your runs."
        )
    if unmatched := [r for r in with_other_options if (r.dataset, r.method) not in matched]:
        causes.append(_how_to_match(unmatched))
    return kept, causes


def _has_the_options(run: Record, published: Sequence[Record]) -> bool:
    """Tell whether a run has the published ones' protocol and folds. Seeds decide the folds."""
    first = published[0]
    has_the_folds = run.folds is None or any(run.seed == each.seed for each in published)
    return has_the_folds and (run.protocol, run.departures) == (first.protocol, first.departures)


def _how_to_match(runs: Sequence[Record]) -> str:
    methods = {run.method: run.specification for run in runs}
    datasets = sorted({run.dataset for run in runs})
    opening = f"To give {listed(list(methods))} the reference's splits and options"
    if dialect() == "yaml":
        return f"{opening}, leave the folds, the seeds and the protocol's keys at their defaults."
    if dialect() == "python":
        command = f"mlbench.run(..., {datasets}), with the default options"
    else:
        words = ["mlbench", "run"]
        for name, spec in methods.items():
            joint = "," if "=" in spec else ":"
            is_alias = name != spec and not {"=", ","} & set(name)
            words += ["--method", f"{spec}{joint}name={name}" if is_alias else spec]
        words += ["--dataset", ",".join(datasets)]
        # An absolute path would name its owner in a report.
        if (path := runs[0].path) and not path.is_absolute() and len(path.parts) > 2:
            words += ["--out", str(path.parents[1])]
        command = shlex.join(words)
    return f"{opening}, run: {command}"
