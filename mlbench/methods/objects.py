"""Methods that Python gives as classes and instances, and not as text."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from sklearn.base import clone

from mlbench._utils.errors import InputError
from mlbench.estimator.introspection import as_python
from mlbench.estimator.text_rows import MIX, needs_only_text
from mlbench.methods.inputs import Inputs
from mlbench.methods.own.fingerprint import Fingerprint, import_home
from mlbench.methods.own.importing import EstimatorSource
from mlbench.methods.own.method import EstimatorObject
from mlbench.methods.registry import built_in_name
from mlbench.methods.spec import (
    MethodSpec,
    check_spec,
    parse_built_in,
    parse_methods,
    spell_value,
    without_repeats,
)

_PLAIN = bool | int | float | str | None


@dataclass(frozen=True)
class WithInputs:
    """A method with the settings that shape its inputs. `with_inputs` makes it."""

    method: Any
    inputs: Inputs


def with_inputs(
    method: Any,
    *,
    encoder: str | os.PathLike[str] | None = None,
    columns: str | Iterable[str] = (),
    mix: float | None = None,
) -> WithInputs:
    """Give a class or an estimator what `encoder=`, `columns=` and `mix=` give a method's name.

    Parameters
    ----------
    method : str, class or estimator
        A method, as `run` takes it.
    encoder : str or path, optional
        A pretrained encoder, through which it also sees the text: a name on Hugging Face, or a
        folder.
    columns : str or list of str, optional
        The only columns that it sees.
    mix : float, optional
        The vectors' share of the text's weight: 0 for TF-IDF alone, and 1 for the vectors alone.
        By default the training rows choose it.

    Returns
    -------
    object
        A method for `run` or `train`.

    Examples
    --------
    >>> import mlbench
    >>> import pandas as pd
    >>> from sklearn.linear_model import Ridge
    >>> frame = pd.DataFrame({"size": [1, 2, 8, 9] * 10, "noise": range(40)})
    >>> data = mlbench.Dataset.from_arrays(frame, frame[["size"]] > 5)
    >>> method = mlbench.with_inputs(Ridge(), columns="size")
    >>> mlbench.run(method, data, progress=False).to_frame()["method"][0]
    'Ridge:columns=size'
    """
    names = [columns] if isinstance(columns, str) else list(map(str, columns))
    share = Inputs.parse({} if mix is None else {MIX: str(mix)}).mix
    name = None if encoder is None else os.fspath(encoder)
    return WithInputs(method, Inputs(tuple(sorted(set(names))), name, share))


def specs_of(methods: object, in_process: bool = False) -> list[MethodSpec]:
    """Read a name, class or instance, a list of them, or a dict of them by their names."""
    named: list[tuple[str | None, Any]]
    if isinstance(methods, Mapping):
        named = [(_checked_name(name), method) for name, method in methods.items()]
    elif isinstance(methods, Iterable) and not isinstance(methods, str) and not _has_fit(methods):
        named = [(None, method) for method in methods]
    else:
        named = [(None, methods)]
    if not named:
        raise InputError('methods is empty. Give at least one, such as "ml-fro".')

    specs = []
    for name, method in named:
        specs += _specs(method, name, in_process)
    hashes: dict[str, dict[str, str]] = {}
    for spec in specs:
        if hashes.setdefault(spec.name, spec.code_hashes()) != spec.code_hashes():
            raise InputError(f"Two methods are named '{spec.name}'. Name each, in a dict.")
    return without_repeats(specs)


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A method's name must be some text, but it is {name!r}.")
    return name


def _has_fit(value: object) -> bool:
    return hasattr(value, "fit")


def _specs(method: Any, name: str | None, in_process: bool) -> list[MethodSpec]:
    if isinstance(method, WithInputs):
        specs = [_given(spec, method.inputs) for spec in _specs(method.method, None, in_process)]
    elif isinstance(method, str):
        specs = parse_methods([method])
    elif _has_fit(method) or callable(method):
        specs = [_spec_of_object(method, name, in_process)]
    else:
        raise InputError(
            f"methods takes names, and estimators or their classes, but got {method!r:.80}."
        )
    if name is not None and len(specs) > 1:
        raise InputError(f"'{method}' is several methods, so they cannot all be named '{name}'.")
    return [replace(spec, name=name or spec.name) for spec in specs]


def _given(spec: MethodSpec, inputs: Inputs) -> MethodSpec:
    """Add these inputs to a method's, and to its name and its specification."""
    added = inputs.spelt()
    for key in added.keys() & spec.inputs.spelt().keys():
        raise InputError(f"{spec.name} has its '{key}' already. Give it once.")
    merged = replace(spec.inputs, **{key: getattr(inputs, key) for key in added})
    name, specification = (_with_settings(text, added) for text in (spec.name, spec.specification))
    return replace(spec, name=name, specification=specification, inputs=merged)


