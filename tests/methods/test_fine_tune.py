"""Fine-tuning, alone and as a stack's member, on a tiny encoder with random weights."""

import pickle
from unittest.mock import Mock, patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.special import expit, logit
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.utils import get_tags

import mlbench
from mlbench import FineTune, InputError
from mlbench.api import encoders as preparing
from mlbench.methods import fine_tune as method_module
from mlbench.methods import stack as stack_module
from mlbench.solvers.pretrained import devices, fine_tuning
from mlbench.solvers.pretrained.fine_tuning import Examples, Settings, fine_tune
from mlbench.solvers.pretrained.network import TextNetwork
from mlbench.solvers.stacking import apply_last_blend, fit_last_blend
from tests.encoders import TOPICS, WINDOW, save_tiny_encoder, tickets

QUICK = {"learning_rate": 0.001, "epochs": 15}
SPELT = "epochs=15,learning_rate=0.001"


@pytest.fixture(scope="module")
def encoder(tmp_path_factory):
    """Random positions would drown the words, and take thousands of steps to unlearn."""
    folder = save_tiny_encoder(tmp_path_factory.mktemp("encoder") / "tiny")
    from safetensors.numpy import load_file, save_file

    weights = load_file(folder / "model.safetensors")
    for kind in ("position", "token_type"):
        weights[f"embeddings.{kind}_embeddings.weight"] *= 0
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def texts_and_labels(n_rows=400, seed=0):
    table = tickets(n_rows, seed)
    return table["body"].tolist(), table["tags"].str.get_dummies(";").to_numpy(bool)


def dataset(table=None, **options):
    table = tickets() if table is None else table
    return mlbench.load_dataset(table, text="body", labels="tags:tags", **options)


def one_run(method, data, **options):
    results = mlbench.run(method, data, in_process=True, **{"progress": False} | options)
    assert [record.error for record in results.records if record.status != "ok"] == []
    return results.records[0]


@pytest.fixture
def fits(monkeypatch):
    """The training rows and the held-out ones of each fine-tuning."""
    seen = []

    def watched(network, training, held_out, settings):
        seen.append((training, held_out))
        return fine_tune(network, training, held_out, settings)

    monkeypatch.setattr(method_module, "fine_tune", watched)
    return seen


@pytest.mark.slow
def test_it_learns_what_the_frozen_encoder_cannot(encoder):
    texts, Y = texts_and_labels()
    new_texts, new_Y = texts_and_labels(100, seed=1)
    tuned = FineTune(str(encoder), **QUICK).fit(texts, Y)
    frozen = FineTune(str(encoder), epochs=15, learning_rate=1e-12).fit(texts, Y)
    areas = [roc_auc_score(new_Y, model.decision_function(new_texts)) for model in (tuned, frozen)]
    assert areas[0] > max(0.85, areas[1] + 0.05)
    assert tuned.history_[-1] < tuned.history_[0] / 2


def test_it_is_a_scikit_learn_estimator_that_its_seed_settles(encoder):
    texts, Y = texts_and_labels(40)
    model = FineTune(str(encoder), epochs=2).fit(texts, Y)
    scores = model.decision_function(texts)
    assert model.predict_proba(texts) == pytest.approx(expit(scores))
    assert (pickle.loads(pickle.dumps(model)).decision_function(texts) == scores).all()
    assert (clone(model).fit(texts, Y).decision_function(texts) == scores).all()
    reseeded = clone(model).set_params(random_state=1).fit(texts, Y)
    assert (reseeded.decision_function(texts) != scores).any()


def test_it_takes_a_vector_y_and_holds_new_rows_to_the_training_columns(encoder):
    table = tickets(30).assign(title="help")[["title", "body"]]
    y = np.where(table["body"].str.contains("card"), "card", "other")
    model = FineTune(str(encoder), epochs=1).fit(table, y)
    assert (model.n_features_in_, list(model.feature_names_in_)) == (2, ["title", "body"])
    assert model.predict_proba(table).shape == (30, 2)
    with pytest.raises(ValueError, match="same order"):
        model.predict(table[["body", "title"]])

    model.fit(table["body"], y)
    assert set(model.predict(["my card"])) < {"card", "other"}
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(table.to_numpy())
    with pytest.raises(InputError, match="list of texts"):
        model.predict(sparse.csr_matrix([[1.0]]))
    assert get_tags(model).input_tags.string


