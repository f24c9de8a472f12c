"""One HTML page that needs no network: conclusions, tables, diagrams and the runs behind them."""

import base64
import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from mlbench import __version__
from mlbench.analysis.sources import ScoreSet
from mlbench.analysis.stats.comparison import MetricComparison
from mlbench.errors import InputError, counted
from mlbench.grouping import group_by
from mlbench.reports.comparison import all_notes, pairs_table, ranks_table, scores_table
from mlbench.reports.figures import figure_bytes
from mlbench.reports.gallery import KINDS, drawings
from mlbench.reports.runs import repeating_command
from mlbench.reports.sentences import conclusion, counted_datasets, listed, statistics
from mlbench.reports.table import Number, printable

_PAGE = Path(__file__).with_name("page")


@dataclass(frozen=True)
class _Picture:
    description: str
    address: str


def render_report(
    score_set: ScoreSet, results: Sequence[MetricComparison], title: str, command: str
) -> str:
    """Write the page. `command` is shown as the one that made it."""
    environment = Environment(
        loader=FileSystemLoader(_PAGE),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.tests["a_number"] = lambda cell: isinstance(cell, Number)
    environment.filters |= {"printable": printable, "settings": _settings}
    script = (_PAGE / "report.js").read_text(encoding="utf-8")
    sections = [
        {
            "metric": result.metric,
            "leader": _leader(result),
            "conclusion": conclusion(result),
            "statistics": statistics(result),
            "scores": scores_table(result),
            "pairs": pairs_table(result),
            "pictures": _pictures(score_set, result),
        }
        for result in results
    ]
    datasets = counted_datasets(score_set.datasets, score_set.generated)
    return environment.get_template("report.html").render(
        title=title,
        scope=f"{counted(len(score_set.methods), 'method')} on {datasets}",
        sections=sections,
        ranks=ranks_table(results),
        notes=all_notes(score_set, results),
        runs=group_by(score_set.records, lambda run: run.dataset),
        tables=sorted({Path(score.source).name for score in score_set.imported}),
        repeating_command=repeating_command,
        command=command,
        version=__version__,
        style=(_PAGE / "report.css").read_text(encoding="utf-8"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _leader(result: MetricComparison) -> str:
    if len(result.ranks) < 2:
        return ""
    best = min(result.ranks.values())
    names = [method for method, rank in result.ranks.items() if rank == best]
    verb = "has" if len(names) == 1 else "share"
    return f"{listed(names)} {verb} the best average rank, {best:.2f}."


def _pictures(score_set: ScoreSet, result: MetricComparison) -> list[_Picture]:
    pictures = []
    for description, (*_, draw) in zip(
        KINDS.values(), drawings(score_set, [result], KINDS), strict=True
    ):
        with suppress(InputError):  # the scores lack what this figure shows
            content = base64.b64encode(figure_bytes(draw(), "svg")).decode()
            pictures.append(_Picture(description, f"data:image/svg+xml;base64,{content}"))
    return pictures


def _settings(values: dict[str, object]) -> str:
    spelt = (
        v if isinstance(v, str) else json.dumps(v, ensure_ascii=False) for v in values.values()
    )
    return ", ".join(f"{name}={value}" for name, value in zip(values, spelt, strict=True))
