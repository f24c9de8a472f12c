"""Flags, experiment files and keywords are three spellings of the same options."""

import inspect
import re
from pathlib import Path

import numpy as np
import pytest

import mlbench as package
from mlbench import InputError
from mlbench.analysis.options import ComparisonOptions
from mlbench.api.compare import OneMetric
from mlbench.api.printout import PrintoutOptions, ReportOptions
from mlbench.api.train import TrainToFileOptions
from mlbench.cli import main
from mlbench.data.readers.options import Reading
from mlbench.runs.options.models import Execution, RunOptions, TrainingChoices, TrainOptions
from mlbench.training.options import OVERRIDABLE

MODELS_OF_COMMANDS = {
    "run": (RunOptions, Execution, Reading),
    "train": (TrainToFileOptions, Reading),
    "compare": (PrintoutOptions,),
    "report": (ReportOptions,),
}


def fields(*models):
    return {name: field for model in models for name, field in model.model_fields.items()}


@pytest.mark.parametrize(
    ("command", "in_no_model", "without_flag"),
    [
        ("run", "file methods datasets test dry_run mirror output_format", "progress"),
        ("train", "methods datasets test jobs mirror output_format", ""),
        ("compare", "paths output_format", "format"),
        ("report", "paths", ""),
    ],
)
def test_every_flag_is_a_field_and_every_field_a_flag(command, in_no_model, without_flag):
    flags = {parameter.name for parameter in main.commands[command].params}
    known = fields(*MODELS_OF_COMMANDS[command]).keys()
    assert (flags - known, known - flags) == (set(in_no_model.split()), set(without_flag.split()))


@pytest.mark.parametrize("command", MODELS_OF_COMMANDS)
def test_help_gives_each_field_its_flag_its_choices_and_its_default(command, monkeypatch):
    monkeypatch.setattr("mlbench._utils.options.dialect", lambda: "flags")
    for model in MODELS_OF_COMMANDS[command]:
        needed = {"out": "a.model"} if command == "train" and model is not Reading else {}
        for flag in main.commands[command].params:
            if flag.name not in model.model_fields:
                continue
            assert model.spelling(flag.name) in flag.opts
            if re.fullmatch(r"\[[a-z+|-]+\]", flag.metavar or ""):
                for choice in flag.metavar.strip("[]").split("|"):
                    checked = getattr(model.of(**needed | {flag.name: choice}), flag.name)
                    assert checked in (choice, (choice,))
            stated = re.search(r"\[default: (\S+)\]", flag.help)
            default = model.model_fields[flag.name].default
            if stated and default is not None:
                given = [stated[1]] if flag.multiple else stated[1]
                assert getattr(model.of(**needed | {flag.name: given}), flag.name) == default


@pytest.mark.parametrize(
    ("function", "models", "in_no_model", "without_keyword"),
    [
        (package.run, (RunOptions, Execution), "methods datasets vocabulary", ""),
        (package.train, (TrainOptions,), "method dataset vocabulary jobs progress", ""),
        (package.compare, (ComparisonOptions, OneMetric), "scores", "metrics metric_title"),
    ],
)
def test_every_keyword_is_a_field_with_its_default(function, models, in_no_model, without_keyword):
    keywords, known = inspect.signature(function).parameters, fields(*models)
    assert keywords.keys() - known == set(in_no_model.split())
    assert known.keys() - keywords == set(without_keyword.split())
    for name in known.keys() & keywords.keys():
        assert keywords[name].default in (None, known[name].default)


def test_a_record_lists_every_choice_that_departs_from_the_protocol():
    assert set(OVERRIDABLE) == TrainingChoices.model_fields.keys()


def test_one_mistake_is_named_as_each_caller_spelt_it(mlbench):
    cause = "expected a whole number from 0 to 4,294,967,295, not '-1'."
    assert f"--seed: {cause}" in mlbench("run", "-m", "prior", "--seed=-1", status=2).stderr
    Path("e.yaml").write_text("methods: prior\ndatasets: digits-few\nseeds:\n  - 0\n  - -1\n")
    assert f"e.yaml, line 5: seeds: {cause}" in mlbench("run", "e.yaml", status=2).stderr
    with pytest.raises(InputError, match=f"^seeds: {cause}$"):
        package.run("prior", "digits-few", seeds=[0, "-1"])


def test_all_of_a_calls_mistakes_come_at_once_but_only_the_first_twenty():
    with pytest.raises(InputError) as raised:
        package.run("prior", "digits-few", scale="row", seeds=range(-30, 0))
    lines = str(raised.value).splitlines()
    assert "Did you mean 'rows'" in lines[0]
    assert (len(lines), lines[-1]) == (21, "And 11 more.")


def test_numpys_values_and_text_make_the_same_runs_as_plain_ones():
    def ids(**options):
        results = package.run("prior", "digits-few", in_process=True, progress=False, **options)
        return [record.id for record in results.records]

    plain = ids(seeds=[0, 1], folds=2, train_share=0.07, threshold=1.0)
    assert plain == ids(
        seeds=np.arange(2), folds=np.int8(2), train_share=np.float64(0.07), threshold=1
    )
    assert plain == ids(seeds=["0", "1", "1"], folds="2", train_share="7%", threshold="1")


def test_aliases_of_aliases_are_read_once(mlbench):
    lines = ["a0: &a0 {x: 1}"]
    for level in range(1, 60):
        below = f"*a{level - 1}"
        lines.append(f"a{level}: &a{level} {{<<: [{below}, {below}], both: [{below}, {below}]}}")
    Path("e.yaml").write_text("\n".join(lines))
    assert "line 1: Unknown key 'a0'" in mlbench("run", "e.yaml", status=2).stderr