def test_test_rows_change_no_choice(encoder):
    table = tickets(80)
    tests = table[60:], tickets(20, seed=1)
    method = f"fine-tune:encoder={encoder},epochs=2"
    first, second = (one_run(method, dataset(table[:60], test=test)) for test in tests)
    assert first.metrics != second.metrics
    for key in ("search", "thresholds", "history", "iterations"):
        assert getattr(first, key) == getattr(second, key)


def test_the_first_loss_is_the_entropy_of_the_known_labels(encoder):
    texts, Y = texts_and_labels(40)
    mask = np.random.default_rng(0).random(Y.shape) < 0.6
    examples = Examples(texts, np.empty((40, 0)), Y & mask, mask)
    network = TextNetwork(encoder, "tiny", for_training=True)
    tuned = fine_tune(network, examples, None, Settings(1, None, 40, seed=0))
    shares = (Y & mask).sum(axis=0) / mask.sum(axis=0)
    entropies = -shares * np.log(shares) - (1 - shares) * np.log(1 - shares)
    assert tuned.losses == pytest.approx([entropies @ mask.sum(axis=0) / 40], rel=1e-5)


@pytest.mark.slow
def test_a_hidden_label_is_not_learnt_as_absent(encoder):
    texts, Y = texts_and_labels()
    known = np.random.default_rng(0).random(Y.shape) < 0.5
    model = FineTune(str(encoder), **QUICK).fit(texts, Y & known, mask=known)
    assert model.predict_proba(texts).mean() == pytest.approx(Y.mean(), abs=0.1)


def test_the_last_good_epoch_is_kept_and_training_stops_soon_after(encoder, monkeypatch):
    merits, heads = iter([0.1, 0.9, 0.89, 0.4, 0.3, 0.2, 1.0]), []

    def merit(learner, held_out):
        heads.append(learner.head().weights)
        return next(merits)

    monkeypatch.setattr(fine_tuning._Learner, "merit", merit)
    model = FineTune(str(encoder), **QUICK).fit(*texts_and_labels(40))
    assert (model.n_iter_, len(model.history_)) == (3, 6)
    assert (heads[2] == model.coef_.T).all()
    assert (heads[5] != model.coef_.T).any()


def test_a_step_in_parts_learns_as_a_whole_one_does(encoder, monkeypatch):
    monkeypatch.setattr(devices, "has_quick_bfloat16", lambda _: False)
    texts, Y = texts_and_labels(16)
    examples = Examples([f"{text} " * 4 for text in texts], np.empty((16, 0)), Y, None)
    losses, passes = [], []
    for most_tokens in (np.inf, 100):
        network = TextNetwork(encoder, "tiny", for_training=True)
        network.pooled = Mock(side_effect=network.pooled)
        learner = fine_tuning._Learner(network, examples, Settings(4, 0.001, 16, seed=0))
        monkeypatch.setattr(fine_tuning, "_TOKENS_AT_ONCE", most_tokens)
        losses.append([learner.step(np.arange(16)) for _ in range(4)])
        passes.append(max(call.args[0].lengths.sum() for call in network.pooled.call_args_list))
    assert passes[1] <= 100 < passes[0]
    assert losses[1] == pytest.approx(losses[0], rel=1e-4)
    assert losses[0][-1] != pytest.approx(losses[0][0], rel=1e-3)


def test_a_loss_that_is_not_finite_is_blamed_on_the_rate(encoder, monkeypatch):
    monkeypatch.setattr(fine_tuning, "default_rate", lambda _: 1e30)
    with pytest.raises(InputError, match="smaller learning_rate"):
        FineTune(str(encoder), batch_size=4).fit(*texts_and_labels(40))


def test_the_training_texts_are_not_all_tokenised_at_once(encoder, monkeypatch):
    network = TextNetwork(encoder, "tiny")
    texts = [f"{text} " * (1 + at % 5) for at, text in enumerate(texts_and_labels(20)[0])]
    whole = network.windows(texts)
    monkeypatch.setattr("mlbench.solvers.pretrained.network._TOKENISED_AT_ONCE", 8)
    kind = type(network.module.tokenizer)
    with patch.object(kind, "__call__", autospec=True, side_effect=kind.__call__) as tokenise:
        in_parts = network.windows(texts)
    assert [len(call.args[1]) for call in tokenise.call_args_list] == [6, 7, 7]
    assert (in_parts.texts, in_parts.owners.tolist()) == (whole.texts, whole.owners.tolist())


