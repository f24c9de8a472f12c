"""The table that `mlbench methods` prints."""

from collections.abc import Sequence
from typing import Any

from mlbench.errors import InputError
from mlbench.methods.params import plain_params
from mlbench.methods.registry import SHORT_NAMES, SUITES, named_methods
from mlbench.methods.space import SearchRange
from mlbench.methods.spec import parse_methods
from mlbench.reports.table import Table
from mlbench.training.grids import search_space
from mlbench.training.options import PROTOCOLS


def describe_methods(texts: Sequence[str] = ()) -> list[dict[str, Any]]:
    """Describe the methods given, or else all that have names, even one that cannot be loaded."""
    if texts:
        return _describe(texts)
    described = []
    for name in named_methods():
        try:
            described += _describe([name])
        except InputError as error:
            summary = f"cannot be loaded. {str(error).rstrip('.')}"
            nothing: dict[str, Any] = {each: {} for each in PROTOCOLS}
            described.append(
                {
                    "name": name,
                    "summary": summary,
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
            "summary": spec.method.summary,
            "settings": plain_params(spec.method.build(spec.fixed)),
            "search": {protocol: in_words(search_space(spec, protocol)) for protocol in PROTOCOLS},
            "on_request": in_words(spec.optional_search_space()),
        }
        for spec in parse_methods(texts)
    ]


def methods_table(methods: Sequence[dict[str, Any]]) -> Table:
    """Make a table with a row for each method."""
    rows = [[each["name"], ", ".join(each["search"]["tuned"]), each["summary"]] for each in methods]
    notes = [f"Suite norms: {', '.join(SUITES['norms'])}. Suite all: every built-in method."]
    for short in SHORT_NAMES:
        notes.append(f"{short} is short for {parse_methods([short])[0].specification}.")
    notes.append("`mlbench methods NAME` lists a method's settings and search spaces.")
    return Table(["method", "tunes", "is"], rows, notes=notes)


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
