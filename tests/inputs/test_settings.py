"""How `columns`, `encoder` and `mix` are read and spelt. No encoder is loaded."""

import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.linear_model import Ridge
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MaxAbsScaler

import mlbench as package
from mlbench import FineTune, InputError, MLFro, with_inputs
from mlbench.methods.inputs import Inputs
from mlbench.methods.objects import specs_of
from mlbench.methods.spec import parse_methods
from mlbench.reports.tables.runs import repeating_command
from mlbench.solvers.pretrained import hub
from tests.encoders import tickets
from tests.inputs.running import READING, finished, halves

OWN = """
from sklearn.linear_model import Ridge

class Mine(Ridge):
    def __init__(self, columns="own", encoder="own", mix=-1):
        super().__init__()
        self.columns, self.encoder, self.mix = columns, encoder, mix
"""


def one(method):
    (spec,) = specs_of(method, in_process=True)
    return spec


def test_the_order_and_the_spelling_of_the_settings_make_no_other_method():
    first = one("ml-fro:mix=0.50,encoder=owner/model,columns=b + a+b,C=1")
    assert first.specification == "ml-fro:C=1,columns=a+b,encoder=owner/model,mix=0.5"
    assert (first.inputs, first.fixed) == (Inputs(("a", "b"), "owner/model", 0.5), {"C": 1})
    assert one("prior:encoder=e,mix=tune").specification == "prior:encoder=e"
    assert one("prior:encoder=e,mix=-0").specification == "prior:encoder=e,mix=0"
    assert one("prior:mix=0.1234567").specification != one("prior:mix=0.1234568").specification


def test_a_suite_gives_them_to_each_of_its_methods():
    specs = parse_methods(["quick:encoder=e,columns=a,ml-max"])
    assert [spec.inputs for spec in specs] == [Inputs(("a",), "e")] * 5 + [Inputs()]
    assert specs[1].name == "kernel-ridge:columns=a,encoder=e"


@pytest.mark.parametrize(
    ("method", "inputs", "typed"),
    [
        ("kernel-ridge", {"encoder": "a/b", "mix": 1.0}, "kernel-ridge:encoder=a/b,mix=1"),
        ("ml-fro:C=1,name=mine", {"columns": ["b", "a"]}, "ml-fro:C=1,columns=a+b,name=mine"),
        (MLFro(C=2.5), {"encoder": Path("e")}, "ml-fro:C=2.5,encoder=e"),
        (MLFro, {"columns": 3}, "ml-fro:columns=3"),
        (FineTune(epochs=2), {"encoder": "e"}, "fine-tune:encoder=e,epochs=2"),
        (FineTune("e"), {"columns": "a"}, "fine-tune:encoder=e,columns=a"),
        (with_inputs("prior", columns="a"), {"encoder": "e"}, "prior:columns=a,encoder=e"),
    ],
)
def test_with_inputs_gives_the_method_that_could_be_typed(method, inputs, typed):
    assert one(with_inputs(method, **inputs)) == one(typed)


NAMES = st.text("ab +,|=:.'[é", min_size=1, max_size=6).map(str.strip)


@given(st.sets(NAMES.filter(lambda name: name and not re.search(r"'\s*[+,]", name)), min_size=1))
def test_a_specification_names_the_same_columns_when_it_is_typed(names):
    spec = one(with_inputs("ml-fro:ridge=1", columns=names))
    typed, following = parse_methods([f"{spec.specification},prior"])
    assert set(spec.inputs.columns) == names
    assert (typed.inputs, typed.fixed, following.name) == (spec.inputs, {"ridge": 1}, "prior")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("columns=", "give 'columns' one value"),
        ("columns=a+", "columns=A+B"),
        ("columns=c++", "in single quotes"),
        ("columns=a|b", "'columns' takes no candidates"),
        ("columns=a,columns=b", "give 'columns' one value"),
        ("columns=a,input-columns=b", "give 'columns' one value"),
        ("encoder=a|b", "'encoder' takes no candidates"),
        ("encoder=e,mix=0|1", "'mix' takes no candidates"),
        *((f"encoder=e,mix={mix}", "mix must be from 0") for mix in (2, -1, "nan", "half")),
        ("encodr=e", "Did you mean 'encoder'"),
    ],
)
def test_a_bad_value_is_refused(settings, message):
    with pytest.raises(InputError, match=re.escape(message)):
        parse_methods([f"ml-fro:{settings}"])


