"""Finding the user's own estimator from text such as `my_module:MyEstimator`."""

from collections.abc import Mapping, Sequence
from typing import Any

from sklearn.base import clone

from mlbench._utils.errors import InputError, unknown_name
from mlbench.estimator.base import MultiLabelClassifier, is_users_own
from mlbench.methods.own.importing import describe_error, import_users_module


class EstimatorSource:
    """An estimator's class, a function that returns one, or a configured instance.

    `reference` names it in messages. The settings in `held` are never searched.
    """

    def __init__(self, reference: str, target: Any, held: Sequence[str] = ()) -> None:
        self.reference, self.target, self.held = reference, target, held
        needed = ("fit", "predict", "get_params", "set_params")
        if lacking := [name for name in needed if not hasattr(self.create(), name)]:
            raise InputError(
                f"{reference} is not a scikit-learn estimator: it has no {', '.join(lacking)}. "
                "Derive it from sklearn.base.BaseEstimator, and give it fit and predict."
            )
        try:
            self.create().get_params()
        except (Exception, SystemExit) as error:  # the user's code can raise anything
            raise InputError(
                f"{reference} cannot list its settings ({type(error).__name__}: {error}). Its "
                "__init__ must store each argument under the argument's own name."
            ) from None

    def create(self) -> Any:
        """Make a new estimator with its default settings."""
        try:
            if hasattr(self.target, "get_params") and not isinstance(self.target, type):
                return clone(self.target)
            return self.target()
        except (Exception, SystemExit) as error:  # the user's code can raise anything
            raise InputError(
                f"{self.reference} could not be made with no arguments ({describe_error(error)}). "
                "Give each a default, or name a function that returns the estimator."
            ) from None

    def search_space(self) -> Any:
        """Return the `search_space` of the named object, or else of the estimator that it gives."""
        own = None if isinstance(self.target, type) else _users_space(self.target)
        space = own or _users_space(self.create())
        if self.held and isinstance(space, Mapping):
            return {name: values for name, values in space.items() if name not in self.held}
        return space


def _users_space(holder: Any) -> Any:
    """Ignore a space that comes from a built-in method, since only what the user lists is tuned."""
    is_inherited = (
        isinstance(holder, MultiLabelClassifier)
        and "search_space" not in vars(holder)
        and not is_users_own(holder, "search_space")
    )
    return {} if is_inherited else getattr(holder, "search_space", {})


class Reference(str):
    """A setting's value `module:name`, which stands for the user's estimator."""

    def create(self) -> Any:
        """Make the estimator, with the search space that the user gave it."""
        source = import_source(str(self))
        estimator = source.create()
        if space := source.search_space():
            estimator.__dict__["search_space"] = space
        return estimator


def import_source(reference: str) -> EstimatorSource:
    """Find the object that `module:name` stands for."""
    module_name, _, attribute = reference.partition(":")
    target = import_users_module(module_name)
    for part in attribute.split("."):
        if not hasattr(target, part):
            public = getattr(target, "__all__", None) or [
                name for name, value in vars(target).items() if callable(value)
            ]
            raise unknown_name(f"name in {module_name}", part, public)
        target = getattr(target, part)
    return EstimatorSource(reference, target)
