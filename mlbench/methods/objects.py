"""Methods that Python gives as classes and instances, and not as text."""

import inspect
import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from sklearn.base import clone

from mlbench._utils.errors import InputError
from mlbench.estimator.adapter import adapt
from mlbench.estimator.introspection import as_python
from mlbench.estimator.text_rows import MIX, needs_only_text
from mlbench.methods.inputs import INPUT_PREFIX, Inputs, input_keys, quoted
from mlbench.methods.own.fingerprint import Fingerprint, import_home
from mlbench.methods.own.importing import EstimatorSource
from mlbench.methods.own.method import EstimatorObject
from mlbench.methods.registry import built_in_name
from mlbench.methods.spec import (
    MethodSpec,
    check_spec,
    parse_built_in,
    parse_methods,
    spell_method,
    spell_value,
    without_repeats,
)

_PLAIN = bool | int | float | str | None


@dataclass(frozen=True)
class WithInputs:
    """A method with the settings that shape its inputs, as text. `with_inputs` makes it."""

    method: Any
    settings: Mapping[str, str]


def with_inputs(
    method: Any,
    *,
    encoder: str | os.PathLike[str] | None = None,
    columns: str | Iterable[str] | None = None,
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
    settings = {}
    if encoder is not None:
        if not isinstance(encoder, str | os.PathLike) or not os.fspath(encoder).strip():
            raise InputError(f"encoder must be a name or a folder, but it is {encoder!r:.80}.")
        settings["encoder"] = quoted(os.fspath(encoder))
    if columns is not None:
        is_one = isinstance(columns, str) or not isinstance(columns, Iterable)
        names = [str(columns)] if is_one else list(map(str, columns))
        if not names or not all(map(str.strip, names)):
            raise InputError("columns must name one column or more. Leave it out to use them all.")
        settings["columns"] = "+".join(map(quoted, sorted(names)))
    if mix is not None:
        settings[MIX] = str(mix)
    # Reading them checks them, and gives the mix the spelling that it would have if typed.
    spelt = Inputs.parse(settings).spelt()
    if MIX in spelt:
        settings[MIX] = spelt[MIX]

    if not isinstance(method, WithInputs):
        return WithInputs(method, settings)
    if repeated := settings.keys() & method.settings.keys():
        raise InputError(f"The method has its '{min(repeated)}' already. Give it once.")
    return WithInputs(method.method, {**method.settings, **settings})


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
        if hashes.setdefault(spec.name, spec.own_code_hashes()) != spec.own_code_hashes():
            raise InputError(f"Two methods are named '{spec.name}'. Name each, in a dict.")
    return without_repeats(specs)


def _checked_name(name: object) -> str:
    if not isinstance(name, str) or not name.strip():
        raise InputError(f"A method's name must be some text, but it is {name!r}.")
    return name


def _has_fit(value: object) -> bool:
    return hasattr(value, "fit")


def _specs(method: Any, name: str | None, in_process: bool) -> list[MethodSpec]:
    inputs: Mapping[str, str] = {}
    if isinstance(method, WithInputs):
        method, inputs = method.method, method.settings
    if isinstance(method, str):
        specs = parse_methods([method], _as_settings(inputs))
    elif _has_fit(method) or callable(method):
        specs = [_spec_of_object(method, name, in_process, inputs)]
    else:
        raise InputError(
            f"methods takes names, and estimators or their classes, but got {method!r:.80}."
        )
    if name is not None and len(specs) > 1:
        raise InputError(f"'{method}' is several methods, so they cannot all be named '{name}'.")
    return [replace(spec, name=name or spec.name) for spec in specs]


def _as_settings(inputs: Mapping[str, str]) -> list[str]:
    return [f"{INPUT_PREFIX}{setting}={text}" for setting, text in inputs.items()]


def _spec_of_object(
    target: Any, name: str | None, in_process: bool, input_texts: Mapping[str, str]
) -> MethodSpec:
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
    settings = {key: spell_value(value) for key, value in fixed.items()}

    built_in = built_in_name(kind)
    if built_in and not held and own_space is None:
        typed = [f"{key}={text}" for key, text in settings.items()]
        return parse_built_in(built_in, [*typed, *_as_settings(input_texts)])
    if built_in:
        own_space = target.get_search_space()
    if is_instance:
        target = clone(target)  # what it has learnt is no part of the method
        if own_space is not None:
            target.search_space = own_space
        source = EstimatorSource(source.reference, target, held)

    if needs_only_text(target) and isinstance(fixed.get("encoder"), str):
        input_texts = {"encoder": quoted(fixed["encoder"]), **input_texts}
    inputs = Inputs.parse(input_texts)
    if input_texts:
        keys = input_keys(adapt(source, {}))
        settings |= {keys[setting]: text for setting, text in inputs.spelt().items()}

    name = name or spell_method(kind.__name__, settings)
    method = EstimatorObject(source, name, in_process)
    spec = MethodSpec(name, spell_method(source.reference, settings), method, fixed, inputs=inputs)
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