def _with_settings(text: str, added: Mapping[str, str]) -> str:
    """Add settings to a method's spelling, in the order that they would have if typed."""
    before_first_value, _, _ = text.partition("=")
    method = before_first_value.rpartition(":")[0] if "=" in text else text
    settings = list(filter(None, text[len(method) + 1 :].split(",")))
    settings += [f"{key}={value}" for key, value in added.items()]
    settings.sort(key=lambda setting: setting.partition("=")[0])
    return f"{method}:{','.join(settings)}" if settings else method


def _spec_of_object(target: Any, name: str | None, in_process: bool) -> MethodSpec:
    """Describe a class, a function that returns an estimator, or an instance.

    An instance's settings that differ from its class's defaults are not tuned.
    """
    is_instance = _has_fit(target) and not isinstance(target, type)
    kind = type(target) if is_instance or not hasattr(target, "__qualname__") else target
    home = import_home(kind)
    source = EstimatorSource(f"{home}:{kind.__qualname__}" if home else kind.__name__, target)

    changed, own_space = {}, None
    if is_instance:
        # A space that was put on the instance is meant to be searched, whatever its settings are.
        own_space = getattr(target, "__dict__", {}).get("search_space")
        changed = _changed_settings(source.create())
        changed = {key: value for key, value in changed.items() if key not in (own_space or ())}
    # Plain values go into the method's name. Any other object is part of its fingerprint.
    fixed = {key: changed[key] for key in sorted(changed) if isinstance(changed[key], _PLAIN)}
    held = sorted(changed.keys() - fixed)
    settings = [f"{key}={spell_value(value)}" for key, value in fixed.items()]

    built_in = built_in_name(kind)
    if built_in and not held and own_space is None:
        return parse_built_in(built_in, settings)
    if built_in:
        own_space = target.get_search_space()
    if is_instance:
        target = clone(target)  # what it has learnt is no part of the method
        if own_space is not None:
            target.search_space = own_space
        source = EstimatorSource(source.reference, target, held)

    suffix = f":{','.join(settings)}" if settings else ""
    name = name or f"{kind.__name__}{suffix}"
    method = EstimatorObject(source, name, in_process)
    inputs = Inputs(encoder=getattr(target, "encoder", None) if needs_only_text(target) else None)
    spec = MethodSpec(name, f"{source.reference}{suffix}", method, fixed, inputs=inputs)
    try:
        check_spec(spec)
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return spec


def _changed_settings(estimator: Any) -> dict[str, Any]:
    """Find the settings, nested ones too, that differ from the defaults of their classes."""
    settings = estimator.get_params()
    # Cached for this call alone, since a class can be edited in place.
    defaults_of: Callable[[type], dict[str, Any]] = cache(_defaults)
    changed = {}
    for key, value in settings.items():
        parent, _, own_name = key.rpartition("__")
        owner = settings.get(parent) if parent else estimator
        value = as_python(value)
        defaults = defaults_of(type(owner))
        if own_name in defaults:
            is_changed = not _same(value, defaults[own_name])
        else:
            # It is one of **kwargs, or else a pipeline's step, which `steps` covers.
            is_changed = isinstance(value, _PLAIN)
        if is_changed:
            changed[key] = value
    return changed


def _defaults(kind: type) -> dict[str, Any]:
    """Return a class's default settings. Its signature lacks those that go to a parent."""
    try:
        return dict(kind().get_params(deep=False))
    except Exception:  # it may need arguments, and the user's code can raise anything
        parameters = inspect.signature(kind).parameters
        return {name: parameter.default for name, parameter in parameters.items()}


def _same(value: Any, default: Any) -> bool:
    """Unlike `==`, this tells 1 from 1.0, which are a count and a share to some settings."""
    return Fingerprint(value).sha256 == Fingerprint(default).sha256
