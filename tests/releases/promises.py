"""What a release promises: the examples and names in its manual, and its stored samples.

At a release: python -m tests.releases.promises > tests/releases/VERSION.json
"""

import hashlib
import inspect
import json
import re
import shutil
import tempfile
import warnings
from contextlib import chdir
from pathlib import Path

import pandas as pd
from click.testing import CliRunner

import mlbench
from mlbench.cli import main

ROOT = Path(__file__).parents[2]
STORED = ROOT / "tests/stored"
# Users get these from functions, and no manual shows the classes being called.
RETURNED = {
    "CheckResult",
    "Comparison",
    "Curve",
    "Dataset",
    "InputError",
    "Inspection",
    "Model",
    "Results",
}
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


def flags():
    """List each command's flags."""
    found = {}
    for name, command in main.commands.items():
        spellings = [flag for param in command.params for flag in param.opts + param.secondary_opts]
        found[name] = [flag for flag in spellings if flag.startswith("-")]
    return found


def keywords():
    """List the parameters of each public function, class and method."""
    found = {}
    for name in mlbench.__all__:
        public = getattr(mlbench, name)
        found[name] = [] if name in RETURNED else list(inspect.signature(public).parameters)
        for method, member in inspect.getmembers(public, callable):
            is_ours = str(getattr(member, "__module__", "")).startswith("mlbench")
            if is_ours and inspect.isroutine(member) and not method.startswith("_"):
                found[f"{name}.{method}"] = list(inspect.signature(member).parameters)
    return found


def attributes():
    """List the attributes of an instance of each public class that has any."""
    data = mlbench.load_dataset("digits-few")
    scores = pd.DataFrame({"a": [0.9, 0.8, 0.7], "b": [0.1, 0.2, 0.3]}, list("xyz"))
    instances = {
        "Dataset": data,
        "Comparison": mlbench.compare(scores, "auc"),
        "Model": mlbench.load_model(next(STORED.glob("1/runs/*/prior*.model"))),
    }
    for name in mlbench.__all__:
        public = getattr(mlbench, name)
        if public is getattr(mlbench, "FineTune", None):  # a fit would need the extra `text`
            instances[name] = public()
        elif hasattr(public, "get_params") and not inspect.isabstract(public):
            with warnings.catch_warnings(action="ignore"):
                instances[name] = public().fit(data.X_train[:40] / 16, data.Y_train[:40, :3])
    return {name: dir(instance) for name, instance in instances.items()}


def json_keys():
    """List the paths to the keys that each command prints. It writes in the current folder."""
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


def samples():
    """Hash each stored sample."""
    hashes = {}
    for path in sorted(STORED.rglob("*")):
        if path.is_file():
            name = path.relative_to(STORED).as_posix()
            hashes[name] = hashlib.sha256(path.read_bytes()).hexdigest()
    return hashes


def user_manual(root):
    pages = [root / "README.md", *sorted(root.glob("docs/*.md"))]
    pages = [page for page in pages if page.stem != "development"]
    return {page.stem: page.read_text(encoding="utf-8") for page in pages}


def shown_in(manual, names_by_owner):
    """Keep the owners, and their names, that the manual's code spans and examples show."""
    code = re.findall(r"```.*?```|`[^`]+`", "\n".join(manual.values()), re.DOTALL)
    words = set(re.findall(r"-{1,2}[a-z][\w-]*|\w+", " ".join(code)))
    shown = {}
    for owner, names in names_by_owner.items():
        if words.issuperset(owner.split(".")):
            shown[owner] = [name for name in names if name in words and not name.startswith("_")]
    return shown


def examples(manual):
    """List each page's blocks that a test can run, as [language, text]."""
    found = {}
    for page, text in manual.items():
        blocks = re.findall(r"```(\w+)\n(.*?)```", text, re.DOTALL)
        runnable = [block for block in blocks if block[0] in ("sh", "python", "yaml")]
        if page != "README" and runnable:
            found[page] = runnable
    return found


def as_lines(promises):
    """Write JSON with a line for each entry, so that it can be read."""
    sections = []
    for title, section in promises.items():
        entries = [f"  {json.dumps(key)}: {json.dumps(value)}" for key, value in section.items()]
        sections.append(f" {json.dumps(title)}: {{\n" + ",\n".join(entries) + "\n }")
    return "{\n" + ",\n".join(sections) + "\n}"


if __name__ == "__main__":
    manual = user_manual(ROOT)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        keys = json_keys()
    promises = {
        "examples": examples(manual),
        "flags": shown_in(manual, flags()),
        "keywords": shown_in(manual, keywords()),
        "attributes": shown_in(manual, attributes()),
        "json_keys": keys,
        "samples": samples(),
    }
    print(as_lines(promises))
