"""Telling the user how work is going: in a terminal, a log or a notebook."""

import html
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    ProgressColumn,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)

from mlbench._utils.wording import counted, option
from mlbench.api.messages import notes_at_the_end, tell, tell_notes
from mlbench.reports.text import printable
from mlbench.runs.records.record import Record
from mlbench.runs.tasks import Task

_MOST_SEARCH_BARS = 8


def progress_bar(amount: ProgressColumn) -> Progress:
    """Make a bar that shows only on a terminal, and goes when it is done."""
    console = Console(stderr=True, soft_wrap=True)
    description = TextColumn("{task.description}", markup=False)
    return Progress(
        BarColumn(),
        amount,
        TimeElapsedColumn(),
        description,
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal or console.is_jupyter,
    )


class Reporter:
    """Follows a grid of runs, and tells only of failures and notes."""

    def __init__(self) -> None:
        self.done, self.total = 0, 0
        # For each method, dataset, condition and code, the first run that had such a note.
        self._noted: dict[tuple[str, str], Record] = {}

    def planned(self, reused: int, pending: int) -> None:
        self.total = pending

    def waiting_for_workers(self, scheduler: str) -> None:
        tell(f"Waiting for a worker to join {scheduler}.")

    def started(self, task: Task) -> None:
        pass

    def tried_candidate(self, task: Task) -> None:
        pass

    def ended(self, task: Task, record: Record, elsewhere: bool) -> None:
        self.done += 1
        if record.status != "ok":
            tell(f"{self._heading(record)} {record.status}: {record.error}")
        else:
            self._succeeded(record, elsewhere)
        # Other folds and seeds would say the same with other numbers.
        all_folds = replace(record, fold=None).label
        for note in record.warnings:
            if self._noted.setdefault((all_folds, note.code), record) is record:
                tell_notes([note], about=record.label)

    def _succeeded(self, record: Record, elsewhere: bool) -> None:
        pass

    def _heading(self, record: Record) -> str:
        seed = f", seed {record.seed}" if record.seed else ""
        return f"[{self.done}/{self.total}] {record.label}{seed}"


class TerminalReporter(Reporter):
    """Shows a bar for the grid and one for each search; in a log, a line for each run."""

    def __init__(self, bar: Progress) -> None:
        super().__init__()
        self._bar, self._overall = bar, bar.add_task("runs")
        self._searches: dict[Task, TaskID] = {}

    def planned(self, reused: int, pending: int) -> None:
        super().planned(reused, pending)
        self._bar.update(self._overall, total=pending)
        if reused:
            tell(_skipping(reused, pending))

    def started(self, task: Task) -> None:
        if len(self._searches) < _MOST_SEARCH_BARS:
            description = printable(f"candidates for {task.method.name} on {task.data.name}")
            self._searches[task] = self._bar.add_task(description, total=None)

    def tried_candidate(self, task: Task) -> None:
        if task in self._searches:
            self._bar.advance(self._searches[task])

    def ended(self, task: Task, record: Record, elsewhere: bool) -> None:
        self._bar.advance(self._overall)
        if task in self._searches:
            self._bar.remove_task(self._searches.pop(task))
        super().ended(task, record, elsewhere)

    def _succeeded(self, record: Record, elsewhere: bool) -> None:
        if elsewhere:
            tell(f"{self._heading(record)}: done by another process")
        elif self._bar.disable:
            tell(f"{self._heading(record)}: {record.seconds:.1f} s of wall time")


class NotebookReporter(Reporter):
    """Keeps one bar up to date in the cell's output. It is plain HTML, so it needs no widgets."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        super().__init__()
        self._output = DisplayHandle()
        self._running: dict[Task, str] = {}

    def planned(self, reused: int, pending: int) -> None:
        super().planned(reused, pending)
        if reused:
            tell(_skipping(reused, pending))
        if pending:
            self._output.display(self._content(), raw=True)

    def started(self, task: Task) -> None:
        self._running[task] = f"{task.method.name} on {task.data.name}"
        self._output.update(self._content(), raw=True)

    def ended(self, task: Task, record: Record, elsewhere: bool) -> None:
        super().ended(task, record, elsewhere)
        self._running.pop(task, None)
        self._output.update(self._content(), raw=True)

    def _content(self) -> dict[str, str]:
        text = f"{self.done} of {counted(self.total, 'run')} done"
        running = list(dict.fromkeys(self._running.values()))[:_MOST_SEARCH_BARS]
        if running:
            text += f"; now {', '.join(running)}"
        bar = f'<progress value="{self.done}" max="{self.total}"></progress>'
        return {"text/plain": text, "text/html": f"{bar} {html.escape(text)}"}


def _skipping(reused: int, pending: int) -> str:
    force = option("force", True)
    return f"Skipping {counted(reused, 'finished run')} ({force} repeats them); {pending} to run."


@contextmanager
def reporting(progress: bool = True) -> Iterator[Reporter]:
    """Yield the reporter that suits where the output goes."""
    with notes_at_the_end(), ExitStack() as shown:
        if not progress:
            reporter = Reporter()
        elif Console().is_jupyter:
            reporter = NotebookReporter()
        else:
            reporter = TerminalReporter(shown.enter_context(progress_bar(MofNCompleteColumn())))
        yield reporter
