"""Which scores are shown unasked, and what their headings say."""

import io
import json
from pathlib import Path

import pandas as pd
import pytest

import mlbench as package
from mlbench import InputError, Results
from mlbench.runs.records.store import save_record
from mlbench.training.protocol import REVISION
from tests.helpers import make_record

RULES = {"micro-f1": {"rule": "global"}, "macro-f1": {"rule": "per-label"}}
SCORES = {"micro-f1": 0.511, "micro-f1:model": 0.511, "macro-f1": 0.444, "macro-f1:model": 0.222}


def runs_on(datasets, **changes):
    fields = {"thresholds": RULES, "metrics": SCORES, "revisions": {"protocol": REVISION}} | changes
    return [make_record(dataset, method, **fields) for dataset in datasets for method in "AB"]


def outputs(mlbench, runs):
    """Return what `Results`, `compare` and `report` show of these runs."""
    for run in runs:
        save_record(Path("results/runs"), run)
    mlbench("report")
    page = Path("report.html").read_text(encoding="utf-8")
    return repr(Results(runs)), mlbench("compare").stdout, page


@pytest.mark.parametrize(
    ("datasets", "overrides"),
    [("d", {}), ("de", {"rule_for": "micro-f1"}), ("de", {"min_precision": 0.9})],
)
def test_whoever_chooses_a_tagger_sees_the_models_own_scores(mlbench, datasets, overrides):
    for shown in outputs(mlbench, runs_on(datasets, overrides=overrides)):
        assert ("0.2220" in shown, "0.4440" in shown) == (True, False)


def test_saved_models_are_shown_with_their_own_scores(mlbench):
    command = "run", "-m", "prior", "-d", "digits-few,digits-pairs", "--in-process"
    assert "macro-f1:model" not in mlbench(*command).stdout
    assert "macro-f1:model" in mlbench(*command, "--save-models").stdout
    assert "macro-f1:model" in mlbench("compare").stdout


def test_elsewhere_a_column_with_a_rule_of_its_own_says_so(mlbench):
    for shown in outputs(mlbench, runs_on("de")):
        assert ("macro-f1 (own rule)" in shown, "micro-f1 (own rule)" in shown) == (True, False)
        assert "Decision rules differ" not in shown


def test_programs_still_find_the_plain_names(mlbench):
    printed = mlbench("run", "-m", "ml-fro", "-d", "digits-few", "--in-process", "--format=csv")
    (row,) = pd.read_csv(io.StringIO(printed.stdout)).to_dict("records")
    found = json.loads(mlbench("compare", "--format=json").stdout)["metrics"]
    (run,) = package.load_results().records
    assert (list(row)[2], next(iter(found))) == ("micro-f1:model",) * 2
    for name in ("macro-f1", "macro-f1:model"):
        assert row[name] == pytest.approx(run.metrics[name])
        assert found[name]["scores"] == {"digits-few": {"ml-fro": run.metrics[name]}}


@pytest.mark.parametrize("datasets", ["d", "de"])
def test_safeguards_and_the_scores_on_unrepeated_rows_are_shown(mlbench, datasets):
    unrepeated = {"rows": 70, "metrics": dict.fromkeys(SCORES, 0.123)}
    runs = runs_on(datasets, unrepeated=unrepeated, safeguards=["Splits kept 9 repeated rows."])
    *printed, page = outputs(mlbench, runs)
    assert all("0.1230" in shown for shown in [*printed, page])
    assert page.count("Splits kept 9") == 1
    codes = [note.code for note in package.compare("results/runs", "macro-f1").notes]
    assert codes.count("runs-safeguarded") == 1


def test_the_unrepeated_rows_can_be_compared():
    def run(dataset, method, score, unrepeated=None, revision=REVISION):
        extra = {"rows": 5, "metrics": {"hamming-loss": unrepeated}} if unrepeated else {}
        return make_record(
            dataset, method, score, unrepeated=extra, revisions={"protocol": revision}
        )

    runs = [
        *(run("repeats", "memoriser", 0.1, 0.4), run("repeats", "learner", 0.2, 0.2)),
        *(run("clean", "memoriser", 0.4), run("clean", "learner", 0.2)),
        *(run("old", "memoriser", 0.1, revision=1), run("old", "learner", 0.2, revision=1)),
    ]
    result = package.compare(Results(runs), "Hamming loss:unrepeated")
    assert result.scores["memoriser"].dropna().to_dict() == {"repeats": 0.4, "clean": 0.4}
    assert result.ranks == {"learner": 1, "memoriser": 2}
    with pytest.raises(InputError, match="did not look for repeated rows"):
        package.compare(Results(runs[-2:]), "hamming-loss:unrepeated")


@pytest.mark.parametrize(("with_repeats", "shown"), [(1, 2), (12, 2 * 11)])
def test_a_brief_comparison_has_the_scores_on_unrepeated_rows(with_repeats, shown):
    """Of many methods, it has the best ten and the control."""
    runs = []
    for dataset in "de":
        for at in range(12):
            unrepeated = {"rows": 70, "metrics": {"auc": 0.123}} if at < with_repeats else {}
            runs.append(make_record(dataset, f"m{at}", at / 20, unrepeated=unrepeated))
    assert repr(package.compare(Results(runs), "auc")).count("0.1230") == shown