@pytest.mark.slow
def test_the_end_of_a_long_text_counts(encoder):
    start = "please help " * (WINDOW // 2)
    texts, Y = texts_and_labels()
    model = FineTune(str(encoder), **QUICK).fit([start + text for text in texts], Y)
    new_texts, new_Y = texts_and_labels(100, seed=1)
    scores = model.decision_function([start + text for text in new_texts])
    assert roc_auc_score(new_Y, scores) > 0.65  # cut short, all texts would be equal, and get 0.5


def test_the_head_sees_the_other_columns(encoder):
    table = tickets(200)
    table["tags"] += np.where(table["age"] > 40, ";old", "")
    data = dataset(table, keep="age")
    record = one_run(f"fine-tune:encoder={encoder},epochs=12", data, folds=2)
    assert dict(zip(record.labels["names"], record.labels["auc"], strict=True))["old"] > 0.9


@pytest.mark.parametrize("method", ["fine-tune:epochs=1", "stack:members=ml-fro+fine-tune"])
@pytest.mark.parametrize("role", ["group", "time"])
def test_one_fit_holds_out_whole_groups_or_the_latest_rows(encoder, fits, method, role):
    table = tickets(160).drop_duplicates("body")
    table["key"] = np.random.default_rng(0).permutation(len(table)) // 4
    key_of = dict(zip(table["body"], table["key"], strict=True))
    one_run(f"{method},encoder={encoder}", dataset(table, **{role: "key"}), folds=2)
    assert len(fits) == 2  # one for each of the run's folds
    for training, held_out in fits:
        learnt, judged = ({key_of[text] for text in part.texts} for part in (training, held_out))
        assert judged
        assert not learnt & judged
        assert role == "group" or max(learnt) < min(judged)


@pytest.mark.parametrize(("sizes", "n_held_out"), [([40, 5, 5, 5, 5], 5), ([28, 17, 15], 15)])
def test_a_large_group_is_learnt_from_and_not_held_out(encoder, fits, sizes, n_held_out):
    table = tickets(70)
    table["key"] = np.repeat(np.arange(len(sizes) + 1), [*sizes, 10])
    one_run(
        f"fine-tune:encoder={encoder},epochs=1", dataset(table[:60], test=table[60:], group="key")
    )
    ((training, held_out),) = fits
    assert (len(training.texts), len(held_out.texts)) == (60 - n_held_out, n_held_out)


def test_the_copies_of_a_common_row_are_not_held_out():
    copies = np.r_[np.zeros(60, int), 1 + np.arange(40)]
    rows = mlbench.TrainingRows(np.zeros((100, 1)), texts_and_labels(100)[1], copies=copies)
    fitted, held_out = method_module._split(rows, seed=0)
    assert set(range(60)) <= set(fitted)
    assert 0 < len(held_out) <= 20


@pytest.mark.slow
def test_its_thresholds_and_probabilities_come_from_the_held_out_rows(encoder, fits):
    table = tickets(400)
    data = dataset(table[:300], test=table[300:])
    record = one_run(f"fine-tune:encoder={encoder},{SPELT}", data, metrics="log-loss")
    assert len(fits) == 1
    assert record.search["validation"] == "held-out"
    assert record.metrics["micro-f1"] > 0.8  # the labels' frequencies give 0.67
    assert record.metrics["log-loss"] < 0.5  # and 0.69


@pytest.mark.parametrize(
    ("X", "message"), [(np.eye(4), "list of texts"), (["a", None, "b", "c"], "none missing")]
)
def test_it_takes_only_texts(X, message):
    with pytest.raises(InputError, match=message):
        FineTune("any").fit(X, np.eye(4))


def test_it_needs_an_encoder():
    with pytest.raises(InputError, match="fine_tune=true needs an encoder"):
        mlbench.Stack(fine_tune=True).fit(np.eye(4), np.eye(4))
    with pytest.raises(InputError, match="needs an encoder"):
        FineTune().fit(["a", "b"], np.eye(2))


def test_a_long_run_is_announced_before_it_starts(encoder, monkeypatch, capsys):
    monkeypatch.setattr(method_module, "seconds_for_a_row", lambda *_: 0.5)
    one_run(f"fine-tune:encoder={encoder},epochs=4", dataset(), folds=2, progress=True)
    first_line = capsys.readouterr().err.splitlines()[0]
    # Four epochs of 68 rows, and of a third of the 7 held out, take 141 seconds.
    assert first_line.endswith("busy for about 5 minutes, in 2 fits.")


@pytest.mark.parametrize("method", ["ml-fro", "fine-tune"])
def test_a_method_with_too_many_labels_costs_no_encoding_or_timing(encoder, monkeypatch, method):
    monkeypatch.setattr("mlbench.estimator.many_labels.MAX_DENSE_LABELS", 2)
    monkeypatch.setattr(TextNetwork, "embed", lambda *_: pytest.fail("it used the encoder"))
    results = mlbench.run(f"{method}:encoder={encoder}", dataset(), in_process=True, folds=2)
    assert {record.status for record in results.records} == {"skipped"}


def test_a_short_run_is_not_announced(encoder, monkeypatch, capsys):
    monkeypatch.setattr(preparing, "_LONG_SECONDS", 3600)
    one_run(f"fine-tune:encoder={encoder},epochs=1", dataset(), folds=2, progress=True)
    assert "Fine-tuning" not in capsys.readouterr().err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("setting", "work", "is_tuned", "is_noted"),
    [
        ("auto", 1e12, True, False),
        ("auto", 1, False, True),
        ("true", 1, True, False),
        ("false", 1e12, False, False),
    ],
)
def test_the_stack_fine_tunes_where_it_can_afford_to(
    encoder, monkeypatch, setting, work, is_tuned, is_noted
):
    monkeypatch.setattr(stack_module, "MAX_FINE_TUNING_WORK", work)
    table = tickets(120)
    data = dataset(table[:80], test=table[80:])
    model = mlbench.train(f"stack:encoder={encoder},fine_tune={setting}", data, progress=False)
    members = model.estimator.members_
    assert ("fine-tune" in members) == is_tuned
    assert ("fine_tune=true" in " ".join(model.runs[0]["warnings"])) == is_noted
    # The vectors alone have the encoder's 32 places, beside the age.
    assert members["kernel-ridge:mix=1"].n_features_in_ == 33
    n_terms = sum(map(len, model.preprocessing.text.terms_))
    assert members["kernel-ridge"].n_features_in_ == n_terms + 1
    assert model.scores["micro-f1"] > 0.9


