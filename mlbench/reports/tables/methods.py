"""The table that `mlbench methods` prints."""

from collections.abc import Sequence
from typing import Any

from mlbench._utils.errors import InputError
from mlbench.analysis.verdicts.kinds import OTHER, family_of
from mlbench.estimator.params import plain_params
from mlbench.estimator.space import SearchRange
from mlbench.methods.registry import FAMILIES, SHORT_NAMES, SUITES, named_methods
from mlbench.methods.spec import MethodSpec, parse_methods
from mlbench.reports.tables.table import Table
from mlbench.training.grids import search_space
from mlbench.training.options import PROTOCOLS


def describe_methods(texts: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Describe the methods given, or else all that have names, even one that cannot be loaded."""
    if texts:
        return _describe(texts)
    described = []
    for name in [*named_methods(), *SHORT_NAMES]:
        try:
            described += _describe([name])
        except InputError as error:
            summary = f"cannot be loaded. {str(error).rstrip('.')}"
            nothing: dict[str, Any] = {each: {} for each in PROTOCOLS}
            described.append(
                {
                    "name": name,
                    "summary": summary,
                    "family": OTHER,
                    "settings": {},
                    "search": nothing,
                    "on_request": {},
                }
            )
    return described


def _describe(texts: Sequence[str]) -> list[dict[str, Any]]:
    def in_words(space: dict[str, SearchRange]) -> dict[str, str]:
        return {name: values.description for name, values in space.items()}

    return [
        {
            "name": spec.name,
            "summary": _summary(spec),
            "family": family_of(spec.name),
            "settings": plain_params(spec.method.build(spec.fixed)),
            "search": {protocol: in_words(search_space(spec, protocol)) for protocol in PROTOCOLS},
            "on_request": in_words(spec.optional_search_space()),
        }
        for spec in parse_methods(texts)
    ]


def _summary(spec: MethodSpec) -> str:
    if (short := spec.name.partition(":")[0]) in SHORT_NAMES:
        return f"short for {parse_methods([short])[0].specification}"
    return spec.method.summary


def methods_table(methods: Sequence[dict[str, Any]]) -> Table:
    """Make a table with a row for each method, family by family, and say when to use each."""
    by_family = (name for names, _ in FAMILIES.values() for name in names)
    places = {name: at for at, name in enumerate(by_family)}
    ordered = sorted(methods, key=lambda each: places.get(each["name"], len(places)))
    rows = [
        [each["family"], each["name"], each["summary"], ", ".join(each["search"]["tuned"])]
        for each in ordered
    ]
    notes = [f"{family.capitalize()}: {use}." for family, (_, use) in FAMILIES.items()]
    notes += [
        f"Suite {suite}: {'every built-in method' if suite == 'all' else ', '.join(names)}."
        for suite, names in SUITES.items()
    ]
    notes.append("`mlbench methods NAME` lists a method's settings and search spaces.")
    return Table(["family", "method", "is", "tunes"], rows, notes=notes)


def settings_table(method: dict[str, Any]) -> Table:
    """Make a table of what each protocol gives each setting, unless the user fixes it."""
    rows = [
        [setting, *(method["search"][each].get(setting, str(default)) for each in PROTOCOLS)]
        for setting, default in method["settings"].items()
    ]
    notes = [
        f"{setting}=tune searches {values}."
        for setting, values in method["on_request"].items()
        if setting not in method["search"]["tuned"]
    ]
    title = f"{method['name']}: {method['summary']}"
    return Table(["setting", *PROTOCOLS], rows, title, notes=notes)