@pytest.mark.parametrize(
    ("method", "inputs", "message"),
    [
        ("prior", {"columns": []}, "one column or more"),
        ("prior", {"columns": ["a", " "]}, "one column or more"),
        ("prior", {"encoder": ""}, "a name or a folder"),
        ("prior", {"encoder": Ridge()}, "a name or a folder"),
        ("prior", {"mix": 1.5}, "mix must be from 0"),
        ("prior:columns=a", {"columns": "b"}, "give 'columns' one value"),
        (with_inputs(Ridge, columns="a"), {"columns": "b"}, "has its 'columns' already"),
        (3, {"columns": "b"}, "methods takes names"),
    ],
)
def test_with_inputs_refuses_a_bad_value(method, inputs, message):
    with pytest.raises(InputError, match=message):
        one(with_inputs(method, **inputs))


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("ml-fro:mix=0.5", "ml-fro:mix=0.5 needs an encoder"),
        ("fine-tune", "fine-tune needs an encoder"),
        ("stack:encoder=e,mix=1", "takes no mix"),
        ("ml-fro:encoder=e,columns=age", "sees no column of raw text in t"),
    ],
)
def test_settings_that_do_not_go_together_stop_every_run(mlbench, method, message):
    tickets(30).to_csv("t.csv", index=False)
    result = mlbench("run", "-m", "prior", "-m", method, "-d", "t.csv", *READING, status=2)
    assert message in result.stderr
    assert not Path("results").exists()


@pytest.mark.parametrize("command", ["run", "run --dry-run", "train --out=t.model"])
def test_without_the_extra_there_is_one_message(mlbench, monkeypatch, command):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    tickets(30).to_csv("t.csv", index=False)
    Path("e").mkdir()
    methods = "-m", "ml-fro:encoder=e" if "train" in command else "quick:encoder=e"
    result = mlbench(*command.split(), *methods, "-d", "t.csv", *READING, status=2)
    (line,) = result.output.splitlines()
    assert "pip install '.[text]'" in line


def test_an_estimators_own_parameters_keep_their_names():
    Path("own_inputs.py").write_text(OWN)
    own = one("own_inputs:Mine:columns=age,encoder=e,mix=7")
    assert (own.fixed, own.inputs) == ({"columns": "age", "encoder": "e", "mix": 7}, Inputs())

    ours = one("own_inputs:Mine:input-columns=age,input-encoder=e,input-mix=1")
    assert (ours.fixed, ours.inputs) == ({}, Inputs(("age",), "e", 1))
    assert one(with_inputs("own_inputs:Mine", columns="age", encoder="e", mix=1)) == ours

    methods = ["own_inputs:Mine:columns=age", with_inputs("own_inputs:Mine", columns="age")]
    with_own, with_ours = finished(methods, halves())
    assert (with_own.parameters["columns"], with_ours.parameters["columns"]) == ("age", "own")
    assert with_own.metrics["auc"] > 0.9 > with_ours.metrics["auc"]


def test_a_pipelines_step_may_be_called_encoder():
    pipeline = Pipeline([("encoder", MaxAbsScaler()), ("ridge", Ridge())])
    spec = one(with_inputs(pipeline, encoder="e"))
    assert (spec.name, spec.inputs.encoder) == ("Pipeline:input-encoder=e", "e")


def test_objects_of_one_class_stay_apart_and_no_command_is_offered_for_them():
    pipelines = [Pipeline([("ridge", Ridge(alpha))]) for alpha in (1, 2)]
    methods = {f"p{at}": with_inputs(each, columns="age") for at, each in enumerate(pipelines)}
    records = finished([with_inputs(pipelines[0], columns="body")], halves(), out="runs")
    records += finished(methods, halves(), out="runs")
    assert [repeating_command(run) for run in records] == [None] * 3
    assert package.check("runs", baseline="baseline", update=True).accepted == 3


def test_the_command_that_repeats_a_run_finds_it_finished(mlbench):
    tickets(40).rename(columns={"age": "age, in a+b"}).to_csv("t.csv", index=False)
    method = "prior:columns=body+'age, in a+b'"
    mlbench("run", "-m", method, "-d", "t.csv", *READING, "--folds=2", "--in-process")
    command = shlex.split(repeating_command(package.load_results("results/runs").records[0]))
    assert "prior:columns='age, in a+b'+body" in command
    first_ids = {run.id for run in package.load_results("results/runs").records}
    mlbench(*command[1:], "--in-process", "--out=again")
    assert {run.id for run in package.load_results("again").records} == first_ids


def test_the_list_of_methods_tells_of_them(mlbench):
    listing = " ".join(mlbench("methods").stdout.split())
    assert "Any method takes columns=A+B" in listing
    assert "every built-in method but fine-tune" in listing
