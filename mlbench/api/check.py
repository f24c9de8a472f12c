"""Checking runs against a baseline."""

import os
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import asdict, fields
from numbers import Real
from pathlib import Path
from typing import Any

import pandas as pd

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import require_writable
from mlbench._utils.wording import counted, first_few, option
from mlbench.analysis.gate.baseline import baseline_runs, update_baseline
from mlbench.analysis.gate.retraining import predecessors, replaced_cells, under_new_names
from mlbench.analysis.gate.staleness import find_stale
from mlbench.analysis.gate.tolerances import Tolerances
from mlbench.analysis.gate.verdict import LABEL_METRICS, Finding, Verdict, judge_runs
from mlbench.analysis.gathering.naming import chosen_labels, chosen_names, split_list
from mlbench.analysis.gathering.revisions import revision_notes
from mlbench.analysis.inspection.labels import stored_counts
from mlbench.analysis.scores import cells, in_table_order
from mlbench.api.arguments import as_flag, as_list, as_names, as_path, wrong_type
from mlbench.api.results import Results, results_of
from mlbench.metrics.names import parse_metrics
from mlbench.metrics.registry import ALL_METRICS
from mlbench.reports.tables.gate import summary, verdict_json, verdict_table
from mlbench.reports.tables.notebook import as_html, as_text
from mlbench.reports.tables.table import Table
from mlbench.runs.records.current import current_runs, split_stale, unfindable_modules
from mlbench.runs.records.identity import our_code_hash
from mlbench.runs.records.record import Record
from mlbench.runs.records.reference import resolve_reference
from mlbench.runs.records.store import load_records
from mlbench.training.model import Model

_RUNS = "Results, a Model, or the path of either"


class CheckResult:
    """What `check` found. It is true only if the check passed, and it displays as a table.

    Attributes
    ----------
    passed : bool
        Whether scores were compared, none fell past its tolerance, and no run was missing, failed,
        stale or incomparable. After an update, it still refers to the baseline as it was before.
    summary : str
        The outcome in one sentence.
    compared : int
        How many scores were compared.
    accepted : int
        How many runs an update wrote into the baseline.
    notes : list of str
        What was left out, what was widened, and which revisions and versions differ.

    Examples
    --------
    >>> import mlbench
    >>> runs = mlbench.run("prior", "digits-few", progress=False)
    >>> again = mlbench.run("prior", "digits-few", progress=False)
    >>> result = mlbench.check(again, baseline=runs, metrics="auc")
    >>> result.summary
    'Passed: 1 score checked; none moved past its tolerance.'
    >>> result.to_frame()[["method", "metric", "status"]]
      method metric status
    0  prior    auc   same
    """

    def __init__(self, verdict: Verdict) -> None:
        self._verdict = verdict
        self.passed = verdict.exit_status == 0
        self.summary = summary(verdict)
        self.compared = verdict.compared
        self.accepted = verdict.accepted
        self.notes = [*verdict.notes, *verdict.update_notes]

    def to_frame(self) -> pd.DataFrame:
        """Return the findings, with those of the scores that did not move.

        Returns
        -------
        pandas.DataFrame
            Its columns are `dataset`, `method`, `status`, `metric`, `baseline`, `current`,
            `tolerance`, `detail` and `label`. A finding about whole runs has no metric.
        """
        columns = [each.name for each in fields(Finding)]
        frame = pd.DataFrame(list(map(asdict, self._verdict.findings)), columns=columns)
        return frame.astype(dict.fromkeys(["baseline", "current", "tolerance"], float))

    def to_dict(self) -> dict[str, Any]:
        """Return what `mlbench check --format json` prints.

        Returns
        -------
        dict
            Its keys are `passed`, `summary`, `compared`, `findings` and `notes`.
        """
        return verdict_json(self._verdict)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return as_text(self._tables())

    def _repr_html_(self) -> str:
        return as_html(self._tables())

    def _tables(self) -> list[Table]:
        update = Table([], [], notes=self._verdict.update_notes)
        return [verdict_table(self._verdict), update] if self._verdict.has_baseline else [update]


