import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from matplotlib.transforms import Bbox
from playwright.sync_api import sync_playwright

from mlbench.cli import main
from mlbench.runs.records.store import save_record
from tests.helpers import agreeing_table, make_record, noisy_table, store_table

pytestmark = pytest.mark.slow

NAMES = ["a_b & 50%", "$x$", "<script>alert(1)</script>", "[red]", "=1+1", "x" * 70]
FIELD = {"bibtex": 4880, "enron": 1000, "medical": 999, "yelp": 7204, "yeast": 1500, "mine": 5}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def report(mlbench):
    table = agreeing_table(**{name: 0.1 * at for at, name in enumerate(NAMES, start=1)})
    table.loc["d4"] += 0.3
    store_table(
        table, parameters={"C": 0.125}, warnings=["<b>on the edge</b>"], versions={"numpy": "9.9"}
    )
    save_record(Path("results/runs"), make_record("d2", "$x$", status="failed", error="no memory"))
    mlbench(
        "report",
        Path("results/runs").resolve(),
        "--metric=auc,hamming-loss",
        "--title=<i>Mine",
        "--out=r.html",
    )
    return Path("r.html").resolve()


@pytest.fixture
def page(report, program):
    yield from opened(report, program)


@pytest.fixture(scope="module")
def field_report(tmp_path_factory):
    """Thirty methods on datasets of several domains and sizes, of which one run was too large."""
    folder = tmp_path_factory.mktemp("field")
    table = noisy_table(len(FIELD), 30).set_axis(list(FIELD))
    table = table.rename(columns={"m0": "random-forest", "m9": "extra-trees"})
    for dataset, rows in FIELD.items():
        for at, method in enumerate(table):
            facts = {"counts": {"training_rows": rows}, "seconds": 1.3**at}
            save_record(folder, make_record(dataset, method, table[method][dataset], **facts))
    save_record(folder, make_record("yelp", "m29", status="skipped", error="too big"))
    table.loc["yelp", "m29"] = np.nan
    flags = ["--metric=auc,hamming-loss", f"--out={folder / 'r.html'}"]
    assert CliRunner().invoke(main, ["report", str(folder), *flags]).exit_code == 0
    return folder / "r.html", table


@pytest.fixture
def field(field_report, program):
    for page in opened(field_report[0], program):
        yield page, field_report[1]


def cells(page, table):
    return page.locator(f"{table} tbody tr").evaluate_all(
        "rows => rows.map((row) => [...row.cells].map((cell) => cell.textContent))"
    )


def opened(report, program):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program("chromium", "google-chrome"), args=QUIET
        )
        page, troubles = browser.new_page(offline=True), []
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or troubles.append(r.url))
        for event in ("pageerror", "dialog", "console"):
            page.on(event, lambda trouble: troubles.append(trouble))
        page.goto(report.as_uri())
        yield page
        browser.close()
    assert troubles == []


def test_the_page_is_the_same_when_its_own_command_is_run_again(mlbench, report, tmp_path):
    first = report.read_text(encoding="utf-8")
    assert str(tmp_path) not in first
    command = first.split('<code id="command">')[1].split("</code>")[0]
    report.unlink()
    mlbench(
        *shlex.split(command.replace("&#39;", "'").replace("&lt;", "<").replace("&gt;", ">"))[1:]
    )
    assert report.read_text(encoding="utf-8") == first


def test_names_stay_text_and_the_diagrams_load(page):
    assert page.inner_text("h1") == "<i>Mine"
    assert set(page.locator(".metric:visible thead").first.locator("th").all_inner_texts()) == {
        "dataset",
        *NAMES,
    }
    assert page.locator("script").count() == 1
    assert (
        page.evaluate("[...document.images].map((image) => image.naturalWidth > 0)") == [True] * 6
    )
    assert f"{NAMES[-1]} has the best average rank, 1.00" in page.inner_text(".conclusion")
    assert page.inner_text("#advice").startswith(f"Use {NAMES[-1]}, which has the best")
    assert page.inner_text("#unranked") == "Last where a run failed or was refused: $x$."
    assert page.locator("#ranks .open").all_inner_texts() == NAMES[::-1]
    page.locator("#ranks .open").nth(3).click()
    assert page.inner_text("#panel-title") == "<script>alert(1)</script>"
    assert "$x$ on d2 failed: no memory" in page.inner_text("main")


