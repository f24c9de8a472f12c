"""mlbench check"""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.cli.options import DEFAULT_RUNS, format_option
from mlbench.errors import InputError, counted

if TYPE_CHECKING:
    from mlbench.analysis.gate import Verdict
    from mlbench.runs.record import Record

_FILE = click.Path(path_type=Path, dir_okay=False)
_ROWS_IN_A_COMMENT = 200


@click.command()
@click.argument("runs", metavar="[DIR]", type=click.Path(path_type=Path), default=DEFAULT_RUNS)
@click.option(
    "--baseline",
    metavar="DIR",
    type=click.Path(path_type=Path),
    required=True,
    help="The records whose scores must be kept.",
)
@click.option(
    "--tolerance",
    "tolerance_texts",
    metavar="[NAME/...=]T",
    multiple=True,
    help="How far a score may fall: 0.01, 2%, auc=0.002 or yeast/lrml/auc=0.01. Repeats.",
)
@click.option(
    "--metric", "metric_texts", metavar="METRIC", multiple=True, help="Only these. Repeats."
)
@click.option(
    "--method", "-m", "methods", metavar="NAME", multiple=True, help="Only these. Repeats."
)
@click.option(
    "--dataset", "-d", "datasets", metavar="NAME", multiple=True, help="Only these. Repeats."
)
@click.option("--all", "everything", is_flag=True, help="Show the scores that did not move too.")
@click.option("--markdown", type=_FILE, help="Write the verdict here, for a pull request.")
@click.option("--junit", type=_FILE, help="Write JUnit XML here.")
@click.option(
    "--update", is_flag=True, help="Accept the new scores into the baseline, or start one."
)
@format_option
def check(
    runs: Path,
    baseline: Path,
    tolerance_texts: tuple[str, ...],
    metric_texts: tuple[str, ...],
    methods: tuple[str, ...],
    datasets: tuple[str, ...],
    everything: bool,
    markdown: Path | None,
    junit: Path | None,
    update: bool,
    output_format: str,
) -> None:
    """Fail if a score has dropped below its baseline.

    Exits with 1 on a regression, or a run that is missing or failed; and with 2 if the two sides
    are not comparable, or nothing was compared. DIR defaults to results/runs.
    """
    from mlbench.analysis import gate
    from mlbench.analysis.baseline import update_baseline
    from mlbench.analysis.scores import in_table_order
    from mlbench.api.progress import tell
    from mlbench.cli.output import show
    from mlbench.reports.gate import verdict_json, verdict_table
    from mlbench.runs.current import current_runs, split_stale
    from mlbench.runs.store import load_records

    try:
        if update and metric_texts:
            raise InputError(
                "--update accepts every metric, so it shows them all. Leave out --metric."
            )
        stored = _read_baseline(baseline, runs, update)
        new, damaged = load_records([runs])
        current, old = _chosen(
            [in_table_order(current_runs(side)) for side in (new, stored)], methods, datasets
        )
        current, stale = split_stale(current)
        names = {
            name for run in (*new, *stored) for name in (run.dataset, run.method, *run.metrics)
        }
        verdict = _verdict(current, old, metric_texts, tolerance_texts, names)
    except InputError as error:
        # Or else an earlier check's report would go on saying that all is well.
        refusal = gate.Finding("mlbench", "check", "incomparable", detail=str(error))
        _write_reports(gate.Verdict([refusal]), markdown, junit, everything)
        raise
    # An older record in the same slot must not stand in for one that cannot be read.
    verdict.findings.extend(
        gate.Finding(runs.name, "a damaged record", "failed", detail=each) for each in damaged
    )
    if stale:
        verdict.notes.append(
            f"Left out {counted(len(stale), 'stale run')}, such as {stale[0].label}, whose code or "
            "libraries have changed since. Run them again."
        )
    _write_reports(verdict, markdown, junit, everything)
    if stored or not update:
        show([verdict_table(verdict, everything)], verdict_json(verdict), output_format)
    if not update:
        click.get_current_context().exit(verdict.exit_status)

    if damaged or not current:
        raise InputError(
            f"The baseline was not updated. {' '.join(damaged) or f'{runs} has no current runs.'}"
        )
    update_baseline(baseline, stored, current)
    tell(f"Accepted {counted(len(current), 'run')} into {baseline}")
    if kept := {run.slot[:2] for run in old} - {run.slot[:2] for run in current}:
        dataset, method = min(kept)
        more = f", and {len(kept) - 1} more" * (len(kept) > 1)
        tell(f"It still expects {method} on {dataset}{more}. Delete their records to drop them.")


def _verdict(
    current: Sequence["Record"],
    old: Sequence["Record"],
    metric_texts: Sequence[str],
    tolerance_texts: Sequence[str],
    names: set[str],
) -> "Verdict":
    from mlbench.analysis import gate
    from mlbench.analysis.tolerances import Tolerances
    from mlbench.metrics.names import parse_metrics
    from mlbench.metrics.registry import ALL_METRICS

    tolerances = Tolerances(tolerance_texts, {*names, *ALL_METRICS})
    return gate.check(current, old, parse_metrics(metric_texts), tolerances)


def _write_reports(
    verdict: "Verdict", markdown: Path | None, junit: Path | None, everything: bool
) -> None:
    from mlbench.io.files import write_file
    from mlbench.reports.gate import to_junit, verdict_table
    from mlbench.reports.table import to_markdown

    if markdown:
        write_file(markdown, to_markdown(verdict_table(verdict, everything, _ROWS_IN_A_COMMENT)))
    if junit:
        write_file(junit, to_junit(verdict))


def _read_baseline(baseline: Path, runs: Path, update: bool) -> list["Record"]:
    from mlbench.runs.store import load_records

    here, there = runs.resolve(), baseline.resolve()
    if here.is_relative_to(there) or there.is_relative_to(here):
        raise InputError(
            f"{runs} and {baseline} overlap, so runs would be checked against themselves. Keep the "
            "baseline in a folder of its own."
        )
    if update and baseline.is_file():
        raise InputError(f"{baseline}: --update needs the baseline to be a folder.")
    stored, damaged = load_records([baseline]) if baseline.exists() else ([], [])
    if damaged:
        raise InputError(f"The baseline is damaged: {damaged[0]} Restore or delete that file.")
    if not stored and not update:
        raise InputError(
            f"{baseline}: there is no baseline, so nothing was compared. --update starts one."
        )
    return stored


def _chosen(
    sides: Sequence[list["Record"]], methods: Sequence[str], datasets: Sequence[str]
) -> list[list["Record"]]:
    from mlbench.analysis.naming import chosen_names

    runs = [run for side in sides for run in side]
    kept_methods = set(chosen_names("method", methods, (run.method for run in runs)))
    kept_datasets = set(chosen_names("dataset", datasets, (run.dataset for run in runs)))
    return [
        [r for r in side if r.method in kept_methods and r.dataset in kept_datasets]
        for side in sides
    ]
