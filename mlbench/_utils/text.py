"""Turning bytes into text."""

import math
import re
from collections.abc import Iterator

WINDOWS = "cp1252"
# Of those that can decode a file, the first is taken. The library's own ranking goes by language,
# and takes some tables of symbols for Chinese in UTF-16.
_ENCODINGS = ["utf_16", "utf_16_le", "utf_16_be", "utf_8", WINDOWS]
_UNMARKED = _ENCODINGS[1:3]
_UNICODE = re.compile(
    rb"^(\xff\xfe|\xfe\xff|(.\0){2}|(\0.){2})|[\xc2-\xdf][\x80-\x9f\xa1-\xbf]|[\xe0-\xef][\x80-\xbf]{2}"
)
# It ends neither on half of a UTF-16 surrogate pair, nor before the rest of a UTF-8 character.
_WHOLE_CHARACTERS = re.compile(rb"((..)+?[^\xd8-\xdb]{2}|.{4,}?)(?=[^\x80-\xbf])", re.DOTALL)


def encoding_of(raw: bytes) -> str:
    """Return whether text is in UTF-8, UTF-16 or Windows-1252, as the name of a codec."""
    from charset_normalizer import from_bytes

    matches = from_bytes(
        raw, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False
    )
    found = (each for match in matches for each in match.could_be_from_charset)
    fitting = [each for each in found if _begins_well(raw, each)]
    return min(fitting, key=_ENCODINGS.index, default=WINDOWS).replace("utf_8", "utf_8_sig")


def decode_start(head: bytes) -> str:
    """Decode the first bytes of a file, which may end within a character."""
    return head.decode(_encoding_of_start(head), "replace")


def encoding_of_stream(chunks: Iterator[bytes]) -> str:
    """Tell the encoding from a file's start, or else from its first chunk that is not ASCII."""
    for at, chunk in enumerate(chunks):
        if at == 0 and (encoding := _encoding_of_start(chunk)).startswith("utf_16"):
            return encoding
        if not chunk.isascii():
            # What follows completes its last character.
            return encoding_of(
                b"text" + chunk + re.split(rb"[^\x80-\xbf]", next(chunks, b"")[:3])[0]
            )
    return "utf_8"


def _encoding_of_start(head: bytes) -> str:
    whole = _WHOLE_CHARACTERS.match(head[:4096])
    return encoding_of(whole[0] if whole else head)


def damaged_line(raw: bytes) -> int | None:
    """Return the line where text fails that is plainly Unicode, though it does not decode."""
    if not (found := _UNICODE.search(raw)):
        return None
    is_wide = b"\0" in raw[:4096]
    text = decode_start(raw) if is_wide else raw.decode("utf_8", "replace")
    if "\ufffd" not in text and not is_wide:  # this part is whole, and so another was not
        return raw.count(b"\n", 0, found.start()) + 1
    return text.partition("\ufffd")[0].count("\n") + 1


def _begins_well(raw: bytes, encoding: str) -> bool:
    """Nearly any bytes are UTF-16, so without its mark it must begin in the Latin alphabet."""
    start = raw[:4].decode(encoding, "replace")
    return "\0" not in start and (encoding not in _UNMARKED or max(start, default="") <= "ÿ")