def check(
    results: Results | Model | str | os.PathLike[str],
    baseline: Results | Model | str | os.PathLike[str],
    *,
    tolerance: float | str | Sequence[float | str] | Mapping[str, float | str] | None = None,
    metrics: str | Sequence[str] | None = None,
    methods: str | Sequence[str] | None = None,
    datasets: str | Sequence[str] | None = None,
    labels: str | Sequence[str] | None = None,
    update: bool = False,
) -> CheckResult:
    """Check that no score has dropped below its baseline, as `mlbench check` does.

    Parameters
    ----------
    results : Results, Model, str or path
        The new runs, or their folder. A model, or its file, stands for the runs that scored it.
    baseline : Results, Model, str or path
        The runs whose scores must be kept, likewise. If they have the same fixed test rows, their
        training data and its name may differ.
    tolerance : float, str, list or dict, default=None
        How far a score may fall: an amount such as `0.01`, a share of the baseline such as
        `"2%"`, or a dict of them by dataset, method, metric or label, such as
        `{"auc": 0.002, "yeast/lrml": "2%"}`. A list may mix these. The default is 0.01, or 3% for
        losses of cells and for coverage. Means over labels get twice that, and one label 0.05.
    metrics : str or list of str, default=None
        The metrics to check. By default, all that the baseline has of the test rows.
        `label-precision`, `label-recall`, `label-f1` and `label-auc` are of single labels.
    methods : str or list of str, default=None
        The methods or suites to check. By default, all.
    datasets : str or list of str, default=None
        The datasets or suites to check. By default, all.
    labels : str or list of str, default=None
        The labels to check one by one, or `"all"`. That is on F1, unless `metrics` says otherwise.
    update : bool, default=False
        Whether to accept the new runs into the baseline afterwards, or to start one. The baseline
        must then be a folder.

    Returns
    -------
    CheckResult
        A score that fell raises nothing, so test `passed`, or write `assert mlbench.check(...)`.

    Raises
    ------
    InputError
        If there is no baseline, if it is damaged or holds the new runs themselves, or if an
        update would accept runs that failed, are stale or unfinished, or have lost a score.

    Examples
    --------
    >>> import mlbench
    >>> good = mlbench.run({"mine": "ml-fro"}, "digits-few", progress=False)
    >>> mlbench.check(good, baseline="accepted", update=True).accepted
    1
    >>> worse = mlbench.run({"mine": "prior"}, "digits-few", progress=False)
    >>> mlbench.check(worse, baseline="accepted", tolerance={"auc": 0.002}).passed
    False
    """
    verdict = check_runs(
        _as_runs("results", results),
        _as_runs("baseline", baseline),
        tolerances=_tolerance_texts(tolerance),
        metrics=as_names("metrics", metrics),
        methods=as_names("methods", methods),
        datasets=as_names("datasets", datasets),
        labels=as_names("labels", labels),
        update=as_flag("update", update),
    )
    return CheckResult(verdict)


def _as_runs(keyword: str, given: object) -> Results | Path:
    if isinstance(given, Model):
        return results_of(given)
    return given if isinstance(given, Results) else as_path(keyword, given, _RUNS)


def check_runs(
    runs: Results | Path,
    baseline: Results | Path,
    *,
    tolerances: Sequence[str],
    metrics: Sequence[str],
    methods: Sequence[str],
    datasets: Sequence[str],
    labels: Sequence[str],
    update: bool,
) -> Verdict:
    """Do the work of `check` and of the command, with the options as text."""
    if update and metrics:
        raise InputError(
            f"{option('update', True)} accepts every metric, so it shows them all. Leave out "
            f"{option('metric', keyword='metrics')}."
        )
    _require_apart(runs, baseline)
    stored = _read_baseline(baseline, update)
    new = runs if isinstance(runs, Results) else _read_runs(runs)
    newest, accepted = current_runs(new.records), baseline_runs(stored)
    earlier = predecessors(newest, accepted)
    current, old = _chosen([newest, under_new_names(accepted, newest, earlier)], methods, datasets)
    current, superseded = split_stale(current)
    chosen = copy(new)  # so that only the chosen datasets are read again
    chosen.records = current
    stale = find_stale(current, old, chosen.data_changes())
    current = stale.fresh
    old = [run for run in old if (run.dataset, run.method) not in stale.cells]

    names = {name for r in (*new.records, *stored) for name in (r.dataset, r.method, *r.metrics)}
    of_labels = [name for name in split_list(metrics) if name in LABEL_METRICS]
    asked = [
        *parse_metrics(name for name in split_list(metrics) if name not in of_labels),
        *of_labels,
    ]
    gated = _gated_labels(labels, bool(of_labels), [*chosen.records, *old])
    allowed = Tolerances(tolerances, {*names, *ALL_METRICS, *LABEL_METRICS, *gated})

    verdict = judge_runs(current, old, asked, allowed, gated, accepting=update)
    verdict.has_baseline = bool(stored)
    verdict.findings += stale.findings
    # An older record in the same slot must not stand in for one that cannot be read.
    place = new.folder.name if new.folder else "the runs"
    verdict.findings += [
        Finding(place, "a damaged record", "failed", detail=d) for d in new.damaged
    ]
    earlier = {cell: earlier[cell] for cell in cells(current) if cell in earlier}
    for dataset, name in dict.fromkeys((cell[0], name) for cell, name in earlier.items()):
        verdict.notes.insert(0, f"{dataset} is compared with the baseline's {name}.")
    judged = {finding.label for finding in verdict.findings}
    if stored and labels and (unjudged := [name for name in gated if name not in judged]):
        verdict.notes.append(f"These labels had no score to compare: {first_few(unjudged)}")
    verdict.notes += [*_staleness_notes(current, superseded), *stale.notes]
    if current and current == old and current[0].path and current[0].path == old[0].path:
        verdict.notes.append("The runs are the baseline's own records: none was made again.")

    if update:
        assert isinstance(baseline, Path)
        _require_acceptable(current, new.damaged, stale.findings, superseded)
        require_writable(baseline)
        replaced = replaced_cells(newest, earlier)
        verdict.update_notes = update_baseline(baseline, stored, current, replaced)
        verdict.update_notes += _still_expected(old, current)
        verdict.accepted = len(current)
    return verdict


