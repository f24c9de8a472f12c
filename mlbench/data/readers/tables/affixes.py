"""The words that a set of names have in common at their start and their end."""

import re
from collections.abc import Sequence
from itertools import takewhile


def shared_ends(names: Sequence[str]) -> tuple[str, str]:
    """Return the prefix and the suffix, in whole words, that all the names have."""
    prefix = _shared_start(names)
    return prefix, _shared_start([name[len(prefix) :][::-1] for name in names])[::-1]


def without_shared_ends(names: Sequence[str]) -> list[str]:
    """Turn `prob_cat` and `prob_dog` into `cat` and `dog`."""
    prefix, suffix = shared_ends(names)
    return [name.removeprefix(prefix).removesuffix(suffix) for name in names]


def _shared_start(names: Sequence[str]) -> str:
    alike = takewhile(lambda letters: len(set(letters)) == 1, zip(*names, strict=False))
    return re.sub(r"[^\W_]*$", "", "".join(letters[0] for letters in alike))
