"""mlbench check"""

from pathlib import Path
from typing import Any

import click

from mlbench.cli.options import choosing_options, format_option
from mlbench.runs.options import DEFAULT_RUNS

_FILE = click.Path(path_type=Path, dir_okay=False)


@click.command()
@click.argument("results", metavar="[DIR|MODEL]", default=str(DEFAULT_RUNS))
@click.option(
    "--baseline", metavar="DIR|MODEL", required=True, help="The records whose scores must be kept."
)
@click.option(
    "--tolerance",
    metavar="[NAME/...=]T",
    multiple=True,
    help="How far a score may fall: 0.01, 2%, auc=0.002 or yeast/lrml/auc=0.01. Repeats.",
)
@click.option("--metric", "metrics", metavar="METRIC", multiple=True, help="Only these. Repeats.")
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
    everything: bool, markdown: Path | None, junit: Path | None, output_format: str, **flags: Any
) -> None:
    """Fail if a score has dropped below its baseline.

    Exits with 1 on a regression, or a run that is missing, failed or stale; and with 2 if the two
    sides are not comparable, or nothing was compared. With the same test rows, the training data
    may differ. DIR defaults to results/runs. A .model file stands for the runs that scored it.
    """
    from mlbench.api.check import CheckOptions, VerdictFiles, check_runs
    from mlbench.api.messages import tell, tell_notes
    from mlbench.cli.output import show
    from mlbench.reports.tables.gate import verdict_json, verdict_table

    files = VerdictFiles(markdown, junit, everything)
    with files.recording_errors():
        verdict = check_runs(CheckOptions.from_flags(flags))
    files.write(verdict)

    if verdict.has_baseline:
        table = verdict_table(verdict, everything, brief=output_format == "table")
        show([table], verdict_json(verdict), output_format)
    else:
        tell_notes(verdict.notes)
    # What an update did is part of the answer, so none of it is cut short.
    for line in verdict.update_notes:
        tell(line)
    if not verdict.accepting:
        click.get_current_context().exit(verdict.exit_status)
