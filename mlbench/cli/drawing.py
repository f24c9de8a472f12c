"""The flags that say where figures go, and saving them there."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench.cli.options import Choice, Decorator, passed_as

if TYPE_CHECKING:
    from mlbench.reports.figures.gallery import Drawing


@dataclass(frozen=True)
class Figures:
    """The figures' folder, file types and width, as far as the user gave them."""

    figures: Path | None = None
    figure_formats: tuple[str, ...] = ()
    figure_width: float | None = None

    @property
    def are_wanted(self) -> bool:
        return self != Figures()

    def save(self, drawings: Iterable["Drawing"], beside: Path) -> list[Path]:
        """Draw and save the figures. If there is none of some kind, save nothing and say why."""
        from mlbench._utils.files.writing import require_writable
        from mlbench.api.messages import tell
        from mlbench.reports.figures.style import save_figure

        drawn, undrawn = [], []
        for drawing in drawings:
            try:
                drawn.append((drawing, drawing.draw()))
            except InputError as error:
                undrawn.append((drawing, str(error)))
        kinds = {drawing.kind for drawing, _ in drawn}
        for drawing, cause in undrawn:
            if drawing.kind not in kinds:
                raise InputError(cause)
        for cause, alike in group_by(undrawn, lambda each: each[1]).items():
            tell(f"No diagram for {', '.join(drawing.subject for drawing, _ in alike)}. {cause}")

        folder = self.figures or (beside if beside.is_dir() else beside.parent) / "figures"
        paths = []
        for drawing, figure in drawn:
            require_writable(folder)
            for suffix in dict.fromkeys(self.figure_formats or ["svg"]):
                paths.append(folder / f"{drawing.file_stem}.{suffix}")
                if warning := save_figure(figure, paths[-1]):
                    tell(f"Warning: {warning}")
        return paths


def figure_options(width_help: str) -> Decorator:
    """Add the flags, and pass them on as `figures`."""
    options = [
        click.option(
            "--figures",
            type=click.Path(path_type=Path, file_okay=False),
            help="Draw in this folder.  [default: figures/ in the first folder, or beside the "
            "first file]",
        ),
        click.option(
            "--figure-format",
            "figure_formats",
            type=Choice(["svg", "pdf", "png"]),
            multiple=True,
            help="The figures' file type. Repeats.  [default: svg]",
        ),
        click.option(
            "--figure-width", type=click.FloatRange(2.5, 30), metavar="INCHES", help=width_help
        ),
    ]
    return passed_as("figures", Figures, options)
