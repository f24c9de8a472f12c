"""The style that all figures share, and their files."""

import io
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.text import Text

from mlbench._utils.files import kinds
from mlbench._utils.files.writing import write_file
from mlbench.reports.figures.fonts import families_for

ACCENT = "#0b5394"
# After Okabe and Ito, for readers who see few colours.
COLOURS = (ACCENT, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
# Of one column of a two-column paper, in inches.
COLUMN_WIDTH = 3.5
_STYLE: dict[str, Any] = {
    "font.size": 8.5,
    "text.parse_math": False,
    "text.hinting": "none",  # hinted text changes its width with the resolution
    "svg.hashsalt": "mlbench",
    "svg.fonttype": "none",  # names stay text, which a reader can search and an author edit
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
}
_WITHOUT_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


@contextmanager
def our_style(texts: Iterable[str] = ()) -> Iterator[None]:
    """Set aside the user's matplotlibrc, and take in the fonts that these texts need."""
    style = _STYLE | {"font.family": families_for("".join(texts))[0]}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # save_figure says so, once
        yield


class _Figure(Figure):
    """Keeps our style, and so its layout and its bytes, and is saved as other outputs are."""

    def savefig(self, fname: Any, **options: Any) -> None:
        if not isinstance(fname, str | os.PathLike):
            self._render(fname, options)
            return
        path = Path(fname)
        if not options.get("format"):
            # As Matplotlib does, take the format from the name, or add the default to the name.
            if not path.suffix[1:]:
                path = Path(f"{os.fspath(fname).rstrip('.')}.png")
            options["format"] = path.suffix[1:].lower()
        stream = io.BytesIO()
        self._render(stream, options)
        write_file(path, stream.getvalue(), kinds.figure(stream.getvalue()))

    def _render(self, stream: Any, options: dict[str, Any]) -> None:
        kind = options.get("format") or ""
        options = {"dpi": 300, "metadata": _WITHOUT_DATE.get(kind), **options}
        with our_style():
            # Matplotlib embeds OpenType fonts, as most Chinese ones are, correctly only as Type 3.
            if kind in ("pdf", "") and _fonts_of(self)[0] != families_for("")[0]:
                matplotlib.rcParams["pdf.fonttype"] = 3
            super().savefig(stream, **options)

    def _repr_svg_(self) -> str:
        """Display in a notebook, which otherwise shows only figures that have axes."""
        return figure_bytes(self, "svg").decode()


def new_figure(**options: Any) -> Figure:
    """Make a figure that pyplot does not track, and that a notebook can display."""
    figure = _Figure(**options)
    FigureCanvasAgg(figure)
    return figure


def _fonts_of(figure: Figure) -> tuple[list[str], str]:
    return families_for("".join(text.get_text() for text in figure.findobj(Text)))


def figure_bytes(figure: Figure, kind: str, dpi: int = 300) -> bytes:
    """Render svg, pdf or png. The same figure gives the same bytes."""
    stream = io.BytesIO()
    figure.savefig(stream, format=kind, dpi=dpi)
    return stream.getvalue()


def save_figure(figure: Figure, path: Path, dpi: int = 300) -> str | None:
    """Write it in the format of the path's suffix. Return a warning if a font is lacking."""
    kind = path.suffix[1:].lower()
    content = figure_bytes(figure, kind, dpi)
    write_file(path, content, kinds.figure(content))
    lacking = _fonts_of(figure)[1]
    if not lacking or kind == "svg":
        return None
    return f"{path}: no installed font has {lacking[:8]}. Install one, such as Noto, or use SVG."
