"""Fitting names and numbers into a table, a sentence or a figure."""

import math
import re


def printable(text: str) -> str:
    """Blank out control characters, so that a name cannot break a line or drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]", " ", text)


def shortened(text: str, width: int) -> str:
    """Make text printable, and cut it to so many characters."""
    text = printable(text)
    return text if len(text) <= width else f"{text[: width - 1]}…"


def shortened_method(name: str, width: int) -> str:
    """Cut out the middle of a method's name, since its last settings may be all that differs."""
    name = printable(name)
    if len(name) <= width:
        return name
    n_last = width // 2
    return f"{name[: width - n_last - 1]}…{name[len(name) - n_last :]}"


def decimals_to_suit(largest: float) -> int:
    """Choose the decimals of scores up to this size."""
    if 0 < largest < 0.01:
        return min(2 - math.floor(math.log10(largest)), 12)
    return 2 if largest >= 10 else 4


def confidence(alpha: float) -> str:
    """Write the level of an interval, such as '95%'."""
    return f"{100 * (1 - alpha):g}%"
