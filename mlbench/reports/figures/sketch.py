"""A page on which text and lines are placed by measurement, so that none is clipped or collides."""

import re
from typing import Any

from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import Affine2D

from mlbench.reports.figures.style import new_figure
from mlbench.reports.text import printable

# Sizes of text are in points, and the margin in inches.
SIZE = 8.0
SMALL = 7.0
MARGIN = 0.04
_DPI = 300
_MAX_LINES = 6
# Matplotlib, from 3.11, embeds a second copy of the font for ligatures, which doubles a PDF's time.
_NO_LIGATURES: dict[str, Any] = (
    {"fontfeatures": ["-liga"]} if hasattr(Text, "set_fontfeatures") else {}
)
# A line may break after any of these pieces.
_PIECE = re.compile(r"[^ ,:_/-]*[ ,:_/-]+|[^ ,:_/-]+")


def height_of(text: str, size: float = SIZE) -> float:
    """Return the inches that some lines of text take."""
    line_height = 1.3 * size / 72
    if max(text, default=" ") >= "\u2e80":  # Chinese, Japanese and Korean have taller lines
        line_height *= 1.25
    return line_height * (text.count("\n") + 1)


class Sketch:
    """Lengths are in inches, from `origin`, and y grows upwards. Use it within `our_style`."""

    def __init__(self) -> None:
        self.figure = new_figure(dpi=_DPI)
        # There are no axes, which would take as long to set up as the drawing takes.
        self._corner = Affine2D()
        self.transform = self._corner + self.figure.dpi_scale_trans
        self.origin = 0.0, 0.0
        canvas: Any = self.figure.canvas
        self._renderer = canvas.get_renderer()
        self._widths: dict[tuple[str, float, str], float] = {}

    def width_of(self, text: str, size: float = SIZE, weight: str = "normal") -> float:
        if "\n" in text:
            return max(self.width_of(line, size, weight) for line in text.split("\n"))
        key = text, size, weight
        if key not in self._widths:
            font = FontProperties(size=size, weight=weight)
            self._widths[key] = self._renderer.get_text_width_height_descent(text, font, False)[0]
        return self._widths[key] / _DPI

    def wrap(self, text: str, width: float, size: float = SIZE, weight: str = "normal") -> str:
        """Break after spaces and punctuation, or else anywhere. Past six lines, cut the middle."""

        def fits(part: str) -> bool:
            return self.width_of(part.rstrip(), size, weight) <= width + 1e-9

        text = printable(text)
        if fits(text):
            return text
        lines = [""]
        for piece in _PIECE.findall(text):
            if fits(lines[-1] + piece):
                lines[-1] += piece
                continue
            # A piece that is too long for a line of its own is broken between letters.
            parts = [piece] if fits(piece) else list(piece)
            for part in parts:
                if fits(lines[-1] + part) or not lines[-1]:
                    lines[-1] += part
                else:
                    lines.append(part)
        if len(lines) > _MAX_LINES:
            lines[_MAX_LINES - 3 : -2] = ["…"]
        return "\n".join(line.strip() for line in lines)

    def line(self, xs: list[float], ys: list[float], **style: Any) -> None:
        style = {"color": "black", "linewidth": 0.7, **style}
        left, top = self.origin
        moved = [left + x for x in xs], [top + y for y in ys]
        self.figure.add_artist(Line2D(*moved, transform=self.transform, **style))

    def text(self, x: float, y: float, text: str, **style: Any) -> None:
        style = {"ha": "center", "va": "center", "size": SIZE, "linespacing": 1.1, **style}
        left, top = self.origin
        self.figure.text(
            left + x, top + y, text, transform=self.transform, **_NO_LIGATURES, **style
        )

    def paragraph(self, width: float, top: float, text: str, **style: Any) -> float:
        """Write centred text below `top`, and return the height at which it ends."""
        style = {"size": SMALL, "weight": "normal", "color": "0.25", **style}
        wrapped = self.wrap(text, width, style["size"], style["weight"])
        height = height_of(wrapped, style["size"])
        self.text(width / 2, top - height / 2, wrapped, **style)
        return top - height

    def finish(self, width: float, bottom: float, top: float = 0) -> Figure:
        """Fit the page to the drawing, which starts at x = 0, and add the margins."""
        self._corner.translate(MARGIN, MARGIN - bottom)
        self.figure.set_size_inches(width + 2 * MARGIN, top - bottom + 2 * MARGIN)
        return self.figure
