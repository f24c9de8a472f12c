"""Checking runs against a baseline."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import asdict, dataclass, fields
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import pandas as pd
from pydantic import PlainValidator, model_validator

from mlbench._utils.errors import InputError
from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import expand_home, require_writable, write_file
from mlbench._utils.options import Name, OptionsModel, Some, Switch, as_list, expected
from mlbench._utils.wording import option
from mlbench.analysis.gate.baseline import baseline_runs, update_baseline
from mlbench.analysis.gate.retraining import predecessors, replaced_cells, under_new_names
from mlbench.analysis.gate.scoring import LABEL_METRICS, Finding
from mlbench.analysis.gate.staleness import code_notes, find_changed_inputs
from mlbench.analysis.gate.tolerances import Tolerances
from mlbench.analysis.gate.verdict import Verdict, judge_runs
from mlbench.analysis.gathering.naming import chosen_labels, chosen_names
from mlbench.analysis.inspection import stored_counts
from mlbench.analysis.options import split_list
from mlbench.analysis.scores import cell_name, cells, in_table_order
from mlbench.api.results import Results, results_of
from mlbench.metrics.names import parse_metrics
from mlbench.metrics.registry import ALL_METRICS
from mlbench.notes import gate as say
from mlbench.reports.tables.base import Table
from mlbench.reports.tables.formats import as_html, as_text, to_markdown
from mlbench.reports.tables.gate import summary, to_junit, verdict_json, verdict_table
from mlbench.runs.records.current import current_runs, split_stale
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import load_records, resolve_reference
from mlbench.training.model import Model

# A longer table would not fit in a comment on a pull request.
_MOST_MARKDOWN_ROWS = 200


def _read_side(given: object) -> Results | Path:
    if isinstance(given, Model):
        return results_of(given)
    if isinstance(given, Results):
        return given
    if not isinstance(given, str | os.PathLike) or given == "":
        raise expected("Results, a Model, or the path of either", given)
    return expand_home(os.fspath(given))


def _spell_tolerances(given: object) -> tuple[str, ...]:
    """Spell each tolerance as the command takes it, so that one parser reads both."""
    texts = []
    for item in as_list(given):
        by_name = item if isinstance(item, Mapping) else {None: item}
        for name, amount in by_name.items():
            if isinstance(amount, bool) or not isinstance(amount, str | Real):
                raise expected('a number, a share such as "2%", or a dict of them', amount)
            texts.append(str(amount) if name is None else f"{name}={amount}")
    return tuple(texts)


class CheckOptions(OptionsModel):
    """The arguments of `check`, and the flags of the command."""

    FLAGS: ClassVar = {**OptionsModel.FLAGS, "labels": "label"}

    results: Annotated[Results | Path, PlainValidator(_read_side)]
    baseline: Annotated[Results | Path, PlainValidator(_read_side)]
    tolerance: Annotated[tuple[str, ...], PlainValidator(_spell_tolerances)] = ()
    metrics: Some[Name] = ()
    methods: Some[Name] = ()
    datasets: Some[Name] = ()
    labels: Some[Name] = ()
    update: Switch = False

    @model_validator(mode="after")
    def _require_possible_update(self) -> Self:
        if self.update and self.metrics:
            raise InputError(
                f"{option('update', True)} accepts every metric, so it shows them all. Leave out "
                f"{option('metric', keyword='metrics')}."
            )
        if self.update and (isinstance(self.baseline, Results) or self.baseline.is_file()):
            raise InputError(f"{option('update', True)} needs the baseline to be a folder.")
        return self

    @model_validator(mode="after")
    def _require_sides_apart(self) -> Self:
        if isinstance(self.results, Results) and self.results is self.baseline:
            raise InputError(
                "results and baseline are the same runs, so they would be checked against "
                "themselves. Give the earlier runs as the baseline."
            )
        place = self.results.folder if isinstance(self.results, Results) else self.results
        if place is None or isinstance(self.baseline, Results):
            return self
        first, second = place.resolve(), self.baseline.resolve()
        if first.is_relative_to(second) or second.is_relative_to(first):
            raise InputError(
                f"{place} and {self.baseline} overlap, so runs would be checked against "
                "themselves. Keep the baseline in a folder of its own."
            )
        return self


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
        columns = [field.name for field in fields(Finding)]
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
        update = Table([], [], text=self._verdict.update_notes)
        if not self._verdict.has_baseline:
            return [update]
        return [verdict_table(self._verdict, brief=True), update]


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
        With many labels, a score under 0.1 may fall by a tenth of itself, or 0.001 if that is more.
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
    return CheckResult(check_runs(CheckOptions.among(locals())))


def check_runs(options: CheckOptions) -> Verdict:
    """Judge the runs, and then accept them if that is asked for."""
    stored = _read_baseline(options.baseline, options.update)
    results = options.results
    if not isinstance(results, Results):
        results = _read_runs(results)
    sides = _Sides(results, stored, options)
    verdict = _judge(sides, options)
    if options.update:
        assert isinstance(options.baseline, Path)
        _accept(sides, options.baseline, verdict)
    return verdict


class _Sides:
    """The chosen runs that can be judged, which are `current`, and the baseline's, `old`.

    `stored` is all that the baseline holds. `predecessors` has the baseline's dataset for each
    cell whose data has a new name, and `replaced` those of them that an update would drop.
    `outdated` runs are of other code, and `staleness` tells of those whose inputs have changed.
    """

    def __init__(self, results: Results, stored: list[Record], options: CheckOptions) -> None:
        self.results, self.stored = results, stored
        newest, accepted = current_runs(results.records), baseline_runs(stored)
        earlier = predecessors(newest, accepted)
        current, old = _chosen(newest, under_new_names(accepted, newest, earlier), options)

        self.of_current_code, self.outdated = split_stale(current)
        chosen = copy(results)  # so that only the chosen datasets are read again
        chosen.records = self.of_current_code
        self.staleness = find_changed_inputs(self.of_current_code, old, chosen.data_changes())
        self.current = self.staleness.fresh
        stale_cells = self.staleness.cells
        self.old = [run for run in old if (run.dataset, run.method) not in stale_cells]

        self.predecessors = {cell: earlier[cell] for cell in cells(self.current) if cell in earlier}
        self.replaced = replaced_cells(newest, self.predecessors)

    @property
    def names(self) -> set[str]:
        """Every dataset, method and metric of either side, chosen or not."""
        names: set[str] = set()
        for run in (*self.results.records, *self.stored):
            names.update((run.dataset, run.method), run.metrics)
        return names

    @property
    def are_the_same_files(self) -> bool:
        if not self.current or self.current != self.old:
            return False
        return self.current[0].path is not None and self.current[0].path == self.old[0].path


def _judge(sides: _Sides, options: CheckOptions) -> Verdict:
    asked = split_list(options.metrics)
    label_metrics = [name for name in asked if name in LABEL_METRICS]
    metrics = [*parse_metrics(name for name in asked if name not in LABEL_METRICS), *label_metrics]
    labels = []
    if options.labels or label_metrics:
        labels = _gated_labels(options.labels, [*sides.of_current_code, *sides.old])
    known_names = {*sides.names, *ALL_METRICS, *LABEL_METRICS, *labels}
    tolerances = Tolerances(options.tolerance, known_names)

    verdict = judge_runs(sides.current, sides.old, metrics, tolerances, labels, options.update)
    verdict.has_baseline = bool(sides.stored)
    verdict.findings += sides.staleness.findings
    # An older record in the same slot must not stand in for one that cannot be read.
    place = sides.results.folder.name if sides.results.folder else "the runs"
    for problem in sides.results.damaged:
        verdict.findings.append(Finding(place, "a damaged record", "failed", detail=problem))

    notes = []
    for (dataset, _), predecessor in sides.predecessors.items():
        notes.append(say.compared_with_predecessor(dataset, predecessor))
    notes += verdict.notes
    judged_labels = {finding.label for finding in verdict.findings}
    unjudged = [label for label in labels if label not in judged_labels]
    if sides.stored and options.labels and unjudged:
        notes.append(say.labels_not_compared(unjudged))
    notes += [*code_notes(sides.current, sides.outdated), *sides.staleness.notes]
    if sides.are_the_same_files:
        notes.append(say.runs_are_the_baseline())
    verdict.notes = list(dict.fromkeys(notes))
    return verdict


def _accept(sides: _Sides, folder: Path, verdict: Verdict) -> None:
    """Write the current runs into the baseline, and add to the verdict what that did."""
    obstacles = list(sides.results.damaged)
    for finding in sides.staleness.findings[:1]:
        obstacles.append(f"For {finding.method}, {finding.detail}.")
    if not obstacles and not sides.current:
        obstacles = ["There are no current runs.", *code_notes([], sides.outdated)]
    if obstacles:
        raise InputError(f"The baseline was not updated. {' '.join(obstacles)}")
    require_writable(folder)

    verdict.update_notes = update_baseline(folder, sides.stored, sides.current, sides.replaced)
    verdict.accepted = len(sides.current)
    not_run = sorted(cells(sides.old).keys() - cells(sides.current).keys())
    if not_run:
        verdict.update_notes.append(say.baseline_still_expects(list(map(cell_name, not_run))))


def _read_runs(path: Path) -> Results:
    records, damaged = load_records([path])
    return Results(records, path if path.is_dir() else None, damaged=damaged)


def _read_baseline(baseline: Results | Path, update: bool) -> list[Record]:
    if isinstance(baseline, Results):
        stored, place = baseline, "baseline"
    else:
        # An update must never write into the published runs.
        path = baseline if update else resolve_reference(baseline)
        stored, place = _read_runs(path) if path.exists() else Results([]), str(path)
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
    current: Sequence[Record], old: Sequence[Record], options: CheckOptions
) -> tuple[list[Record], list[Record]]:
    """Keep each side's runs of the chosen methods and datasets."""
    current, old = in_table_order(current), in_table_order(old)
    both = [*current, *old]
    methods = set(chosen_names("method", options.methods, (run.method for run in both)))
    datasets = set(chosen_names("dataset", options.datasets, (run.dataset for run in both)))

    def is_chosen(run: Record) -> bool:
        return run.method in methods and run.dataset in datasets

    return list(filter(is_chosen, current)), list(filter(is_chosen, old))


