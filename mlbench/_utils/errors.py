"""The error that bad input raises, and the wording shared by its messages."""

import re
from collections.abc import Iterable
from difflib import get_close_matches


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
    if version > newest:
        raise NewerFormatError(
            f"{where}: it has format version {version}, but this mlbench reads up to {newest}. "
            "Upgrade mlbench."
        )


def unknown_name(kind: str, name: str, valid: Iterable[str], most: int | None = None) -> InputError:
    """Describe a name that does not exist, with the nearest one that does, if it is near."""
    by_lower_case = {choice.lower(): choice for choice in valid}
    nearest = _nearest(name.lower(), list(by_lower_case))
    hint = f" Did you mean '{by_lower_case[nearest[0]]}'?" if nearest else ""
    names = list(by_lower_case.values())
    choices = ", ".join(names[:most]) or "there are none"
    if most and len(names) > most:
        choices += f" and {len(names) - most} more"
    return InputError(f"Unknown {kind} '{name}'.{hint} Choices: {choices}.")


def _nearest(name: str, choices: list[str]) -> list[str]:
    """List the choices that are a slip of the hand away, or else share a word with the name."""
    starts_a_word = re.compile(rf"(?<![^\W_]){re.escape(name)}").search
    longer = filter(starts_a_word, choices) if len(name) > 2 else []
    within = [word for word in re.findall(r"[^\W_]{3,}", name) if word in choices]
    # One wrong letter leaves two thirds of a name of three.
    cutoff = 0.66 if len(name) == 3 else 0.75
    return get_close_matches(name, choices, n=1, cutoff=cutoff) or sorted(longer, key=len) or within
