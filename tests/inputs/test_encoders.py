"""Any method can see text through an encoder, in the mix that its training rows choose."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import Ridge

import mlbench as package
from mlbench import MLFro, with_inputs
from mlbench.runs.records.predictions import load_output
from mlbench.solvers.pretrained.network import TextNetwork
from tests.encoders import TOPICS, tickets
from tests.helpers import MATRIX_METHODS, quicker
from tests.inputs.running import final_features, finished, halves

WIDTH = 32
# A fixed setting spares the search, which is then only of the mix.
ENCODED = "ml-fro:C=0.01,encoder=tiny"


@pytest.fixture
def give_vectors(tiny, monkeypatch):
    """Make the encoder give each of a table's texts its row of a matrix, at unit length."""

    def give(frame, matrix):
        units = matrix / np.linalg.norm(matrix, axis=1, keepdims=True)
        by_text = dict(zip(frame.body, units, strict=True))

        def embed(network, texts):
            # A network is tried on a text of its own when it is loaded.
            return np.array([by_text.get(text, np.zeros(WIDTH)) for text in texts])

        monkeypatch.setattr(TextNetwork, "embed", embed)

    return give


def noise(n_rows):
    return np.random.default_rng(0).normal(size=(n_rows, WIDTH))


def telling_vectors(frame):
    """Make vectors that give the tags away."""
    vectors = noise(len(frame)) / 20
    vectors[:, : len(TOPICS)] += frame.tags.str.get_dummies(";").to_numpy()
    return vectors


def unrelated_words(n_rows=90):
    """Make tickets whose words say nothing of their tags."""
    return tickets(n_rows).assign(body=tickets(n_rows, seed=1).body)


def mixes_tried(run, key="mix"):
    return {trial["settings"][key] for trial in run.search["trials"]}


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for name in MATRIX_METHODS if name != "prior"])
def test_every_method_learns_from_the_vectors(give_vectors, name):
    frame = unrelated_words()
    give_vectors(frame, telling_vectors(frame))
    method = with_inputs(quicker(name).name, encoder="tiny", columns="body")
    (run,) = finished(method, halves(frame))
    assert run.metrics["auc"] > 0.85
    assert name == "stack" or run.parameters["mix"] > 0


@pytest.mark.parametrize(
    "method",
    [
        "sklearn.linear_model:Ridge",
        Ridge,
        RandomForestClassifier(5, max_features=None, random_state=0),
        lambda: MLFro(C=0.01),
    ],
    ids=["reference", "class", "instance", "function"],
)
def test_the_users_method_learns_from_the_vectors(give_vectors, method):
    frame = unrelated_words()
    give_vectors(frame, telling_vectors(frame))
    (run,) = finished(with_inputs(method, encoder="tiny"), halves(frame))
    assert (run.search["settings"], run.files) == (["mix"], {})
    assert run.parameters["mix"] > 0
    assert run.metrics["auc"] > 0.9


def test_an_estimators_own_mix_is_tuned_beside_that_of_the_vectors(give_vectors):
    class Blend(MLFro):
        search_space = {"mix": [7, 8]}  # noqa: RUF012

        def __init__(self, mix=0):
            super().__init__()
            self.mix = mix

    frame = unrelated_words()
    give_vectors(frame, telling_vectors(frame))
    (run,) = finished(with_inputs(Blend, encoder="tiny"), halves(frame))
    assert run.search["settings"] == ["input-mix", "mix"]
    assert mixes_tried(run) == {7, 8}
    assert run.parameters["mix"] in (7, 8)
    assert 0 < run.parameters["input-mix"] <= 1


@pytest.mark.parametrize("method", ["ml-fro:kernel=rbf", "ml-knn"])
def test_vectors_of_noise_lose_and_leave_the_plain_methods_scores(give_vectors, method):
    frame = tickets(90)
    give_vectors(frame, noise(90))
    data = halves(frame)
    plain, tuned = finished([method, with_inputs(method, encoder="tiny")], data)
    assert mixes_tried(tuned) == {0, 0.25, 0.5, 1}
    assert tuned.parameters == {"mix": 0, **plain.parameters}
    assert tuned.metrics == plain.metrics


