import json
import os
import re
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from benchmarks import published
from mlbench.analysis.gathering.score_set import dataset_families
from mlbench.analysis.scores import cells, why_incomplete
from mlbench.analysis.stats.overview import Overview
from mlbench.data.catalogue.registry import suites
from mlbench.data.storage import features_path, save_features
from mlbench.metrics.names import PAPER_METRICS
from mlbench.notes.training import edge_of_grid
from mlbench.paper import data
from mlbench.paper.best_case import WITH_HIDDEN_LABELS, gains_of
from mlbench.paper.figures import speed_up
from mlbench.paper.leaderboard import TESTING, published_scores
from mlbench.paper.study import Study, grid_edge_notes, holm_verdicts
from mlbench.paper.verdicts import Claim, judge
from mlbench.reports.tables.datasets import CHOICES
from mlbench.runs.options.experiment import read_parts
from mlbench.runs.records.current import installed_revisions
from mlbench.runs.records.store import load_records, reference_folder
from tests.helpers import agreeing_table, compare, make_record, random_problem

ROOT = Path(__file__).parents[2]


@pytest.mark.slow
def test_the_quick_version_makes_everything_and_then_runs_nothing(mlbench):
    command = "reproduce", "--quick", "--in-process", "--format=json"
    first = mlbench(*command).stdout
    made = json.loads(first)
    assert [name for name, each in made.items() if not each["tables"] + each["figures"]] == [
        "figure-4",
        "figure-5",
    ]
    assert all(Path(file).stat().st_size for each in made.values() for file in each["figures"])
    assert "not run" not in str(made["verdicts"]["tables"])
    assert len(made["table-2"]["tables"][0]["rows"]) == 15
    trace, tail = (row[1:] for row in made["figure-1"]["tables"][0]["rows"])
    assert trace == pytest.approx([1.8392, 1.4271, 5.1247, 1.0341, 0.2950], abs=1e-4)
    assert tail == pytest.approx([2, 2, 5.3549, 1.1512, 0], abs=1e-4)
    again = mlbench(*command)
    assert (again.stdout, "[1/" in again.stderr) == (first, False)


@pytest.mark.slow
def test_with_no_data_it_says_how_to_get_each_dataset(mlbench):
    printed = mlbench(
        "reproduce", *(f"table-{at}" for at in range(1, 6)), "figure-2", "figure-4", "verdicts"
    ).output
    assert "mlbench fetch bibtex" in printed
    assert "mlbench features espgame --model vgg16" in printed
    assert "supported (" not in printed
    assert not Path("results/paper/runs").exists()


def test_other_data_never_stands_under_the_papers_names():
    found = data.available_among(
        ["corel5k-mulan", "corel5k-subset:vgg16", "espgame", "iaprtc12:x", "iaprtc12:vgg16"]
    )
    assert (found.images, found.main) == (["espgame", "iaprtc12:vgg16"], None)
    assert [note.to_json() for note in found.notes] == [
        {"code": "other-image-features", "fields": {"dataset": "espgame", "network": None}}
    ]


def test_figure_3_shows_the_photographs_of_the_rows_that_were_tagged(mlbench):
    X, Y = random_problem(40, 4, 6)
    Y[:, 0] = 1
    save_features(
        features_path("corel5k:tiny"), [(X[:30], Y[:30]), (X[30:], Y[30:])], list("abcdef"), {}
    )
    Path("photos").mkdir()
    lines = ["image,tags,split"]
    for row, labels in enumerate(Y):
        Image.new("RGB", (9, 9), "red" if row < 30 else "lime").save(f"photos/{row}.png")
        tags = ";".join(np.compress(labels, list("abcdef")))
        lines.append(f"{row}.png,{tags},{'train' if row < 30 else 'test'}")
    Path("tags.csv").write_text("\n".join(lines))
    command = "reproduce", "figure-3", "--in-process", "--out=out"
    assert "It needs --images" in mlbench(*command).stdout
    mlbench(*command, "--images=photos", "--tags=tags.csv")
    colours = {colour[:3] for _, colour in Image.open("out/figures/figure-3.png").getcolors(10**6)}
    assert ((0, 255, 0) in colours, (255, 0, 0) in colours) == (True, False)
    assert "figure-[345].png" in Path("out/figures/.gitignore").read_text()


