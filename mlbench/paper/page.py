"""The artefacts by name, and how they are laid out: as a page, for a terminal and as JSON."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from mlbench.io.files import write_file
from mlbench.paper import tables
from mlbench.paper.completion import completion
from mlbench.paper.convergence import convergence
from mlbench.paper.known_rank import known_rank
from mlbench.paper.leaderboard import leaderboard
from mlbench.paper.photographs import annotations
from mlbench.paper.study import Artefact, NotRunError, Study
from mlbench.paper.theta import theta_sweep
from mlbench.paper.verdicts import verdicts
from mlbench.reports.figures import save_figure
from mlbench.reports.table import Table, escape_markdown, table_json, to_markdown

ARTEFACTS: dict[str, tuple[str, Callable[[Study], Artefact]]] = {
    "leaderboard": ("The leaderboard", leaderboard),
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


def make(name: str, study: Study, out: Path) -> Artefact:
    """Make one artefact, and write its figures. One that cannot be made only says why."""
    try:
        artefact = ARTEFACTS[name][1](study)
    except NotRunError as cause:
        return Artefact(notes=[str(cause) if "not run" in str(cause) else f"Not run. {cause}"])
    for file, figure in artefact.figures.items():
        save_figure(figure, out / "figures" / file, dpi=150)
    if artefact.private:
        write_file(out / "figures" / ".gitignore", "figure-[345].png\n")
    return artefact


def page(made: dict[str, Artefact], introduction: Sequence[str]) -> str:
    parts = ["# Results", *introduction]
    for name, artefact in made.items():
        title = ARTEFACTS[name][0]
        parts.append(f"## {title}")
        parts += [f"![{title}](figures/{file})" for file in artefact.figures]
        parts += [to_markdown(table).rstrip() for table in artefact.tables]
        if artefact.notes:
            parts.append("\n".join(f"- {escape_markdown(note)}" for note in artefact.notes))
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
        tables += [*first, replace(last, notes=[*last.notes, *artefact.notes])]
    return tables


def as_json(made: dict[str, Artefact], study: Study, out: Path) -> dict[str, Any]:
    return {
        name: {
            "tables": list(map(table_json, artefact.tables)),
            "figures": [str(out / "figures" / file) for file in artefact.figures],
            "notes": [*study.at_hand.notes, *artefact.notes],
        }
        for name, artefact in made.items()
    }
