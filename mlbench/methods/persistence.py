"""Turning a fitted estimator into a tree of plain values, and back, without pickle."""

import inspect
import sys
from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.state import decode, encode
from mlbench.methods.own.importing import look_in_current_folder
from mlbench.methods.registry import METHODS, class_reference, named_methods, registered_name


def export_estimator(estimator: MultiLabelClassifier) -> dict[str, Any]:
    """Describe an estimator, and any others among its parameters or in its state, by plain values.

    The tree has its "kind" (a method's name, or else "module:Class"), its "parameters", and its
    "state", which is None if it is not fitted. A value that only pickle could save is refused.
    """
    cls = type(estimator)

    def encode_each(values: Mapping[str, Any]) -> dict[str, Any]:
        return {
            name: encode(value, f"{cls.__name__}.{name}", export_estimator)
            for name, value in values.items()
        }

    fitted = hasattr(estimator, "classes_")
    return {
        "kind": registered_name(cls) or class_reference(cls),
        "parameters": encode_each(estimator.get_params(deep=False)),
        "state": encode_each(estimator.get_state()) if fitted else None,
    }


def restore_estimator(
    tree: Mapping[str, Any], trusted: Iterable[type | str] | type | str = ()
) -> MultiLabelClassifier:
    """Make the estimator that `export_estimator` described.

    The tree cannot choose what is imported. Beside the built-in and the registered methods, only
    the `trusted` classes or "module:Class" texts are made, and any other raises InputError. A
    damaged tree raises LookupError, TypeError, ValueError or AttributeError.
    """
    allowed = _as_trusted_list(trusted)

    def restore(member: Mapping[str, Any]) -> MultiLabelClassifier:
        return restore_estimator(member, allowed)

    def decode_each(values: Mapping[str, Any]) -> dict[str, Any]:
        return {name: decode(value, restore) for name, value in values.items()}

    cls = _find_class(tree["kind"], allowed)
    estimator = with_parameters(cls, decode_each(tree["parameters"]))
    if tree["state"] is not None:
        estimator.check_params()
        estimator.set_state(decode_each(tree["state"]))
    return estimator


def with_parameters(cls: type, parameters: Mapping[str, Any]) -> Any:
    """Make a saved estimator or step, unless a later version saved it with a new parameter."""
    known = inspect.signature(cls).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in known.values())
    for name in parameters:
        if name not in known and not takes_any:
            raise InputError(
                f"The model needs a {cls.__name__} with the parameter '{name}', which this one "
                "lacks. Upgrade mlbench, or the package that has the class."
            )
    return cls(**parameters)


def _as_trusted_list(trusted: Any) -> list[type | str]:
    is_several = isinstance(trusted, Iterable) and not isinstance(trusted, type | str)
    entries = list(trusted) if is_several else [trusted]
    if not all(isinstance(entry, type | str) for entry in entries):
        raise InputError(f'trusted takes classes or "module:Class" texts, and not {trusted!r}.')
    return entries


def _find_class(kind: str, trusted: list[type | str]) -> type[MultiLabelClassifier]:
    if ":" in kind:
        found = _trusted_class(kind, trusted)
    else:
        # Looking for other methods reads the metadata of every installed package.
        method = METHODS.get(kind) or named_methods().get(kind)
        if method is None:
            raise InputError(
                f"The model needs the method '{kind}', which is not installed. Install the "
                "package that registers it, or upgrade mlbench."
            )
        found = type(method.build({}))
    if not (isinstance(found, type) and issubclass(found, MultiLabelClassifier)):
        raise InputError(f"{kind} is not a subclass of mlbench.MultiLabelClassifier.")
    return found


def _trusted_class(reference: str, trusted: list[type | str]) -> Any:
    """Find the class `module:Class`, and import it only if the user has named it."""
    for entry in trusted:
        if isinstance(entry, type) and class_reference(entry) == reference:
            return entry
    module, _, name = reference.partition(":")
    if module == "__main__" or "<locals>" in name:
        if reference in trusted and hasattr(sys.modules.get(module), name):
            return resolve_name(reference)
        raise InputError(
            f"The model needs the class {reference}, which a script, a notebook or a function "
            "defined, so it cannot be imported. Load the model there, with "
            f"load_model(path, trusted=[{name.rpartition('.')[2]}]), or move the class to the top "
            "level of a module and train again."
        )
    if reference not in trusted:
        remedy = option("trust", reference, keyword="trusted")
        raise InputError(
            f"The model needs the class {reference}, and importing a class runs its code. If you "
            f"trust that code, add {remedy}."
        )
    look_in_current_folder()
    try:
        return resolve_name(reference)
    except (Exception, SystemExit) as error:  # the user's code can raise anything
        raise InputError(
            f"The model's class {reference} cannot be imported ({type(error).__name__}: {error}). "
            "Install its module, or work in its folder."
        ) from None