@pytest.mark.parametrize(
    ("hero", "rivals", "verdict"),
    [
        ("A", "CD", "supported (+2.00; +0.2000)"),
        ("A", "BCD", "undecided (+1.00; +0.1000)"),
        ("B", "AD", "undecided (-1.00; -0.1000)"),
        ("C", "AD", "contradicted (-2.00; -0.2000)"),
        ("A", "E", "not run"),
    ],
)
def test_a_claim_needs_every_rival_beaten_and_falls_to_one(hero, rivals, verdict):
    claim = Claim("", hero, tuple(rivals), ())
    assert judge(claim, compare(agreeing_table(), control=hero)) == verdict
    assert judge(claim, compare(-agreeing_table(), higher_is_better=False, control=hero)) == verdict


def test_faster_convergence_is_a_smaller_area_above_the_optimum():
    curves = {"best": 1, "with": [[9, 2, 2]] * 8, "without": [[9, 6, 4]] * 8}
    assert speed_up(curves) == (0.75, 2 / 2**8, 1)


@pytest.mark.slow
def test_the_results_pages_are_what_the_published_runs_give(mlbench):
    mlbench("reproduce", "--published", "--out=page")
    made, kept = (
        {
            path.name: path.read_text(encoding="utf-8")
            for pattern in ("README.md", "reproduction.md", "tables/*")
            for path in folder.glob(pattern)
        }
        for folder in (Path("page"), ROOT / "results")
    )
    assert made == kept
    assert len(re.findall(r"\w\S*", made["README.md"])) < 1100


def planned(*files):
    parts = (part for file in files for part in read_parts(ROOT / file, needs_all_data=False))
    return {
        (entry.source, spec.name)
        for part in parts
        for spec, entry in product(part.methods, part.entries)
    }


@pytest.mark.slow
def test_the_published_runs_are_those_of_the_experiment_files():
    runs, damaged = load_records([reference_folder()])
    assert damaged == []
    assert set(cells(runs)) == planned("results/leaderboard.yaml", "results/images.yaml")
    assert len({run.slot for run in runs}) == len(runs)
    assert {(run.protocol, run.seed, *run.overrides) for run in runs} == {("tuned", 0)}
    unfinished = (why_incomplete(each) for each in cells(runs).values())
    assert [cause for cause in unfinished if cause and "was skipped" not in cause] == []
    others = load_records([reference_folder().with_name("paper")])[0]
    assert planned("results/verdicts.yaml") <= set(cells(others))
    assert {run.dataset for run in others if run.condition} == set(WITH_HIDDEN_LABELS)


def test_the_leaderboard_has_one_dataset_of_each_family_but_imdb():
    families = dataset_families(suites()["full"])
    chosen = [families[name] for name in suites()["leaderboard"]]
    assert sorted(chosen) == sorted(set(families.values()) - {"imdb"})


@pytest.mark.slow
def test_the_advice_on_a_file_is_the_leaderboards(mlbench):
    scores = published_scores(["micro-f1"])
    overview = Overview.of(scores.comparison("micro-f1", TESTING), scores.seconds)
    assert list(CHOICES) == overview.choices
    Path("songs.csv").write_text("tempo,rock\n" + "90,1\n80,0\n" * 5)
    own = "datasets", "songs.csv", "--labels=rock"
    assert mlbench(*own).stdout.endswith("--method stack,kernel-ridge,ml-fro\n")
    for others in ((*own, "--format=csv"), ("datasets", "digits-few")):
        assert "kernel-ridge" not in mlbench(*others).output


