"""Finding installed fonts for the characters that Matplotlib's own lacks."""

import logging
from contextlib import suppress
from functools import cache

from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

_OWN = "DejaVu Sans"


def families_for(text: str) -> tuple[list[str], str]:
    """Return the families to try in turn, and the characters that none of them has."""
    lacking = frozenset(map(ord, text)) - _own_characters() - {ord("\n")}
    fallbacks, left = _fallbacks(lacking) if lacking else ((), lacking)
    # The last is for an SVG's viewer, which may have none of the others.
    return [_OWN, *fallbacks, "sans-serif"], "".join(map(chr, sorted(left)))


@cache
def _own_characters() -> frozenset[int]:
    return frozenset(FT2Font(font_manager.findfont(_OWN)).get_charmap())


@cache
def _fallbacks(lacking: frozenset[int]) -> tuple[tuple[str, ...], frozenset[int]]:
    # A fallback often has no bold face, which Matplotlib would report for each label.
    logging.getLogger(font_manager.__name__).setLevel(logging.ERROR)
    families = []
    # Matplotlib's own list of fonts is cached, and misses those installed since.
    paths = sorted(font_manager.findSystemFonts(), key=lambda path: ("Sans" not in path, path))
    for path in paths:
        with suppress(OSError, RuntimeError, NotImplementedError):
            font = FT2Font(path)
            found = {code for code in lacking if font.get_char_index(code)}
            if found and font.scalable and font.style_name in ("Regular", "Book", "Normal"):
                font_manager.fontManager.addfont(path)
                families.append(font.family_name)
                lacking -= found
        if not lacking:
            break
    return tuple(families), lacking