@pytest.mark.slow
def test_the_stack_gains_from_a_fine_tuned_member_that_is_right(encoder):
    table = tickets(400)
    data = dataset(table[:300], test=table[300:])
    members = f"prior+fine-tune:{SPELT.replace(',', ';')}"
    assert (
        one_run(f"stack:encoder={encoder},members={members}", data).metrics["auc"] > 0.8
    )  # not 0.5


@given(st.integers(0, 1000), st.floats(0.3, 2), st.floats(0.3, 2))
def test_the_last_blend_is_a_logistic_regression(seed, first, second):
    random = np.random.default_rng(seed)
    own, other = random.normal(size=(2, 1000, len(TOPICS)))
    Y = random.random(own.shape) < expit(first * own + second * other - 1)
    weights = fit_last_blend(Y, expit(own), [other])
    Z = np.column_stack([own.ravel(), other.ravel()])
    peer = LogisticRegression(C=1e6, tol=1e-8).fit(Z, Y.ravel())
    assert weights == pytest.approx([*peer.coef_[0], *peer.intercept_], abs=0.03)
    blended = apply_last_blend(weights, expit(own), [other])
    assert logit(blended).ravel() == pytest.approx(Z @ weights[:2] + weights[2])


def test_the_last_blend_gives_a_misleading_member_no_weight():
    random = np.random.default_rng(0)
    own, other = random.normal(size=(2, 500, 3))
    Y = random.random(own.shape) < expit(own - other)
    assert fit_last_blend(Y, expit(own), [other])[1] == 0
