"""The options of figures, and writing figures to a folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import require_writable
from mlbench._utils.options import (
    WITHOUT_REPEATS,
    FilePath,
    OptionsModel,
    Some,
    Switch,
    number_between,
    one_of,
)
from mlbench.api.messages import tell_notes
from mlbench.notes.runs import figure_not_drawn

if TYPE_CHECKING:
    from mlbench.reports.figures.gallery import Drawing

_FigureFormat = Annotated[str, one_of("figure format", ("svg", "pdf", "png"))]


class FigureOptions(OptionsModel):
    """The figures' folder, their file types and their width in inches."""

    figures: FilePath | None = None
    figure_format: Annotated[Some[_FigureFormat], WITHOUT_REPEATS] = ("svg",)
    figure_width: Annotated[float, number_between(2.5, 30)] | None = None

    @property
    def wants_figures(self) -> bool:
        """Whether the user said anything about figures, which is a way of asking for some."""
        return bool(self.model_fields_set & FigureOptions.model_fields.keys())

    def figure_folder(self, source: Path) -> Path:
        """Return the folder that was given, or else `figures` in or beside the scores' source."""
        return self.figures or (source if source.is_dir() else source.parent) / "figures"


class FigureStyle(OptionsModel):
    """The arguments of a result's plotting methods. The width is in inches."""

    width: Annotated[float, number_between(1.5, 100)] | None = None
    caption: Switch = True


class PanelsStyle(FigureStyle):
    """The same, for a figure whose panels and legend need more room."""

    width: Annotated[float, number_between(2.5, 100)] | None = None


def save_figures(drawings: Sequence["Drawing"], folder: Path, formats: Sequence[str]) -> list[Path]:
    """Draw and save the figures. If none of some kind can be drawn, save nothing and say why."""
    if not drawings:
        return []
    from mlbench.reports.figures.style import save_figure  # Matplotlib is slow to import

    drawn, undrawn = [], []
    for drawing in drawings:
        try:
            drawn.append((drawing, drawing.draw()))
        except InputError as error:
            undrawn.append((drawing, error))

    drawn_kinds = {drawing.kind for drawing, _ in drawn}
    for drawing, cause in undrawn:
        if drawing.kind not in drawn_kinds:
            raise cause
    for drawing, cause in undrawn:
        tell_notes([figure_not_drawn(str(cause))], about=drawing.subject)

    paths = []
    for drawing, figure in drawn:
        require_writable(folder)
        for suffix in formats:
            path = folder / f"{drawing.file_stem}.{suffix}"
            if note := save_figure(figure, path):
                tell_notes([note])
            paths.append(path)
    return paths