def test_a_gain_is_from_the_methods_side_and_needs_both_scores():
    def run(dataset, method, score, **changes):
        return make_record(dataset, method, metrics=dict.fromkeys(PAPER_METRICS, score), **changes)

    runs = [
        *(run("enron", "a", 0.7), run("enron", "b", 0.5), run("yeast", "a", 0.7)),
        run("yeast", "b", 0.1, status="skipped"),
        run("enron", "a", 0.1, overrides={"hide_labels": 0.8}),
        run("enron", "b", 0.4, overrides={"hide_labels": 0.8}),
    ]
    study = Study(data.available_among(["enron", "yeast"]), Path(), None, stored=cells(runs))
    shown = ["micro-f1", "hamming-loss"]
    assert gains_of(study, "a", "b")[shown].T.to_dict("list") == {"enron": [0.2, -0.2]}
    assert gains_of(study, "a", "b", hidden=0.8)[shown].T.to_dict("list") == {"enron": [-0.3, 0.3]}


def test_a_case_is_holm_verdicts_after_adjusting_for_its_metrics():
    six, nine = pd.Series(range(1, 7)), pd.Series(range(1, 10))
    assert holm_verdicts([six]) == [(2 / 2**6, "better")]
    assert holm_verdicts([six, -nine, six]) == [
        (4 / 2**6, "undecided"),
        (6 / 2**9, "worse"),
        (4 / 2**6, "undecided"),
    ]


@pytest.mark.slow
@pytest.mark.samples
def test_the_page_on_the_literature_is_what_its_command_writes():
    if not (samples := os.environ.get("MLBENCH_SAMPLES")):
        pytest.skip("needs others' published scores: set MLBENCH_SAMPLES")
    kept = (ROOT / "results/literature.md").read_text(encoding="utf-8")
    assert published.page(ROOT / samples / "published") == kept


@pytest.mark.slow
def test_each_published_dataset_has_one_content():
    runs, _ = load_records([reference_folder().parent])
    contents = {(run.dataset, run.dataset_hash) for run in runs}
    assert sorted(name for name, _ in contents) == sorted({run.dataset for run in runs})


@pytest.mark.parametrize(
    ("hero", "verdict"), [("A", "supported (+1.00"), ("B", "contradicted (-1.00")]
)
def test_a_claim_on_two_methods_is_read_from_either_side(hero, verdict):
    result = compare(agreeing_table()[["A", "B"]], test="wilcoxon-holm", control=hero)
    assert judge(Claim("", hero, tuple({"A", "B"} - {hero}), ()), result).startswith(verdict)


def test_a_failed_run_spoils_only_the_artefacts_that_need_it(mlbench, monkeypatch):
    monkeypatch.setattr("mlbench.methods.linear.lrml.LRML.train", lambda *_: 1 / 0)
    names = "figure-3", "figure-6", "known-rank", "table-1"
    mlbench("reproduce", *names, "--quick", "--in-process", "--out=out", status=1)
    pages = [Path("out", f"{name}.md").read_text(encoding="utf-8") for name in names]
    assert ["ZeroDivisionError" in page for page in pages] == [True, True, True, False]


@pytest.mark.parametrize(
    ("flag", "cause"), [("--format=csv", "holds one table"), ("--images=no", "no such file")]
)
def test_a_mistake_is_refused_before_hours_of_work(mlbench, flag, cause):
    assert cause in mlbench("reproduce", flag, status=2).stderr
    assert not Path("results").exists()


def test_settings_at_the_edge_of_a_grid_are_counted_by_dataset():
    edge = [edge_of_grid("C", 0.001)]
    runs = [make_record("a", "m", warnings=edge, fold=at, folds=2) for at in range(2)]
    (note,) = grid_edge_notes([*runs, make_record("b", "m", warnings=edge), make_record("a", "n")])
    assert (note.code, note.fields["datasets_by_method"]) == ("settings-on-grid-edges", {"m": 2})


@pytest.mark.slow
def test_the_published_runs_are_marked_as_of_an_earlier_revision(mlbench):
    runs, _ = load_records([reference_folder().parent])
    assert {run.revision("protocol") for run in runs} == {1}
    mark = f"an earlier revision of the protocol (1, now {installed_revisions()['protocol']})"
    chosen = "reference", "--metric=auc", "--method=lrml,prior"
    printed = mlbench("compare", *chosen).output
    assert (printed.count(mark), "run them again" in printed) == (1, False)
    mlbench("report", *chosen)
    for page in (Path("report.html"), ROOT / "results/README.md", ROOT / "results/reproduction.md"):
        assert mark in page.read_text(encoding="utf-8")