def test_the_metric_switches_and_tables_sort(page):
    page.select_option("#metric", "hamming-loss")
    section = page.locator(".metric:visible")
    assert section.locator("h3").first.inner_text() == "hamming-loss (lower is better)"
    scores = section.locator("table").first
    for place in (-2, 0):
        scores.get_by_role("button", name="$x$").click()
        order = scores.locator("tbody th").all_inner_texts()
        assert (order[place], order[-1]) == ("d4", "d2")


def test_each_run_can_be_opened_and_a_phone_needs_no_sideways_scrolling(page):
    page.set_viewport_size({"width": 360, "height": 700})
    page.evaluate("document.querySelectorAll('details').forEach((part) => part.open = true)")
    shown = page.locator(".run").first.inner_text()
    assert [
        p
        for p in (
            "C=0.125",
            "<b>on the edge</b>",
            "numpy=9.9",
            "mlbench run --method '$x$' --dataset d0",
        )
        if p not in shown
    ] == []
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize(
    ("choices", "datasets"),
    [
        ({}, list(FIELD)),
        ({"domain": "text"}, ["bibtex", "enron", "medical", "yelp"]),
        ({"domain": "text", "size": "1,000 to 4,999 rows"}, ["bibtex", "enron"]),
        ({"size": "under 1,000 rows", "metric": "hamming-loss"}, ["medical", "mine"]),
    ],
)
def test_a_filter_ranks_the_methods_again_on_its_datasets(field, choices, datasets):
    page, table = field
    for name, choice in choices.items():
        page.select_option(f"#{name}", choice)
    gains = table.loc[datasets] * (-1 if "metric" in choices else 1)
    ranks = gains.rank(axis=1, ascending=False, na_option="bottom").mean()
    gaps = gains.rsub(gains.max(axis=1), axis=0).mean()
    shown = {row[0].split()[0]: (float(row[2]), float(row[3])) for row in cells(page, "#ranks")}
    assert {name: row[0] for name, row in shown.items()} == pytest.approx(dict(ranks), abs=0.0051)
    assert {name: row[1] for name, row in shown.items()} == pytest.approx(dict(gaps), abs=5.1e-5)
    assert {row[0] for row in cells(page, "#datasets")} == set(datasets)
    assert next(iter(shown)) in page.inner_text("#advice")
    assert page.inner_text("#advice").startswith("Use") == (len(datasets) > 5)
    assert ranks[next(iter(shown))] == ranks.min()


def test_a_family_narrows_the_methods_and_an_empty_choice_says_so(field):
    page, _ = field
    page.select_option("#family", "trees")
    assert [row[0] for row in cells(page, "#ranks")] == ["extra-trees", "random-forest"]
    assert page.locator("#front circle").count() == 2
    page.select_option("#domain", "biology")
    page.select_option("#size", "under 1,000 rows")
    assert page.inner_text("#advice") == "No dataset of that kind is ranked."
    assert not page.locator("#ranks").is_visible()


def test_a_method_opens_and_from_it_a_dataset(field):
    page, table = field
    assert "last on 1" in page.locator("#ranks tr", has_text="m29").inner_text()
    page.locator("#ranks").get_by_role("button", name="m29").click()
    assert cells(page, "#panel")[-1] == ["yelp", "-", "30", "-", "-"]
    assert page.inner_text("#causes") == "m29 on yelp was skipped: too big"
    page.locator("#panel").get_by_role("button", name="enron").click()
    best_first = table.loc["enron"].sort_values(ascending=False)
    assert [row[:2] for row in cells(page, "#panel")] == [
        [name, f"{score:.4f}"] for name, score in best_first.items()
    ]
    page.keyboard.press("Escape")
    assert not page.locator("#panel").is_visible()


@pytest.mark.parametrize("width", [360, 1280])
def test_many_methods_fit_the_page_and_no_names_overlap(field, width):
    page, _ = field
    page.set_viewport_size({"width": width, "height": 700})
    page.select_option("#metric", "auc")
    assert page.evaluate("document.documentElement.scrollWidth") == width
    corners = page.locator("#front .name").evaluate_all(
        "all => all.map((e) => e.getBoundingClientRect()).map((r) => [r.x, r.y, r.right, r.bottom])"
    )
    boxes = [Bbox.from_extents(*box).padded(-0.5) for box in corners]
    assert len(boxes) >= 8
    assert max(box.count_overlaps(boxes) for box in boxes) == 1
