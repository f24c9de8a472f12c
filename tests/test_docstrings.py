"""`help()` is enough: each public name lists its parameters, and has an example that runs."""

import doctest
import inspect
import re

import pytest

import mlbench

PUBLIC = {name: getattr(mlbench, name) for name in mlbench.__all__}
# Functions return these, and users do not call them.
RETURNED = {"CheckResult", "Comparison", "Curve", "InputError", "Inspection", "Model", "Results"}
METHODS = {
    member.__qualname__: member
    for public in PUBLIC.values()
    if inspect.isclass(public)
    for name, member in inspect.getmembers(public, lambda m: inspect.isroutine(m) and callable(m))
    if name[0] != "_" and getattr(member, "__module__", "").startswith("mlbench")
}


@pytest.mark.parametrize("name", [*sorted(PUBLIC.keys() - RETURNED), *METHODS])
def test_every_parameter_has_an_entry(name):
    public = (PUBLIC | METHODS)[name]
    text = inspect.cleandoc(public.__doc__) if name in PUBLIC else inspect.getdoc(public)
    section = re.search(r"^Parameters\n-+\n(.*?)(?=^\w[\w ]*\n---|\Z)", text, re.M | re.S)
    entries = re.findall(r"^(\S.*?) : .+\n +\S", section[1], re.M) if section else []
    described = {each.strip("* ") for entry in entries for each in entry.split(",")}
    assert described == set(inspect.signature(public).parameters) - {"self"}


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", [*PUBLIC, *(n for n in METHODS if ">>>" in (METHODS[n].__doc__ or ""))]
)
def test_the_example_runs(name):
    text = (PUBLIC | METHODS)[name].__doc__
    example = doctest.DocTestParser().get_doctest(text, {"__name__": "__main__"}, name, None, 0)
    runner = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS)
    assert example.examples, "Give its docstring an Examples section."
    assert runner.run(example).failed == 0
