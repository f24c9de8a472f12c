"""The manual's links lead somewhere, its examples run, and it names all that is public."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest

import mlbench as package
from mlbench.metrics.registry import ALL_METRICS
from tests.examples import run_examples
from tests.helpers import make_record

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
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in headings}


def code_blocks(page):
    """Return the language and the text of each block of code in a page of the manual."""
    return re.findall(r"```(\w+)\n(.*?)```", read(f"docs/{page}.md"), re.DOTALL)


def run_page(page, mlbench):
    """Blocks marked `console` or `py` need what a test does not have, such as a cluster."""
    run_examples(code_blocks(page), mlbench)


# A file that each page's examples make. own-methods.md has a test of its own.
MADE_BY_PAGE = {
    "comparing": "cd.pdf",
    "datasets": ".",
    "evaluating": "theirs",
    "experiments": "results/runs",
    "files": "labels.svg",
    "gate": "gate.xml",
    "many-labels": "subjects.model",
    "methods": "results/runs/digits-few",
    "models": "top.csv",
    "papers": "paper/learning/curve-train-share-average-precision.pdf",
    "tagger": "likeliest.csv",
}


@pytest.mark.slow
@pytest.mark.parametrize("page", MADE_BY_PAGE)
def test_a_pages_examples_run_in_order(mlbench, request, page):
    if page == "tagger":
        request.getfixturevalue("real_data")
    run_page(page, mlbench)
    assert Path(MADE_BY_PAGE[page]).exists()
    mlbench("datasets")  # it reads any datasets.yaml


def test_every_page_with_examples_is_run():
    with_examples = set()
    for page in ROOT.glob("docs/*.md"):
        languages = {language for language, _ in code_blocks(page.stem)}
        if languages & {"sh", "python", "yaml"}:
            with_examples.add(page.stem)
    assert with_examples == {*MADE_BY_PAGE, "own-methods"}


@pytest.fixture
def own_modules():
    """Forget the modules that the examples define."""
    yield
    for name in ("centroids", "recipes"):
        sys.modules.pop(name, None)


@pytest.mark.slow
def test_the_documented_methods_are_tuned_compared_saved_and_loaded(mlbench, own_modules):
    run_page("own-methods", mlbench)
    auc = package.compare("own", "auc").scores.loc["digits-few"]
    assert auc["centroids:Centroids"] > auc["prior"] + 0.2

    records = {record.method: record for record in package.load_results("saved").records}
    assert set(records) == {"recipes:Centroids", "recipes:Blend"}
    assert records["recipes:Blend"].search["settings"] == ["C", "weight"]
    data = package.load_dataset("digits-few")
    for method, record in records.items():
        (path,) = Path("saved").rglob(f"*{method.removeprefix('recipes:')}*.model")
        with np.load(path, allow_pickle=False) as arrays:
            assert all(array.dtype != object for array in arrays.values())
        sys.modules.pop("recipes", None)
        with pytest.raises(package.InputError, match=method):
            package.load_model(path)
        assert "recipes" not in sys.modules
        scores = package.load_model(path, trusted=[method]).decision_function(data.X_test)
        auc = package.evaluate(data.Y_test, scores, metrics=["auc"])["auc"]
        assert auc == record.metrics["auc"] > 0.8


def test_every_hook_of_the_estimator_contract_is_named():
    page = read("docs/own-methods.md")
    names = vars(package.MultiLabelClassifier)
    hooks = [name for name in names if not re.match(r"_|.*_request", name)]
    assert [name for name in hooks if not re.search(rf"[`.]{name}\b", page)] == []


def test_every_metric_is_defined():
    metrics = {re.sub(r"-\d+$", "-K", name.partition(":")[0]) for name in ALL_METRICS}
    assert [name for name in metrics if f"`{name}`" not in read("docs/metrics.md")] == []


def test_every_key_of_a_record_is_defined():
    page = read("docs/reference.md")
    assert [key for key in make_record().to_json() if f"`{key}`" not in page] == []


def test_every_public_name_is_listed():
    listed = read("docs/reference.md") + read("docs/methods.md")
    assert [name for name in package.__all__ if f"`{name}" not in listed] == []


def test_the_source_files_that_developers_are_sent_to_exist():
    paths = re.findall(r"`([\w.]+/[\w./]*)`", read("docs/development.md"))
    assert len(paths) > 40
    folders = (ROOT, ROOT / "mlbench")
    assert [path for path in paths if not any((top / path).exists() for top in folders)] == []


def test_the_pages_that_the_source_names_exist():
    named = set()
    for source in ROOT.glob("mlbench/**/*.py"):
        named.update(re.findall(r"docs/[\w-]+\.md", read(source)))
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []
