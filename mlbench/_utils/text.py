"""Turning bytes into text."""

import re
from codecs import BOM_UTF8
from io import IncrementalNewlineDecoder

# Latin-1 decodes any bytes, so the library never goes on to guess.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
# Two ASCII bytes that end at an even offset end a character, in UTF-8 and UTF-16 alike.
_TO_LAST_ASCII_PAIR = re.compile(rb"(?:..)*[\0-\x7f]{2}", re.DOTALL)


def decode(raw: bytes) -> tuple[str, str]:
    """Return the text and its encoding: that of a byte-order mark, or UTF-8, or Windows-1252."""
    from bs4 import UnicodeDammit  # it is slow to import

    if raw in (b"", BOM_UTF8):  # the library would log an empty text as a failure
        return "", "utf-8"
    decoded = UnicodeDammit(raw, user_encodings=_ENCODINGS)
    return decoded.unicode_markup or "", decoded.original_encoding or "utf-8"


def whole_characters(start: bytes) -> bytes:
    """Shorten the first bytes of a file, so that they do not end within a character."""
    found = _TO_LAST_ASCII_PAIR.match(start)
    return found[0] if found else start


def with_line_feeds(text: str) -> str:
    """End every line with a line feed, and drop DOS's mark of a file's end."""
    return IncrementalNewlineDecoder(None, translate=True).decode(text, True).removesuffix("\x1a")
