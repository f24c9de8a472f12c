"""Describes the public surface. At a release: python -m tests.releases.surface > VERSION.json

The datasets come from MLBENCH_MIRROR, or from the addresses in datasets.yaml.
"""

import hashlib
import inspect
import json
import shutil
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

from click.testing import CliRunner

import mlbench
from mlbench.cli import main

STORED = Path(__file__).parents[1] / "stored"
# In this order, in a copy of the first stored samples.
JSON_COMMANDS = (
    "datasets digits-few",
    "methods lrml",
    "run -m ml-fro,prior,ml-none -d digits-few,rank2-tall --dry-run",
    "run -m ml-fro,prior,ml-none -d digits-few,rank2-tall --in-process --save-predictions",
    "compare --metric auc",
    "compare --metric auc --test bayesian",
    "compare --metric auc --test bootstrap --resamples 100",
    "check runs --baseline baseline -m prior",
    "evaluate --truth truth.csv --scores truth.csv",
    "predict prior.model test.csv",
    "predict prior.model test.csv --top-k 1",
    "predict prior.model test.csv --scores",
    "reproduce table-1 --published",
)


def commands():
    """Each command's flags, and its arguments by position."""
    found = {}
    for name, command in main.commands.items():
        found[name], position = {}, 0
        for parameter in command.params:
            info = parameter.to_info_dict()
            described = {key: info.get(key) for key in ("required", "multiple", "nargs", "is_flag")}
            described["default"] = str(info["default"])
            described["choices"] = list(info["type"].get("choices", ()))
            if info["param_type_name"] == "argument":
                position += 1
                found[name][f"argument {position}"] = described
            else:
                found[name] |= dict.fromkeys([*info["opts"], *info["secondary_opts"]], described)
    return found


def signatures():
    """The parameters of each public function, class and method, as [name, kind, default]."""
    callables = {}
    for name in mlbench.__all__:
        callables[name] = public = getattr(mlbench, name)
        if inspect.isclass(public):
            for attribute, member in inspect.getmembers(
                public, lambda each: inspect.isroutine(each) and callable(each)
            ):
                if attribute[0] != "_" and getattr(member, "__module__", "").startswith("mlbench"):
                    callables[f"{name}.{attribute}"] = member
    # Users get these from functions, and never call the classes.
    for name in ("Comparison", "InputError", "Model"):
        del callables[name]
    return {
        name: [
            [each.name, each.kind.name, None if each.default is each.empty else repr(each.default)]
            for each in inspect.signature(function).parameters.values()
        ]
        for name, function in callables.items()
    }


def examples():
    """An instance of each public class that has attributes."""
    import pandas as pd

    data = mlbench.load_dataset("digits-few")
    scores = pd.DataFrame({"a": [0.9, 0.8, 0.7], "b": [0.1, 0.2, 0.3]}, list("xyz"))
    found = {
        "Dataset": data,
        "Comparison": mlbench.compare(scores, "auc"),
        "Model": mlbench.load_model(next(STORED.glob("1/runs/*/prior*.model"))),
    }
    for name in mlbench.__all__:
        if hasattr(public := getattr(mlbench, name), "get_params") and not inspect.isabstract(
            public
        ):
            with warnings.catch_warnings(action="ignore"):
                found[name] = public().fit(data.X_train[:40] / 16, data.Y_train[:40, :3])
    return found


def attributes():
    return {
        name: [each for each in dir(instance) if each[0] != "_" and "_request" not in each]
        for name, instance in examples().items()
    }


def json_keys():
    """The paths to the keys that each command prints. It writes in the current folder."""
    shutil.copytree(STORED / "1", ".", dirs_exist_ok=True, ignore=lambda *_: ["datasets.yaml"])
    shutil.copytree("runs", "baseline")
    shutil.copy(next(Path().glob("runs/*/prior*.model")), "prior.model")
    Path("truth.csv").write_text("a,b\n1,0\n0,1\n1,1\n")
    found = {}
    for command in JSON_COMMANDS:
        result = CliRunner().invoke(main, [*command.split(), "--format=json"])
        assert result.exit_code == 0, result.output
        found[command] = sorted(set(_paths(json.loads(result.stdout))))
    return found


def _paths(value, above=""):
    if isinstance(value, list):
        for item in value:
            yield from _paths(item, above)
    elif isinstance(value, dict):
        for key, item in value.items():
            yield f"{above}/{key}"
            yield from _paths(item, f"{above}/{key}")


def dataset(name):
    with warnings.catch_warnings(action="ignore"):
        data = mlbench.load_dataset(name)
    names = json.dumps([data.feature_names, data.label_names, data.n_attributes])
    return {
        "content_hash": data.content_hash,
        "names": hashlib.sha256(names.encode()).hexdigest(),
        "X_train": [type(data.X_train).__name__, str(data.X_train.dtype), *data.X_train.shape],
    }


def samples():
    files = sorted(path for path in STORED.rglob("*") if path.is_file())
    return {
        path.relative_to(STORED).as_posix(): hashlib.sha256(path.read_bytes()).hexdigest()
        for path in files
    }


def describe():
    from mlbench.data.loading import expand_names

    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        keys = json_keys()
    return {
        "commands": commands(),
        "signatures": signatures(),
        "attributes": attributes(),
        "json_keys": keys,
        "generated": {name: dataset(name) for name in expand_names(["builtin"])},
        "real": {name: dataset(name) for name in expand_names(["mulan"])},
        "samples": samples(),
    }


if __name__ == "__main__":
    sections = (
        f" {json.dumps(title)}: {{\n"
        + ",\n".join(f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in section.items())
        + "\n }"
        for title, section in describe().items()
    )
    print("{\n" + ",\n".join(sections) + "\n}")
