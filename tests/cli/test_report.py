import shlex
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from mlbench.runs.store import save_record
from tests.helpers import agreeing_table, make_record, store_table

NAMES = ["a_b & 50%", "$x$", "<script>alert(1)</script>", "[red]", "=1+1", "x" * 70]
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
    assert f"{NAMES[-1]} has the best average rank, 1.00" in page.inner_text(".conclusions")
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
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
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
