"""mlbench reproduce"""

from typing import Any

import click

from mlbench._utils.errors import InputError
from mlbench.cli.options import execution_flags, format_option, interrupted_by_sigterm


@click.command()
@click.argument("names", nargs=-1, metavar="[ARTEFACT]...")
@click.option("--quick", is_flag=True, help="A small version on generated data, in about a minute.")
@click.option("--published", is_flag=True, help="Run nothing: use the runs that mlbench publishes.")
@click.option(
    "--out",
    metavar="FOLDER",
    help="Where to write.  [default: results/paper, with -quick or -published after it]",
)
@click.option("--images", metavar="PATH", help="Corel's photographs, for Figure 3.")
@click.option("--tags", metavar="PATH", help="LEAR's corel5k files, if they are not fetched.")
@execution_flags
@format_option
def reproduce(output_format: str, **flags: Any) -> None:
    """Make the LRML paper's tables and figures, and test the papers' claims.

    ARTEFACT is table-1 to table-5, figure-1 to figure-6, verdicts, best-case, known-rank or
    leaderboard; the default is all. It uses the data at hand, downloads nothing, and goes on where
    it stopped.
    """
    from mlbench.api import reproduce as api
    from mlbench.api.messages import tell
    from mlbench.api.run import require_no_failures
    from mlbench.cli.output import show
    from mlbench.runs.options.models import Execution

    options = api.ReproduceOptions.from_flags(flags)
    execution = Execution.from_flags(flags)
    has_one_table = len(options.names) == 1 and options.names[0] not in ("leaderboard", "best-case")
    if output_format == "csv" and not has_one_table:
        raise InputError("A CSV file holds one table. Name one artefact, such as table-1.")
    with interrupted_by_sigterm():
        made = api.reproduce(options, execution)
    show(made.tables, made.json, output_format, made.notes)
    tell(f"Wrote {', '.join(map(str, made.pages))}")
    require_no_failures(made.records)
