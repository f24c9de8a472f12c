"""The flags that say where figures go, and saving them there."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import click

from mlbench.cli.options import Choice, Decorator, passed_as
from mlbench.errors import InputError

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Figures:
    """The figures' folder, file types and width, as far as the user gave them."""

    figures: Path | None = None
    figure_formats: tuple[str, ...] = ()
    figure_width: float | None = None

    @property
    def are_wanted(self) -> bool:
        return self != Figures()

    def save(
        self, drawings: Iterable[tuple[str, str, Callable[[], "Figure"]]], beside: Path
    ) -> list[Path]:
        """Draw and save each figure, which comes with its file's name and its subject."""
        from mlbench.api.progress import tell
        from mlbench.io.files import require_writable
        from mlbench.reports.figures import save_figure

        folder = self.figures or (beside if beside.is_dir() else beside.parent) / "figures"
        paths = []
        for name, subject, draw in drawings:
            try:
                figure = draw()
            except InputError as error:
                tell(f"No diagram for {subject}. {error}")
                continue
            require_writable(folder)
            for suffix in dict.fromkeys(self.figure_formats or ["svg"]):
                paths.append(folder / f"{name}.{suffix}")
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