def test_with_no_weight_on_the_vectors_it_is_the_plain_method_and_encodes_nothing(encoded):
    plain, unmixed = finished(["kernel-ridge", "kernel-ridge:encoder=tiny,mix=0"], halves())
    assert (unmixed.metrics, unmixed.search) == (plain.metrics, plain.search)
    assert encoded == []


def test_the_test_rows_have_no_say_in_the_mix(give_vectors):
    """Their vectors give their tags away in one dataset, and their words do in the other."""
    training, fair = unrelated_words(60), tickets(30, seed=2)
    unfair = tickets(30, seed=3).assign(body=tickets(30, seed=4).body)
    vectors = [telling_vectors(training), 50 * noise(30) + 9, telling_vectors(unfair)]
    give_vectors(pd.concat([training, fair, unfair]), np.vstack(vectors))
    (first,), (second,) = (
        finished(ENCODED, halves(pd.concat([training, test]))) for test in (fair, unfair)
    )
    assert (first.parameters, first.search) == (second.parameters, second.search)
    assert first.thresholds == second.thresholds
    assert second.metrics["auc"] > 0.9 > first.metrics["auc"]


def test_the_features_are_the_other_columns_then_tf_idf_then_each_texts_vectors(tiny):
    frame = tickets(90).assign(title=tickets(90, seed=1).body, colour=["red", "blue"] * 45)
    data = halves(frame, text=["body", "title"])
    plain, mixed = final_features(data), final_features(data, encoder="tiny", mix=0.25)
    alone = final_features(data, encoder="tiny", mix=1)
    n_others = alone.shape[1] - 2 * WIDTH
    others, vectors = alone[:, :n_others], alone[:, n_others:]
    assert n_others == len(data.schema.feature_names)
    assert np.array_equal(others, plain[:, :n_others])
    assert mixed == pytest.approx(np.hstack([others, 0.75**0.5 * plain[:, n_others:], vectors / 2]))
    assert abs(vectors.mean(axis=0)).max() < 1e-6
    assert (vectors**2).sum(axis=1).mean() == pytest.approx(1)

    of_title = final_features(data, encoder="tiny", mix=1, columns="title")
    assert of_title == pytest.approx(2**0.5 * vectors[:, WIDTH:], abs=1e-6)


def test_texts_that_share_no_word_leave_the_vectors_alone(give_vectors):
    frame = tickets(90).assign(body=[chr(0x4E00 + at) for at in range(90)])
    give_vectors(frame, telling_vectors(frame))
    (run,) = finished(ENCODED, halves(frame))
    assert run.parameters["mix"] == 1
    assert run.metrics["auc"] > 0.9


def taking(is_within_limit):
    class Limited(MLFro):
        def check_size(self, rows):
            self.check_limit(1 - is_within_limit(rows.X.shape[1]), 0, "Its width")

    return with_inputs(Limited, encoder="tiny", columns="body")


def left_out(run):
    (note,) = (note for note in run.warnings if note.code == "mix-left-out")
    return note


def test_a_method_that_is_too_narrow_for_tf_idf_gets_the_vectors_alone(tiny):
    (run,) = finished(taking(lambda width: width <= WIDTH), halves())
    assert (run.parameters["mix"], left_out(run).fields["possible"]) == (1, [1])


def test_a_method_that_is_too_narrow_for_the_vectors_gets_tf_idf_alone(tiny):
    frame = tickets(90).assign(body=[f"{'ab'[at % 2]} {chr(0x4E00 + at)}" for at in range(90)])
    (run,) = finished(taking(lambda width: width < WIDTH), halves(frame))
    assert ("mix" in run.parameters, left_out(run).fields["possible"]) == (False, [0])


def test_a_method_that_can_take_no_mix_is_skipped(tiny):
    (run,) = package.run(taking(lambda _: False), halves(), in_process=True).records
    assert run.status == "skipped"


