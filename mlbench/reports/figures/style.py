"""The style and fonts that all figures share, and their files."""

import io
import logging
import os
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib.style
from matplotlib import font_manager
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.text import Text

from mlbench._utils.files import kinds
from mlbench._utils.files.writing import write_file
from mlbench.notes.note import Note
from mlbench.notes.reports import font_missing

ACCENT = "#0b5394"
# After Okabe and Ito, for readers who see few colours.
COLOURS = (ACCENT, "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555")
_STYLE: dict[str, Any] = {
    "font.size": 8.5,
    "text.parse_math": False,
    "text.hinting": "none",  # hinted text changes its width with the resolution
    "svg.hashsalt": "mlbench",
    "svg.fonttype": "none",  # names stay text, which a reader can search and an author edit
    "pdf.fonttype": 42,  # publishers refuse the default Type 3 fonts
}
_WITHOUT_DATE = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_MATPLOTLIBS_FONT = "DejaVu Sans"


class Fonts(NamedTuple):
    """The installed families that some text needs beyond Matplotlib's own, and what none has."""

    fallbacks: tuple[str, ...]
    lacking: str


def _fonts_for(text: str) -> Fonts:
    unknown = frozenset(map(ord, text)) - _matplotlibs_characters() - {ord("\n")}
    return _find_fallbacks(unknown) if unknown else Fonts((), "")


def _fonts_of(figure: Figure) -> Fonts:
    return _fonts_for("".join(text.get_text() for text in figure.findobj(Text)))


@cache
def _matplotlibs_characters() -> frozenset[int]:
    return frozenset(FT2Font(font_manager.findfont(_MATPLOTLIBS_FONT)).get_charmap())


@cache
def _find_fallbacks(lacking: frozenset[int]) -> Fonts:
    """Search the installed fonts for these code points, and register those that have some."""
    # A fallback often has no bold face, which Matplotlib would report for each label.
    logging.getLogger(font_manager.__name__).setLevel(logging.ERROR)
    families = []
    # Matplotlib's own list of fonts is cached, and misses those installed since.
    paths = sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, path))
    for path in paths:
        with suppress(OSError, RuntimeError, NotImplementedError):  # a font that cannot be read
            font = FT2Font(path)
            found = {code for code in lacking if font.get_char_index(code)}
            if found and font.scalable and font.style_name in ("Regular", "Book", "Normal"):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                lacking -= found
        if not lacking:
            break
    return Fonts(tuple(families), "".join(map(chr, sorted(lacking))))


@contextmanager
def our_style(texts: Iterable[str] = ()) -> Iterator[None]:
    """Set aside the user's matplotlibrc, and take in the fonts that these texts need."""
    # The last family is for an SVG's viewer, which may have none of the others.
    families = [_MATPLOTLIBS_FONT, *_fonts_for("".join(texts)).fallbacks, "sans-serif"]
    style = _STYLE | {"font.family": families}
    with matplotlib.style.context(["default", style]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # save_figure says so, once
        yield


class _Figure(Figure):
    """A figure that is saved in our style, so that its layout holds, and is written atomically."""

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
            if kind in ("pdf", "") and _fonts_of(self).fallbacks:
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


def figure_bytes(figure: Figure, kind: str, dpi: int = 300) -> bytes:
    """Render svg, pdf or png. The same figure gives the same bytes."""
    stream = io.BytesIO()
    figure.savefig(stream, format=kind, dpi=dpi)
    return stream.getvalue()


def save_figure(figure: Figure, path: Path, dpi: int = 300) -> Note | None:
    """Write it in the format of the path's suffix. Return a note if a font is lacking."""
    kind = path.suffix[1:].lower()
    content = figure_bytes(figure, kind, dpi)
    write_file(path, content, kinds.figure(content))
    lacking = _fonts_of(figure).lacking
    if not lacking or kind == "svg":  # an SVG's viewer brings its own fonts
        return None
    return font_missing(str(path), lacking)
