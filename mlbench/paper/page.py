"""The artefacts by name, and how they are laid out: as a page, for a terminal and as JSON."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mlbench._utils.files import kinds
from mlbench._utils.files.writing import write_file
from mlbench.paper import tables
from mlbench.paper.best_case import best_case, known_rank
from mlbench.paper.figures import annotations, completion, convergence, norms_diagrams
from mlbench.paper.leaderboard import leaderboard
from mlbench.paper.study import Artefact, NotRunError, Study
from mlbench.paper.verdicts import verdicts
from mlbench.reports.figures.style import save_figure
from mlbench.reports.tables.base import Cell, Number, Table
from mlbench.reports.tables.formats import escape_markdown, table_json, to_csv, to_markdown

ARTEFACTS: dict[str, tuple[str, Callable[[Study], Artefact]]] = {
    "leaderboard": ("The leaderboard", leaderboard),
    "best-case": ("LRML's best case", best_case),
    "verdicts": ("Do the papers' claims hold?", verdicts),
    "known-rank": ("When the tail penalty helps", known_rank),
    "table-1": ("Table I: the datasets", tables.statistics),
    "table-2": ("Table II: three losses and five norms", tables.losses_and_norms),
    "table-3": ("Table III: the image datasets", tables.on_images),
    "table-4": ("Table IV: the text datasets", tables.on_texts),
    "table-5": ("Table V: the influence of θ", tables.theta_sweep),
    "figure-1": ("Figure 1: completing a matrix", completion),
    "figure-2": ("Figure 2: the five norms' ranks", norms_diagrams),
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
        return Artefact(legend=[f"Not run. {cause}"])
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
    rows = [[_as_shown(cell) for cell in row] for row in table.rows]
    return replace(table, rows=rows)


def _as_shown(cell: Cell) -> Cell:
    if isinstance(cell, Number) and not cell.missing:
        return Number(float(str(cell)))
    return cell


def as_markdown(
    artefacts: dict[str, Artefact], study: Study, command: str, page_each: bool
) -> dict[str, str]:
    """Lay the artefacts out as pages, and return each page's text by the name of its file."""
    origin = " ".join(
        [f"`{command}` wrote this page.", *map(escape_markdown, study.revision_notes)]
    )
    introduction = [origin, *map(escape_markdown, study.available.notes)]
    if page_each:
        return {f"{name}.md": _page({name: artefacts[name]}, introduction) for name in artefacts}
    if not study.published:
        return {"README.md": _page(artefacts, introduction)}

    first = {name: artefacts[name] for name in _FIRST_PAGE}
    rest = {name: artefact for name, artefact in artefacts.items() if name not in first}
    guide = (
        f"{origin} [A second one]({_SECOND_PAGE}) has the verdict on each of the papers' claims, "
        "and the LRML paper's tables. To explore the leaderboard by domain, size and family, run "
        "`mlbench report reference`."
    )
    return {
        "README.md": _page(first, [guide]),
        _SECOND_PAGE: _page(rest, introduction, "The papers' claims and tables"),
    }


def _page(
    artefacts: dict[str, Artefact], introduction: Sequence[str], heading: str = "Results"
) -> str:
    blocks = [f"# {heading}", *introduction]
    for name, artefact in artefacts.items():
        title = ARTEFACTS[name][0]
        blocks += [f"## {title}", *map(escape_markdown, artefact.lead)]
        blocks += [f"![{title}](figures/{file})" for file in artefact.figures]
        blocks += [to_markdown(table).rstrip() for table in artefact.tables]
        remarks = [*artefact.legend, *artefact.notes]
        if remarks:
            blocks.append("\n".join(f"- {escape_markdown(remark)}" for remark in remarks))
        if artefact.data:
            links = [f"[{table.name}](tables/{table.name}.csv)" for table in artefact.data]
            blocks.append(f"In full, as CSV: {', '.join(links)}.")
    return "\n\n".join(blocks) + "\n"


def as_tables(artefacts: dict[str, Artefact]) -> list[Table]:
    """Put every table under its artefact's title. An artefact's words follow its last table."""
    tables = []
    for name, artefact in artefacts.items():
        title = ARTEFACTS[name][0]
        for table in artefact.tables or [Table([], [])]:
            tables.append(replace(table, title=f"{title}. {table.title}".rstrip(". ")))
        last = tables[-1]
        text = [*last.text, *artefact.lead, *artefact.legend]
        tables[-1] = replace(last, text=text, notes=[*last.notes, *artefact.notes])
    return tables


def as_json(artefacts: dict[str, Artefact], study: Study, out: Path) -> dict[str, Any]:
    described = {}
    for name, artefact in artefacts.items():
        described[name] = {
            "tables": [table_json(table) for table in (*artefact.data, *artefact.tables)],
            "figures": [str(out / "figures" / file) for file in artefact.figures],
            "notes": [*study.notes, *artefact.lead, *artefact.legend, *artefact.notes],
        }
    return described
