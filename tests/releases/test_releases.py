"""Whatever a release offered is still offered. Its description is never rewritten."""

import json
from pathlib import Path

import pytest

from tests.releases import surface


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*.json")), ids=lambda path: path.stem)
def release(request):
    return json.loads(request.param.read_text(encoding="utf-8"))


# Defaults that were changed on purpose. CHANGELOG.md has the step that restores each.
NEW_DEFAULTS = {
    ("compare", "--missing"): "auto",
    ("report", "--missing"): "auto",
    ("compare", "missing"): "'auto'",
}


def lost(then, now):
    return {name: gone for name in then if (gone := set(then[name]) - set(now.get(name, ())))}


def test_commands_keep_their_flags_defaults_and_choices(release):
    now = surface.commands()
    assert lost(release["commands"], now) == {}
    for command, flags in release["commands"].items():
        for flag, then in flags.items():
            current = now[command][flag]
            kept = [choice for choice in then["choices"] if choice in current["choices"]]
            default = NEW_DEFAULTS.get((command, flag), then["default"])
            assert current | {"choices": kept} == then | {"default": default}, (command, flag)
        assert not any(now[command][flag]["required"] for flag in now[command].keys() - flags)


def test_every_call_that_worked_still_binds_alike(release):
    now = surface.signatures()
    for name, then in release["signatures"].items():
        positional = [each[0] for each in then if each[1] == "POSITIONAL_OR_KEYWORD"]
        kinds = {parameter: kind for parameter, kind, _ in now[name]}
        for old, (new, kind, _) in zip(positional, now[name][: len(positional)], strict=True):
            # A parameter may become two: one that has its position, and one that has its name.
            is_split = (kind, kinds.get(old)) == ("POSITIONAL_ONLY", "KEYWORD_ONLY")
            assert is_split or (new, kind) == (old, "POSITIONAL_OR_KEYWORD"), name
        defaults = {parameter: default for parameter, _, default in now[name]}
        for parameter, _, default in then:
            current = defaults.pop(parameter)
            expected = NEW_DEFAULTS.get((name, parameter), default)
            assert expected is None or current == expected, (name, parameter)
        assert None not in defaults.values(), f"{name} needs a new argument"


def test_objects_keep_their_attributes(release):
    assert lost(release["attributes"], surface.attributes()) == {}


def test_json_keeps_its_keys(release):
    assert lost(release["json_keys"], surface.json_keys()) == {}


def test_generated_datasets_keep_their_content(release):
    assert {name: surface.dataset(name) for name in release["generated"]} == release["generated"]


def test_real_datasets_keep_their_content(release, real_data):
    assert {name: surface.dataset(name) for name in release["real"]} == release["real"]


def test_stored_samples_are_never_rewritten(release):
    assert release["samples"].items() <= surface.samples().items()
