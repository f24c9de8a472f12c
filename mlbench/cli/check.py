"""mlbench check"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench._utils.errors import InputError
from mlbench.cli.options import DEFAULT_RUNS, choosing_options, format_option

if TYPE_CHECKING:
    from mlbench.analysis.gate.verdict import Verdict

_FILE = click.Path(path_type=Path, dir_okay=False)
_ROWS_IN_A_COMMENT = 200


@click.command()
@click.argument(
    "runs", metavar="[DIR|MODEL]", type=click.Path(path_type=Path), default=DEFAULT_RUNS
)
@click.option(
    "--baseline",
    metavar="DIR|MODEL",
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
@choosing_options
@click.option(
    "--label",
    "labels",
    metavar="NAME",
    multiple=True,
    help="Check this label's F1 too, or that of `all`. Repeats.",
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
    labels: tuple[str, ...],
    everything: bool,
    markdown: Path | None,
    junit: Path | None,
    update: bool,
    output_format: str,
) -> None:
    """Fail if a score has dropped below its baseline.

    Exits with 1 on a regression, or a run that is missing, failed or stale; and with 2 if the two
    sides are not comparable, or nothing was compared. With the same test rows, the training data
    may differ. DIR defaults to results/runs. A .model file stands for the runs that scored it.
    """
    from mlbench._utils.files import kinds
    from mlbench._utils.files.replacing import require_replaceable
    from mlbench.analysis.gate.verdict import Finding, Verdict
    from mlbench.api.check import check_runs
    from mlbench.api.progress import tell
    from mlbench.cli.output import show
    from mlbench.reports.tables.gate import verdict_json, verdict_table

    if markdown:
        require_replaceable(markdown, kinds.MARKDOWN_TABLE)
    if junit:
        require_replaceable(junit, kinds.JUNIT)
    try:
        verdict = check_runs(
            runs,
            baseline,
            tolerances=tolerance_texts,
            metrics=metric_texts,
            methods=methods,
            datasets=datasets,
            labels=labels,
            update=update,
        )
    except InputError as error:
        # Or else an earlier check's report would go on saying that all is well.
        refusal = Finding("mlbench", "check", "incomparable", detail=str(error))
        _write_reports(Verdict([refusal]), markdown, junit, everything)
        raise
    _write_reports(verdict, markdown, junit, everything)
    if verdict.has_baseline:
        show([verdict_table(verdict, everything)], verdict_json(verdict), output_format)
    else:
        for note in verdict.notes:
            tell(note)
    for note in verdict.update_notes:
        tell(note)
    if not update:
        click.get_current_context().exit(verdict.exit_status)


def _write_reports(
    verdict: "Verdict", markdown: Path | None, junit: Path | None, everything: bool
) -> None:
    from mlbench._utils.files import kinds
    from mlbench._utils.files.writing import write_file
    from mlbench.reports.tables.gate import to_junit, verdict_table
    from mlbench.reports.tables.table import to_markdown

    if markdown:
        table = verdict_table(verdict, everything, _ROWS_IN_A_COMMENT)
        write_file(markdown, to_markdown(table), kinds.MARKDOWN_TABLE)
    if junit:
        write_file(junit, to_junit(verdict), kinds.JUNIT)
