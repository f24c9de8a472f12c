"""Cutting text into words, in any script."""

import re
import unicodedata
from array import array
from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import count

import numpy as np
from scipy import sparse

# Kana and Han are written without spaces, so each of their characters is a word.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
_ASCII_WORD = re.compile(r"\w+", re.ASCII)


def plain(text: str) -> str:
    """Put a text in one case and one Unicode form."""
    return unicodedata.normalize("NFKC", text).casefold()


def words_of(text: str) -> list[str]:
    """List a text's words, in their plain form."""
    return find_words(plain(text))


def find_words(text: str) -> list[str]:
    """List a text's words as they are written."""
    # The full pattern takes longer to make than a model takes to tag a row.
    return (_ASCII_WORD if text.isascii() else word_pattern()).findall(text)


@cache
def word_pattern() -> re.Pattern[str]:
    r"""`\w` leaves out combining marks, and so would cut up the words of Hindi, Thai and others."""
    characters = map(chr, range(0x10000))
    marks = "".join(char for char in characters if unicodedata.category(char).startswith("M"))
    letter = rf"[^\W{_UNSPACED}]"
    return re.compile(rf"{letter}+(?:[{re.escape(marks)}]+{letter}*)*|[{_UNSPACED}]")


def number_items(
    lists: Iterable[Iterable[str]], dtype: type = float
) -> tuple[sparse.csr_matrix, list[str]]:
    """Number the distinct items as they first appear. Return lists × items, and the items.

    The matrix has an entry of 1 for each occurrence, in their order, so a cell may have several.
    """
    numbers: dict[str, int] = defaultdict(count().__next__)
    columns, row_starts = array("i"), [0]
    for items in lists:
        columns.extend(map(numbers.__getitem__, items))
        row_starts.append(len(columns))
    ones: np.ndarray = np.ones(len(columns), dtype)
    entries = ones, np.array(columns, np.int32), row_starts
    return sparse.csr_matrix(entries, (len(row_starts) - 1, len(numbers))), list(numbers)
