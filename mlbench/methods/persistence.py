"""Turning a fitted estimator into a tree of plain values, and back, without pickle."""

import inspect
import sys
from collections.abc import Iterable, Mapping
from pkgutil import resolve_name
from typing import Any, cast

from mlbench._utils.errors import InputError
from mlbench._utils.wording import option
from mlbench.estimator.base import MultiLabelClassifier, shape_state
from mlbench.estimator.state import decode, encode
from mlbench.methods.own.importing import look_in_current_folder
from mlbench.methods.registry import METHODS, class_reference, named_methods, registered_name

# Format version 1 stored each attribute without its underscores. These had a leading one.
_PRIVATE_IN_VERSION_1 = ("rows", "labels", "weights", "intercepts", "coupling")


def export_estimator(estimator: MultiLabelClassifier) -> dict[str, Any]:
    """Describe an estimator by plain values.

    Parameters
    ----------
    estimator : MultiLabelClassifier
        The estimator. Others among its parameters or in its state are described too.

    Returns
    -------
    dict
        Its "kind" (a method's name, or else "module:Class"), its "parameters", and its "state",
        which is None if it is not fitted.

    Raises
    ------
    InputError
        If it holds a value that only pickle could save.

    Examples
    --------
    >>> from mlbench import Prior
    >>> export_estimator(Prior().fit([[0], [1]], [[1, 0], [1, 1]]))["kind"]
    'prior'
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

    Parameters
    ----------
    tree : dict
        The description. It cannot choose what is imported.
    trusted : iterable of classes or "module:Class" texts, default=()
        The classes that may be made, beside the built-in and the registered methods.

    Returns
    -------
    MultiLabelClassifier
        The estimator, ready to predict.

    Raises
    ------
    InputError
        If the tree needs any other class. A damaged tree raises LookupError, TypeError,
        ValueError or AttributeError.

    Examples
    --------
    >>> from mlbench import Prior
    >>> tree = export_estimator(Prior().fit([[0], [1]], [[1, 0], [1, 1]]))
    >>> restore_estimator(tree).predict_proba([[5]])
    array([[1. , 0.5]])
    """
    is_several = isinstance(trusted, Iterable) and not isinstance(trusted, type | str)
    allowed: list[Any] = list(cast(Iterable[Any], trusted)) if is_several else [trusted]
    if not all(isinstance(each, type | str) for each in allowed):
        raise InputError(f'trusted takes classes or "module:Class" texts, and not {trusted!r}.')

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
    """Make a saved estimator or step, whose class may have gained parameters since this version."""
    known = inspect.signature(cls).parameters
    if not any(each.kind is each.VAR_KEYWORD for each in known.values()):
        for name in parameters:
            if name not in known:
                raise InputError(
                    f"The model needs a {cls.__name__} with the parameter '{name}', which this one "
                    "lacks. Upgrade mlbench, or the package that has the class."
                )
    return cls(**parameters)


def restore_version_1(
    name: str,
    parameters: Mapping[str, Any],
    arrays: Mapping[str, Any],
    n_features: int,
    n_labels: int,
) -> MultiLabelClassifier:
    """Make the estimator of a model file of format version 1, whose state is flat.

    Parameters
    ----------
    name : str
        The built-in method's name.
    parameters : dict
        Its parameters.
    arrays : dict
        The file's arrays and sparse matrices, without the prefix "model.".
    n_features, n_labels : int
        The numbers of features and of labels that it was fitted to.

    Returns
    -------
    MultiLabelClassifier
        The estimator, ready to predict.

    Examples
    --------
    >>> import numpy as np
    >>> restore_version_1("prior", {}, {"frequencies": np.array([0.9, 0.2])}, 1, 2).predict([[5]])
    array([[1, 0]]...)
    """
    estimator = METHODS[name].build(dict(parameters))
    estimator.check_params()
    state = shape_state(n_features, n_labels)
    if name == "random-forest":
        state["trees"] = arrays
    else:
        for key, value in arrays.items():
            if "." not in key:
                state[f"_{key}" if key in _PRIVATE_IN_VERSION_1 else f"{key}_"] = value
    if name == "max-margin":
        for member in ("regressor", "classifier"):
            weights = {key: arrays[f"{member}.{key}"] for key in ("coef", "intercept")}
            state[f"{member}_"] = restore_version_1("ml-fro", {}, weights, n_features, n_labels)
    estimator.set_state(state)
    return estimator


def _find_class(kind: str, trusted: list[type | str]) -> type[MultiLabelClassifier]:
    found: Any
    if ":" in kind:
        found = _trusted_class(kind, trusted)
    elif method := named_methods().get(kind):
        found = type(method.build({}))
    else:
        raise InputError(
            f"The model needs the method '{kind}', which is not installed. Install the package "
            "that registers it, or upgrade mlbench."
        )
    if not (isinstance(found, type) and issubclass(found, MultiLabelClassifier)):
        raise InputError(f"{kind} is not a subclass of mlbench.MultiLabelClassifier.")
    return found


def _trusted_class(reference: str, trusted: list[type | str]) -> Any:
    for each in trusted:
        if isinstance(each, type) and class_reference(each) == reference:
            return each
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
