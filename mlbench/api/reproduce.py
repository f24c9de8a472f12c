"""Making the LRML paper's tables and figures, and writing their pages."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files import kinds
from mlbench._utils.files.replacing import require_replaceable
from mlbench._utils.files.writing import write_file
from mlbench._utils.options import FilePath, Many, OptionsModel, Switch, Text
from mlbench._utils.wording import option
from mlbench.api.messages import tell
from mlbench.api.run import run_tasks
from mlbench.notes.note import Note
from mlbench.paper import data, page
from mlbench.paper.study import Study
from mlbench.reports.tables.base import Table
from mlbench.runs.options.models import Execution
from mlbench.runs.records.record import Record
from mlbench.runs.tasks import Task


class ReproduceOptions(OptionsModel):
    """`names` are those of the artefacts. `images` and `tags` are where the user has corel5k's."""

    names: Many[Text] = ()
    quick: Switch = False
    published: Switch = False
    out: FilePath | None = None
    images: FilePath | None = None
    tags: FilePath | None = None

    @property
    def mode(self) -> str | None:
        if self.quick:
            return "quick"
        return "published" if self.published else None

    @property
    def folder(self) -> Path:
        return self.out or Path(f"results/paper-{self.mode}" if self.mode else "results/paper")


@dataclass(frozen=True)
class Reproduction:
    """What was made, for a terminal and as JSON, with the pages written and the runs behind it."""

    tables: list[Table]
    json: dict[str, Any]
    notes: list[Note]
    pages: list[Path]
    records: list[Record]


def reproduce(options: ReproduceOptions, execution: Execution) -> Reproduction:
    """Make the artefacts that are named, or else all of them, and write their pages."""
    _check_before_working(options)
    folder = options.folder
    runner = _SharedRuns(folder / "runs", execution)
    if options.published:
        study = Study.as_published()
    else:
        available = data.QUICK if options.quick else data.on_this_machine()
        study = Study(
            available, folder, runner.complete, execution.force, options.images, options.tags
        )

    # The leaderboard shows the published runs, and is never run here.
    every_name = [name for name in page.ARTEFACTS if options.published or name != "leaderboard"]
    artefacts = {}
    for name in options.names or every_name:
        tell(f"Making {name}")
        artefacts[name] = page.make(name, study, folder)

    command = f"mlbench reproduce --{options.mode}" if options.mode else "mlbench reproduce"
    pages = page.as_markdown(artefacts, study, command, page_each=bool(options.names))
    for file, text in pages.items():
        write_file(folder / file, text, kinds.REPRODUCED_PAGE)
    return Reproduction(
        tables=page.as_tables(artefacts),
        json=page.as_json(artefacts, study, folder),
        notes=study.notes,
        pages=[folder / file for file in pages],
        records=list(runner.records.values()),
    )


def _check_before_working(options: ReproduceOptions) -> None:
    """Refuse now what would otherwise stop the command after hours."""
    for name in options.names:
        if name not in page.ARTEFACTS:
            raise unknown_name("artefact", name, page.ARTEFACTS)
    if options.quick and options.published:
        raise InputError(f"Give {option('quick', True)} or {option('published', True)}, not both.")
    for path in (options.images, options.tags):
        if path and not path.exists():
            raise InputError(f"{path}: there is no such file or folder. Check its name.")
    for name in options.names or ["README"]:
        require_replaceable(options.folder / f"{name}.md", kinds.REPRODUCED_PAGE)


class _SharedRuns:
    """Artefacts share runs, so each is done only once, even where finished runs are repeated."""

    def __init__(self, folder: Path, execution: Execution) -> None:
        self._folder = folder
        self._execution = execution
        self.records: dict[tuple[str, str], Record] = {}

    def complete(self, tasks: list[Task]) -> list[Record]:
        keys = [(task.id, task.method.name) for task in tasks]
        new = {key: task for key, task in zip(keys, tasks, strict=True) if key not in self.records}
        if new:
            records = run_tasks(list(new.values()), self._folder, self._execution)
            self.records.update(zip(new, records, strict=True))
        return [self.records[key] for key in keys]