def _gated_labels(texts: Sequence[str], runs: Sequence[Record]) -> list[str]:
    """List the labels that the texts name, or with no text all of them."""
    known = [name for run in runs for name in stored_counts(run).get("names", ())]
    if not known and any(run.status == "ok" for run in runs):
        raise InputError(
            "These runs were stored without their labels' scores. Run them again with "
            f"{option('force', True)}."
        )
    return chosen_labels(texts, known) if texts and known else list(dict.fromkeys(known))


@dataclass(frozen=True)
class VerdictFiles:
    """Where a verdict is written for CI. `everything` adds the scores that did not move."""

    markdown: Path | None
    junit: Path | None
    everything: bool

    @contextmanager
    def recording_errors(self) -> Iterator[None]:
        """Write any InputError as the verdict, or else an earlier one would go on saying 'Passed'.

        Files that may not be replaced are refused first, before any work is done.
        """
        if self.markdown:
            require_replaceable(self.markdown, kinds.MARKDOWN_TABLE)
        if self.junit:
            require_replaceable(self.junit, kinds.JUNIT)
        try:
            yield
        except InputError as error:
            self.write(Verdict([Finding("mlbench", "check", "incomparable", detail=str(error))]))
            raise

    def write(self, verdict: Verdict) -> None:
        if self.markdown:
            table = verdict_table(verdict, self.everything, _MOST_MARKDOWN_ROWS)
            write_file(self.markdown, to_markdown(table), kinds.MARKDOWN_TABLE)
        if self.junit:
            write_file(self.junit, to_junit(verdict), kinds.JUNIT)
