"""The artefacts by name, and how they are laid out: as a page, for a terminal and as JSON."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mlbench._utils.files import kinds
from mlbench._utils.files.writing import write_file
from mlbench.paper import tables
from mlbench.paper.best_case import best_case
from mlbench.paper.completion import completion
from mlbench.paper.convergence import convergence
from mlbench.paper.known_rank import known_rank
from mlbench.paper.leaderboard import leaderboard
from mlbench.paper.photographs import annotations
from mlbench.paper.study import Artefact, NotRunError, Study
from mlbench.paper.theta import theta_sweep
from mlbench.paper.verdicts import verdicts
from mlbench.reports.figures.style import save_figure
from mlbench.reports.tables.table import (
    Number,
    Table,
    escape_markdown,
    table_json,
    to_csv,
    to_markdown,
)

ARTEFACTS: dict[str, tuple[str, Callable[[Study], Artefact]]] = {
    "leaderboard": ("The leaderboard", leaderboard),
    "best-case": ("LRML's best case", best_case),
    "verdicts": ("Do the papers' claims hold?", verdicts),
    "known-rank": ("When the tail penalty helps", known_rank),
    "table-1": ("Table I: the datasets", tables.statistics),
    "table-2": ("Table II: three losses and five norms", tables.losses_and_norms),
    "table-3": ("Table III: the image datasets", tables.on_images),
    "table-4": ("Table IV: the text datasets", tables.on_texts),
    "table-5": ("Table V: the influence of θ", theta_sweep),
    "figure-1": ("Figure 1: completing a matrix", completion),
    "figure-2": ("Figure 2: the five norms' ranks", tables.norms_diagrams),
    **{
        f"figure-{n}": (f"Figure {n}: tagged photographs", partial(annotations, n))
        for n in (3, 4, 5)
    },
    "figure-6": ("Figure 6: variance control", convergence),
}

# The published results open with these, and have the others on a second page.
_FIRST_PAGE = ("leaderboard", "best-case")
_SECOND_PAGE = "reproduction.md"


def make(name: str, study: Study, out: Path) -> Artefact:
    """Make one artefact, and write its figures and data. One that cannot be made only says why."""
    try:
        artefact = ARTEFACTS[name][1](study)
    except NotRunError as cause:
        return Artefact(notes=[str(cause) if "not run" in str(cause) else f"Not run. {cause}"])
    for file, figure in artefact.figures.items():
        save_figure(figure, out / "figures" / file, dpi=150)
    for table in artefact.data:
        path = out / "tables" / f"{table.name}.csv"
        write_file(path, to_csv(_rounded(table)), kinds.csv_table(table.header))
    if artefact.private:
        ignored = "figure-[345].png\n"
        write_file(out / "figures" / ".gitignore", ignored, kinds.exactly("mlbench's own", ignored))
    return artefact


def _rounded(table: Table) -> Table:
    """Drop the digits that are not shown, in which machines differ."""
    rows = [[_shown(cell) if isinstance(cell, Number) else cell for cell in r] for r in table.rows]
    return replace(table, rows=rows)


def _shown(cell: Number) -> Number:
    return cell if cell.missing else Number(float(str(cell)))


def pages(
    made: dict[str, Artefact], study: Study, command: str, each_apart: bool
) -> dict[str, str]:
    """Write the artefacts as Markdown, by the name of each file."""
    origin = " ".join(
        [f"`{command}` wrote this page.", *map(escape_markdown, study.revision_notes)]
    )
    introduction = [origin, *map(escape_markdown, study.at_hand.notes)]
    if each_apart:
        return {f"{name}.md": _page({name: made[name]}, introduction) for name in made}
    if not study.published:
        return {"README.md": _page(made, introduction)}
    first = {name: made[name] for name in _FIRST_PAGE}
    rest = {name: each for name, each in made.items() if name not in first}
    guide = (
        f"{origin} [A second one]({_SECOND_PAGE}) has the verdict on each of the papers' claims, "
        "and the LRML paper's tables. To explore the leaderboard by domain, size and family, run "
        "`mlbench report reference`."
    )
    return {
        "README.md": _page(first, [guide]),
        _SECOND_PAGE: _page(rest, introduction, "The papers' claims and tables"),
    }


def _page(made: dict[str, Artefact], introduction: Sequence[str], heading: str = "Results") -> str:
    parts = [f"# {heading}", *introduction]
    for name, artefact in made.items():
        title = ARTEFACTS[name][0]
        parts += [f"## {title}", *map(escape_markdown, artefact.lead)]
        parts += [f"![{title}](figures/{file})" for file in artefact.figures]
        parts += [to_markdown(table).rstrip() for table in artefact.tables]
        if artefact.notes:
            parts.append("\n".join(f"- {escape_markdown(note)}" for note in artefact.notes))
        if links := [f"[{each.name}](tables/{each.name}.csv)" for each in artefact.data]:
            parts.append(f"In full, as CSV: {', '.join(links)}.")
    return "\n\n".join(parts) + "\n"


def printed(made: dict[str, Artefact]) -> list[Table]:
    """Every table under its artefact's title. An artefact's notes follow its last one."""
    tables = []
    for name, artefact in made.items():
        title = ARTEFACTS[name][0]
        own = [
            replace(each, title=f"{title}. {each.title}".rstrip(". ")) for each in artefact.tables
        ]
        *first, last = own or [Table([], [], title)]
        tables += [*first, replace(last, notes=[*last.notes, *artefact.lead, *artefact.notes])]
    return tables


def as_json(made: dict[str, Artefact], study: Study, out: Path) -> dict[str, Any]:
    return {
        name: {
            "tables": list(map(table_json, (*artefact.data, *artefact.tables))),
            "figures": [str(out / "figures" / file) for file in artefact.figures],
            "notes": [*study.revision_notes, *study.at_hand.notes, *artefact.lead, *artefact.notes],
        }
        for name, artefact in made.items()
    }