def _require_acceptable(
    current: Sequence[Record],
    damaged: Sequence[str],
    stale: Sequence[Finding],
    superseded: Sequence[Record],
) -> None:
    obstacles = [*damaged, *(f"For {finding.method}, {finding.detail}." for finding in stale[:1])]
    if not (obstacles or current):
        obstacles = ["There are no current runs.", *_staleness_notes([], superseded)]
    if obstacles:
        raise InputError(f"The baseline was not updated. {' '.join(obstacles)}")


def _still_expected(old: Sequence[Record], current: Sequence[Record]) -> list[str]:
    kept = sorted(cells(old).keys() - cells(current).keys())
    if not kept:
        return []
    (dataset, method), more = kept[0], f", and {len(kept) - 1} more" if len(kept) > 1 else ""
    return [f"It still expects {method} on {dataset}{more}. Delete their records to drop them."]


def _gated_labels(texts: Sequence[str], by_metric: bool, runs: Sequence[Record]) -> list[str]:
    """List the labels that are named. A metric of single labels alone asks for all of them."""
    if not (texts or by_metric):
        return []
    known = [name for run in runs for name in stored_counts(run).get("names", ())]
    if not known and any(run.status == "ok" for run in runs):
        raise InputError(
            f"These runs were stored without their labels' scores. Run them again with "
            f"{option('force', True)}."
        )
    return chosen_labels(texts, known) if texts and known else list(dict.fromkeys(known))


def _tolerance_texts(tolerance: object) -> list[str]:
    """Spell each tolerance as the command takes it, so that one parser reads both."""

    def spelt(value: object) -> str:
        if isinstance(value, bool) or not isinstance(value, str | Real):
            raise wrong_type(
                "tolerance", 'a number, a share such as "2%", or a dict of them', value
            )
        return str(value)

    texts = []
    for each in as_list(tolerance):
        if isinstance(each, Mapping):
            texts += [f"{name}={spelt(value)}" for name, value in each.items()]
        else:
            texts.append(spelt(each))
    return texts


def _require_apart(runs: Results | Path, baseline: Results | Path) -> None:
    if runs is baseline:
        raise InputError(
            "results and baseline are the same runs, so they would be checked against themselves. "
            "Give the earlier runs as the baseline."
        )
    here = runs.folder if isinstance(runs, Results) else runs
    if here is None or isinstance(baseline, Results):
        return
    first, second = here.resolve(), baseline.resolve()
    if first.is_relative_to(second) or second.is_relative_to(first):
        raise InputError(
            f"{here} and {baseline} overlap, so runs would be checked against themselves. Keep the "
            "baseline in a folder of its own."
        )


def _read_runs(path: Path) -> Results:
    records, damaged = load_records([path])
    return Results(records, path if path.is_dir() else None, damaged=damaged)


def _read_baseline(baseline: Results | Path, update: bool) -> list[Record]:
    if update and (isinstance(baseline, Results) or baseline.is_file()):
        raise InputError(f"{option('update', True)} needs the baseline to be a folder.")
    if isinstance(baseline, Results):
        stored, place = baseline, "baseline"
    else:
        baseline = baseline if update else resolve_reference(baseline)
        stored, place = _read_runs(baseline) if baseline.exists() else Results([]), str(baseline)
    if stored.damaged:
        raise InputError(
            f"The baseline is damaged: {stored.damaged[0]} Restore or delete that file."
        )
    if not stored.records and not update:
        raise InputError(
            f"{place}: there is no baseline, so nothing was compared. {option('update', True)} "
            "starts one."
        )
    return stored.records


def _chosen(
    sides: Sequence[Sequence[Record]], methods: Sequence[str], datasets: Sequence[str]
) -> list[list[Record]]:
    """Keep each side's runs of the chosen methods and datasets."""
    newest = [in_table_order(side) for side in sides]
    runs = [run for side in newest for run in side]
    kept_methods = set(chosen_names("method", methods, (run.method for run in runs)))
    kept_datasets = set(chosen_names("dataset", datasets, (run.dataset for run in runs)))
    return [
        [run for run in side if run.method in kept_methods and run.dataset in kept_datasets]
        for side in newest
    ]


def _staleness_notes(current: Sequence[Record], stale: Sequence[Record]) -> list[str]:
    notes = []
    if stale:
        notes.append(
            f"Left out {counted(len(stale), 'stale run')}, such as {stale[0].label}, whose code, "
            "revision or libraries have changed since. Run them again."
        )
        notes += revision_notes(stale, "The stale runs")
    if modules := unfindable_modules(current):
        notes.append(
            f"The code of {', '.join(modules)} cannot be found from this folder, so a change in it "
            "since the runs would go unnoticed."
        )
    ours = our_code_hash()
    if other := [run for run in current if run.revisions and run.code.get("mlbench", ours) != ours]:
        notes.append(
            f"Another copy of mlbench's source or libraries made {counted(len(other), 'run')}. To "
            "check an edit to mlbench itself, run into an empty folder."
        )
    return notes
