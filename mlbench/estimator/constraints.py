"""The values that an estimator's parameters may take."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, TypeAlias

import numpy as np

from mlbench._utils.errors import InputError, unknown_name
from mlbench.estimator.introspection import as_python

Seed: TypeAlias = int | np.random.RandomState | None


@dataclass(frozen=True)
class Constraint:
    """The values that one parameter may take. `first | second` allows the values of both.

    Parameters
    ----------
    accepts : callable
        Takes a value, and returns whether it is allowed.
    description : str
        The allowed values, in words that can follow "must be".
    choices : tuple of str, default=()
        If only a few words are allowed, these. A misspelt one then gets a suggestion.

    Examples
    --------
    >>> from mlbench import Constraint
    >>> depth = Constraint.integer(1) | Constraint.one_of(None)
    >>> depth.accepts(3), depth.accepts(None), depth.accepts(0.5)
    (True, True, False)
    >>> Constraint(lambda value: value % 2 == 1, "odd").check("width", 4)
    Traceback (most recent call last):
    mlbench._utils.errors.InputError: width must be odd, but it is 4.
    """

    accepts: Callable[[Any], bool]
    description: str
    choices: tuple[str, ...] = ()

    @classmethod
    def integer(cls, at_least: int, at_most: int | None = None) -> "Constraint":
        """Allow the integers in a range.

        Parameters
        ----------
        at_least : int
            The lowest value.
        at_most : int or None, default=None
            The highest value, if there is one.

        Returns
        -------
        Constraint
            It refuses floats and booleans.
        """
        highest = math.inf if at_most is None else at_most

        def accepts(value: Any) -> bool:
            is_integer = _is_number(value) and isinstance(value, Integral)
            return is_integer and at_least <= int(value) <= highest

        end = "or more" if at_most is None else f"to {at_most}"
        return cls(accepts, f"an integer, {at_least} {end}")

    @classmethod
    def number(
        cls,
        *,
        at_least: float | None = None,
        above: float | None = None,
        at_most: float | None = None,
        below: float | None = None,
    ) -> "Constraint":
        """Allow the finite numbers in a range.

        Parameters
        ----------
        at_least, above : float or None, default=None
            The lower bound, itself allowed or not.
        at_most, below : float or None, default=None
            The upper bound, itself allowed or not.

        Returns
        -------
        Constraint
            It takes integers too, and refuses booleans.
        """

        def accepts(value: Any) -> bool:
            return bool(
                _is_number(value)
                and (at_least is None or value >= at_least)
                and (above is None or value > above)
                and (at_most is None or value <= at_most)
                and (below is None or value < below)
            )

        bounds = {"at least": at_least, "above": above, "at most": at_most, "below": below}
        words = [f"{word} {bound:g}" for word, bound in bounds.items() if bound is not None]
        if at_least is not None and len(words) == 1:
            return cls(accepts, f"a number, {at_least:g} or more")
        return cls(accepts, f"a number {' and '.join(words)}".strip())

    @classmethod
    def one_of(cls, *values: str | bool | None) -> "Constraint":
        """Allow a few values.

        Parameters
        ----------
        *values : str, bool or None
            The values.

        Returns
        -------
        Constraint
            It does not take 0 and 1 for False and True.
        """

        def accepts(value: Any) -> bool:
            value = as_python(value)
            return any(isinstance(value, type(choice)) and value == choice for choice in values)

        words = tuple(value if isinstance(value, str) else str(value).lower() for value in values)
        only_text = all(isinstance(value, str) for value in values)
        return cls(accepts, ", or ".join(words), words if only_text else ())

    def __or__(self, other: "Constraint") -> "Constraint":
        return Constraint(
            lambda value: self.accepts(value) or other.accepts(value),
            f"{self.description}, or {other.description}",
        )

    def check(self, name: str, value: Any) -> None:
        """Refuse a value that is not allowed.

        Parameters
        ----------
        name : str
            The parameter's name, for the message.
        value : object
            Its value.

        Raises
        ------
        InputError
            If the value is not allowed.
        """
        if self.accepts(value):
            return
        if self.choices:
            raise unknown_name(name, str(value), self.choices)
        raise InputError(f"{name} must be {self.description}, but it is {value!r}.")


class EstimatorConstraint(Constraint):
    """The constraint of a parameter that also takes an estimator, written as `module:Class`."""

    def check(self, name: str, value: Any) -> None:
        try:
            super().check(name, value)
        except InputError as error:
            raise InputError(
                f"{error} Any other classifier is module:Class, or in Python an instance."
            ) from None


def constraints_of(estimator: object) -> dict[str, Constraint]:
    """Gather the `param_constraints` of an estimator's class and of its base classes."""
    gathered: dict[str, Constraint] = {}
    for cls in reversed(type(estimator).__mro__):
        gathered |= vars(cls).get("param_constraints", {})
    return gathered


def check_each_param(estimator: Any) -> None:
    """Check each parameter against its constraint, but not whether it goes with the others."""
    constraints = constraints_of(estimator)
    for name, value in estimator.get_params(deep=False).items():
        if name in constraints:
            constraints[name].check(name, value)


def _is_number(value: Any) -> bool:
    if not isinstance(value, Real) or isinstance(value, bool):
        return False
    # Larger numbers overflow as soon as a solver multiplies them.
    return bool(abs(as_python(value)) < 1e300)


NONE = Constraint.one_of(None)
COUNT = Constraint.integer(1)
POSITIVE = Constraint.number(above=0)
NON_NEGATIVE = Constraint.number(at_least=0)
SHARE = Constraint.number(above=0, below=1)
SEED = (
    Constraint.integer(0, 2**32 - 1)
    | Constraint(lambda value: isinstance(value, np.random.RandomState), "a RandomState")
    | NONE
)