@pytest.mark.parametrize(
    "options",
    [
        {"protocol": "paper"},
        {"threshold": 0.5},
        {"min_precision": 0.9},
        {"hide_labels": 0.2},
        {"train_share": 0.8, "select": "micro-f1"},
    ],
    ids=str,
)
@pytest.mark.parametrize("method", ["ml-fro", "ml-knn:n_neighbors=5"])
def test_the_mix_is_chosen_under_every_option(give_vectors, method, options):
    frame = unrelated_words(120)
    give_vectors(frame, telling_vectors(frame))
    (run,) = finished(with_inputs(method, encoder="tiny"), halves(frame), **options)
    assert run.parameters["mix"] > 0
    assert run.metrics["micro-f1:model"] > 0.8


@pytest.mark.parametrize("role", ["group", "time"])
def test_the_mix_is_chosen_on_folds_that_keep_groups_and_time(give_vectors, role):
    """The vectors tell only which customer wrote, and a customer's tags never change."""
    customers = np.arange(120) // 4
    tags = tickets(30).tags[customers].to_numpy()
    # Every other text names one of its tags.
    hints = [f" {each.split(';')[0]}" * (at % 2) for at, each in enumerate(tags)]
    words = tickets(120, seed=1).body + hints
    frame = pd.DataFrame({"body": words, "tags": tags, "customer": customers})
    give_vectors(frame, np.eye(WIDTH)[customers])
    (leaky,) = finished(ENCODED, halves(frame.drop(columns="customer"), 32))
    (sound,) = finished(ENCODED, halves(frame, 32, **{role: "customer"}))
    assert leaky.search["score"] > 0.97 > sound.search["score"]
    assert leaky.parameters["mix"] > sound.parameters["mix"]


def test_a_parents_score_is_never_below_its_childs(give_vectors):
    frame = unrelated_words()
    give_vectors(frame, telling_vectors(frame))
    parents = pd.DataFrame({"label": [*TOPICS, "money"], "parent": ["money", "money", "", ""]})
    data = halves(frame, vocabulary=parents)
    (run,) = finished(ENCODED, data, out="runs", save_predictions=True)
    scores = pd.DataFrame(load_output(run, "auc").scores, columns=data.label_names)
    assert (scores.money >= scores[["card", "loan"]].max(axis=1)).all()
    assert run.metrics["auc"] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("method", ["label-tree", "ml-knn"])
def test_with_many_labels_the_best_scores_come_from_the_vectors(give_vectors, method):
    frame = unrelated_words()
    give_vectors(frame, telling_vectors(frame))
    labels = [*TOPICS, *(f"unused{at}" for at in range(5100))]
    data = halves(frame, vocabulary=pd.DataFrame({"label": labels, "text": labels}))
    plain, run = finished([method, f"{method}:encoder=tiny"], data)
    assert run.top_k == 100
    assert run.metrics["top-1"] > 0.9 > plain.metrics["top-1"]


def test_an_experiment_file_finds_its_encoder_beside_it_and_sweeps_the_mix(mlbench, tiny):
    Path("study").mkdir()
    tiny.rename("study/tiny")
    tickets(40).to_csv("study/t.csv", index=False)
    Path("study/e.yaml").write_text(
        "datasets: [{dataset: t.csv, text: body, labels: 'tags:tags', folds: 2}]\n"
        "methods: [{method: ml-fro, settings: {C: 0.01, encoder: tiny}, sweep: {mix: [0, 1]}}]\n"
        "out: runs"
    )
    records = finished("study/e.yaml", None)
    assert {run.method for run in records} == {f"{ENCODED},mix=0", f"{ENCODED},mix=1"}
    assert "mix" in mlbench("compare", "study/runs", "--curve=mix", "--metric=auc").stdout
    with pytest.MonkeyPatch.context() as elsewhere:
        elsewhere.chdir("study")
        assert "4 done, 0 to run" in mlbench("run", "e.yaml", "--dry-run").stdout
