"""The table that `mlbench methods` prints."""

from collections.abc import Sequence
from typing import Any

from mlbench._utils.errors import InputError
from mlbench.analysis.kinds import OTHER, family_of
from mlbench.estimator.introspection import plain_params
from mlbench.estimator.space import SearchRange
from mlbench.methods.registry import FAMILIES, SHORT_NAMES, SUITES, named_methods
from mlbench.methods.spec import MethodSpec, parse_methods
from mlbench.reports.tables.base import Table
from mlbench.training.options import PROTOCOLS
from mlbench.training.tuning import search_space

_INPUTS = (
    "Any method takes columns=A+B, to see only those columns, and encoder=MODEL, to see text "
    "through a pretrained encoder too."
)


def describe_methods(texts: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Describe the methods given, or else all that have names, even one that cannot be loaded."""
    if texts:
        return _describe(texts)
    described = []
    for name in [*named_methods(), *SHORT_NAMES]:
        try:
            described += _describe([name])
        except InputError as error:
            described.append(_describe_unloadable(name, error))
    return described


def _describe_unloadable(name: str, error: InputError) -> dict[str, Any]:
    return {
        "name": name,
        "summary": f"cannot be loaded. {str(error).rstrip('.')}",
        "family": OTHER,
        "settings": {},
        "search": {protocol: {} for protocol in PROTOCOLS},
        "on_request": {},
    }


def _describe(texts: Sequence[str]) -> list[dict[str, Any]]:
    def in_words(space: dict[str, SearchRange]) -> dict[str, str]:
        return {name: values.description for name, values in space.items()}

    described = []
    for spec in parse_methods(texts):
        description = {
            "name": spec.name,
            "summary": _summary(spec),
            "family": family_of(spec.name),
            "settings": plain_params(spec.method.build(spec.fixed)),
            "search": {protocol: in_words(search_space(spec, protocol)) for protocol in PROTOCOLS},
            "on_request": in_words(spec.optional_search_space()),
        }
        described.append(description)
    return described


def _summary(spec: MethodSpec) -> str:
    name = spec.name.partition(":")[0]
    if name in SHORT_NAMES:
        return f"short for {parse_methods([name])[0].specification}"
    return spec.method.summary


def methods_table(methods: Sequence[dict[str, Any]]) -> Table:
    """Make a table with a row for each method, family by family, and say when to use each."""
    by_family = (name for names, _ in FAMILIES.values() for name in names)
    places = {name: at for at, name in enumerate(by_family)}
    ordered = sorted(methods, key=lambda method: places.get(method["name"], len(places)))
    rows = [
        [method["family"], method["name"], method["summary"], ", ".join(method["search"]["tuned"])]
        for method in ordered
    ]
    text = [f"{family.capitalize()}: {use}." for family, (_, use) in FAMILIES.items()]
    for suite, names in SUITES.items():
        members = "every built-in method but fine-tune" if suite == "all" else ", ".join(names)
        text.append(f"Suite {suite}: {members}.")
    text.append(_INPUTS)
    text.append("`mlbench methods NAME` lists a method's settings and search spaces.")
    return Table(["family", "method", "is", "tunes"], rows, text=text)


def settings_table(method: dict[str, Any]) -> Table:
    """Make a table of what each protocol gives each setting, unless the user fixes it."""
    rows = []
    for setting, default in method["settings"].items():
        spaces = [method["search"][protocol] for protocol in PROTOCOLS]
        rows.append([setting, *(space.get(setting, str(default)) for space in spaces)])
    text = [
        f"{setting}=tune searches {values}."
        for setting, values in method["on_request"].items()
        if setting not in method["search"]["tuned"]
    ]
    title = f"{method['name']}: {method['summary']}"
    return Table(["setting", *PROTOCOLS], rows, title, text=text)
