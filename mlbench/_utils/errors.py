"""The error that bad input raises, and the wording shared by its messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches

from mlbench._utils.wording import first_few


class InputError(ValueError):
    """Input that the user can correct. The message names the cause and the remedy.

    It is a ValueError. On the command line, it is the message that comes with exit status 2.

    Examples
    --------
    >>> import mlbench
    >>> try:
    ...     mlbench.run("prior", "digits-few", folds=1)
    ... except mlbench.InputError as error:
    ...     print(error)
    folds: there must be 2 folds or more. Leave it out to use the published split.
    """


class TooLargeError(InputError):
    """The data is past a method's stated limit. A run that meets this is recorded as skipped."""


class IncompleteError(Exception):
    """Work that was rightly asked for failed, as a download can. A command exits with 1."""


class NewerFormatError(InputError):
    """A file was written by a later mlbench."""


def require_readable(where: str, version: int, newest: int) -> None:
    """Refuse a file whose format is later than the newest that this mlbench knows."""
    if version > newest:
        raise NewerFormatError(
            f"{where}: it has format version {version}, but this mlbench reads up to {newest}. "
            "Upgrade mlbench."
        )


def unknown_name(kind: str, name: str, valid: Iterable[str], most: int | None = None) -> InputError:
    """Describe a name that does not exist. Suggest any near one, and list up to `most` choices."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = _nearest(name.lower(), list(by_lower_case))
    hint = "" if nearest is None else f" Did you mean '{by_lower_case[nearest]}'?"
    names = list(by_lower_case.values())
    choices = first_few(names, most or len(names)) or "there are none"
    return InputError(f"Unknown {kind} '{name}'.{hint} Choices: {choices}.")


def _nearest(name: str, choices: list[str]) -> str | None:
    """Find the choice that the user most likely meant, if there is one."""
    # A slip of the hand. One wrong letter leaves two thirds of a name of three.
    cutoff = 0.66 if len(name) == 3 else 0.75
    slips = get_close_matches(name, choices, n=1, cutoff=cutoff)
    if slips:
        return slips[0]

    # Part of a longer name, as `forest` is of `random-forest`.
    starts_a_word = re.compile(rf"(?<![^\W_]){re.escape(name)}")
    longer = [choice for choice in choices if starts_a_word.search(choice)]
    if longer and len(name) > 2:
        return min(longer, key=len)

    # A choice with more words around it, as in `yeast-data`.
    for word in re.findall(r"[^\W_]{3,}", name):
        if word in choices:
            return word
    return None
