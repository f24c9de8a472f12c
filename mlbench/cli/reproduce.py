"""mlbench reproduce"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench._utils.errors import InputError, unknown_name
from mlbench.cli.executing import execution_options, fail_if_any_failed, interrupted_by_sigterm
from mlbench.cli.options import format_option
from mlbench.runs.options.execution import Execution

if TYPE_CHECKING:
    from mlbench.runs.records.record import Record
    from mlbench.runs.tasks import Task


@click.command()
@click.argument("names", nargs=-1, metavar="[ARTEFACT]...")
@click.option("--quick", is_flag=True, help="A small version on generated data, in about a minute.")
@click.option("--published", is_flag=True, help="Run nothing: use the runs that mlbench publishes.")
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    help="Where to write.  [default: results/paper, with -quick or -published after it]",
)
@click.option(
    "--images", type=click.Path(path_type=Path), help="Corel's photographs, for Figure 3."
)
@click.option(
    "--tags", type=click.Path(path_type=Path), help="LEAR's corel5k files, if they are not fetched."
)
@execution_options
@format_option
def reproduce(
    names: tuple[str, ...],
    quick: bool,
    published: bool,
    out: Path | None,
    images: Path | None,
    tags: Path | None,
    execution: Execution,
    output_format: str,
) -> None:
    """Make the LRML paper's tables and figures, and test the papers' claims.

    ARTEFACT is table-1 to table-5, figure-1 to figure-6, verdicts, best-case, known-rank or
    leaderboard; the default is all. It uses the data at hand, downloads nothing, and goes on where
    it stopped.
    """
    from mlbench._utils.files import kinds
    from mlbench._utils.files.replacing import require_replaceable
    from mlbench._utils.files.writing import write_file
    from mlbench.api.progress import tell
    from mlbench.api.run import run_tasks
    from mlbench.cli.output import show
    from mlbench.paper import data
    from mlbench.paper.page import ARTEFACTS, as_json, make, pages, printed
    from mlbench.paper.study import Study

    for name in names:
        if name not in ARTEFACTS:
            raise unknown_name("artefact", name, ARTEFACTS)
    if quick and published:
        raise InputError("Give --quick or --published, not both.")
    if output_format == "csv" and (len(names) != 1 or names[0] in ("leaderboard", "best-case")):
        raise InputError("A CSV file holds one table. Name one artefact, such as table-1.")
    for path in (images, tags):
        if path and not path.exists():
            raise InputError(f"{path}: there is no such file or folder. Check its name.")
    mode = "quick" if quick else "published" if published else None
    folder = out or Path(f"results/paper-{mode}" if mode else "results/paper")
    for page in [f"{name}.md" for name in names] or ["README.md"]:
        require_replaceable(folder / page, kinds.REPRODUCED_PAGE)
    done: dict[tuple[str, str], Record] = {}

    def complete(tasks: list["Task"]) -> list["Record"]:
        """Artefacts share runs, which even --force does only once."""
        keys = [(task.id, task.method.name) for task in tasks]
        new = {key: task for key, task in zip(keys, tasks, strict=True) if key not in done}
        if new:
            with interrupted_by_sigterm():
                records = run_tasks(list(new.values()), folder / "runs", execution)
            done.update(zip(new, records, strict=True))
        return [done[key] for key in keys]

    if published:
        study = Study.as_published()
    else:
        at_hand = data.QUICK if quick else data.on_this_machine()
        study = Study(at_hand, folder, complete, execution.force, images, tags)
    made = {}
    for name in names or [each for each in ARTEFACTS if published or each != "leaderboard"]:
        tell(f"Making {name}")
        made[name] = make(name, study, folder)

    command = f"mlbench reproduce --{mode}" if mode else "mlbench reproduce"
    written = pages(made, study, command, each_apart=bool(names))
    for file, text in written.items():
        write_file(folder / file, text, kinds.REPRODUCED_PAGE)
    show(printed(made), as_json(made, study, folder), output_format)
    for note in (*study.revision_notes, *study.at_hand.notes):
        tell(note)
    tell(f"Wrote {', '.join(str(folder / file) for file in written)}")
    fail_if_any_failed(list(done.values()))
