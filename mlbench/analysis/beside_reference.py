"""Setting a user's runs beside the published ones, on the datasets and seeds that both have."""

import shlex
from collections.abc import Sequence

from mlbench.analysis.scores import cells
from mlbench.errors import counted
from mlbench.grouping import group_by
from mlbench.metrics.names import is_known
from mlbench.runs.record import EXTERNAL, Record
from mlbench.runs.reference import reference_folder
from mlbench.wording import dialect, listed


def on_shared_ground(records: Sequence[Record], notes: list[str]) -> list[Record]:
    """Leave out what would keep the user's methods from being ranked with the published ones."""
    published, given = _published_and_given(records)
    if not published or not given:
        return list(records)
    by_dataset = group_by(published, lambda run: run.dataset)
    own = [r for r in given if r.dataset not in by_dataset or _is_alike(r, by_dataset[r.dataset])]
    matched = cells(own)
    if unmatched := [run for run in given if (run.dataset, run.method) not in matched]:
        notes.append(_how_to_match(unmatched))

    known = {run.method for run in published}
    comparable = [run for run in own if run.method not in known and run.dataset in by_dataset]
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
            f"The ranks are on the {counted(len(shared), 'dataset')}{also} that the "
            f"reference shares with {listed(list(newcomers))}."
        )
    return kept


def unpublished(metrics: Sequence[str], records: Sequence[Record]) -> list[str]:
    """Name the metrics that the published runs among these do not have."""
    stored = {name for run in _published_and_given(records)[0] for name in run.metrics}
    if not stored or not (lacking := [n for n in metrics if is_known(n) and n not in stored]):
        return []
    return [
        f"The published runs do not have {listed(lacking)}. To compare their methods on that, run "
        "them yourself."
    ]


def _published_and_given(records: Sequence[Record]) -> tuple[list[Record], list[Record]]:
    folder = reference_folder()
    is_published = group_by(records, lambda r: r.path is not None and folder in r.path.parents)
    return is_published.get(True, []), is_published.get(False, [])


def _is_alike(run: Record, published: Sequence[Record]) -> bool:
    """Tell whether a run has the published ones' splits and protocol. Seeds decide the folds."""
    first = published[0]
    if run.protocol == EXTERNAL:
        return True
    has_the_folds = run.folds is None or any(run.seed == each.seed for each in published)
    same = (run.protocol, run.departures) == (first.protocol, first.departures)
    return same and has_the_folds and run.dataset_hash == first.dataset_hash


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
