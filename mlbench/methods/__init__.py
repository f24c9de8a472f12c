"""The methods, as scikit-learn estimators. `registry` names them."""

from typing import Any


def __getattr__(name: str) -> Any:
    """Import a built-in method's class on first use."""
    if name[:1].isupper():
        from mlbench.methods.registry import METHODS

        for method in METHODS.values():
            if method.class_reference.endswith(f":{name}"):
                return method.estimator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
