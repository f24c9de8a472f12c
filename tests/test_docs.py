import gzip
import re
import shlex
from pathlib import Path

import pytest

import mlbench as package
from mlbench._utils.files.writing import write_file
from mlbench.metrics.registry import ALL_METRICS
from tests import writers
from tests.helpers import make_record, random_problem

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("results/*.md")]


def read(page):
    return (ROOT / page).read_text(encoding="utf-8")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", read(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{file}#{anchor}")
    assert broken == []


def anchors(page):
    """Spell a page's headings as GitHub does. A comment in a block of code is no heading."""
    prose = re.sub(r"```.*?```", "", read(page), flags=re.DOTALL)
    headings = re.findall(r"^#+ (.+)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}


def write_a_users_files():
    X, Y = random_problem(40, 4, 3)
    for name, rows in (("train", slice(30)), ("test", slice(30, 40))):
        Path(f"{name}.txt.gz").write_bytes(gzip.compress(writers.libsvm(X[rows], Y[rows])))
    songs = (f"{row},{90 + row},{'pop;rock' if row % 2 else 'jazz'}" for row in range(20))
    Path("songs.csv").write_text("\n".join(["id,tempo,genres", *songs]))


@pytest.mark.parametrize(
    ("page", "made"),
    [
        ("comparing", "cd.pdf"),
        ("commands", "results/runs/yeast"),
        ("elsewhere", "theirs"),
        ("experiments", "results/runs"),
        ("files", "labels.svg"),
        ("gate", "gate.xml"),
        ("images", "."),
        ("inspecting", "reliability.pdf"),
        ("tagger", "likeliest.csv"),
        ("models", "top.csv"),
        ("papers", "paper/learning/curve-train-share-average-precision.pdf"),
        ("python", "baseline"),
        ("stack", "results/runs/digits-few"),
        ("reproducing", "results/paper-quick/table-1.md"),
    ],
)
def test_a_pages_examples_run_in_order(mlbench, request, page, made):
    """Blocks marked `console` or `py` need what a test does not have, such as a cluster."""
    if page in ("commands", "tagger"):
        request.getfixturevalue("real_data")
    write_a_users_files()
    namespace = {"__name__": "__main__"}
    for language, block in re.findall(r"```(\w+)\n(.*?)```", read(f"docs/{page}.md"), re.DOTALL):
        if language == "python":
            exec(block, namespace)
        elif language == "yaml":
            write_file(Path(block.splitlines()[0].removeprefix("# ")), block)
        for line in block.splitlines() if language == "sh" else ():
            mlbench(*shlex.split(line.partition(" > ")[0], comments=True)[1:])
    assert Path(made).exists()
    mlbench("datasets")  # it reads any datasets.yaml


def test_every_metric_and_record_key_is_defined():
    metrics = {re.sub(r"-\d+$", "-K", name.partition(":")[0]) for name in ALL_METRICS}
    assert [name for name in metrics if f"`{name}`" not in read("docs/metrics.md")] == []
    assert [
        key for key in make_record().to_json() if f"`{key}`" not in read("docs/results.md")
    ] == []


def test_the_python_page_lists_every_public_name():
    listed = read("docs/python.md") + read("docs/methods.md")
    assert [name for name in package.__all__ if f"`{name}" not in listed] == []
