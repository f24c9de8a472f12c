"""The stack's candidates from an encoder's vectors: of the rows, and of the labels' texts."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import linalg, sparse
from sklearn.linear_model import Ridge
from sklearn.preprocessing import normalize

import mlbench
from mlbench import Stack, TrainingRows
from mlbench._utils.top_scores import best_of, marks_at
from mlbench.data.labels import Labels
from mlbench.estimator.text_rows import TextRows
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.notes.catching import catching_notes
from mlbench.solvers.pretrained.encoder import Encoder
from mlbench.solvers.ranking import dense, embedding, vectors
from mlbench.solvers.ranking.vectors import LabelVectors, VectorMeans, centred_texts
from tests.encoders import TOPICS, save_tiny_encoder, tickets

WIDTH = 16
MEANINGS = normalize(np.random.default_rng(0).normal(size=(5100, WIDTH)))


class KnownEncoder:
    """It knows what each label's text means, as a pretrained encoder would."""

    def vectors(self, texts):
        return MEANINGS[[int(text.removeprefix("subject")) for text in texts]].astype(np.float16)


def rows_about(subjects, n_labels, has_texts=True, labelled=None, **beside):
    """Make rows of two fields whose vectors tell their subject, and whose terms say nothing."""
    random, n = np.random.default_rng(len(subjects)), len(subjects)
    of_rows = np.tile(MEANINGS[subjects], 2) + 0.05 * random.normal(size=(n, 2 * WIDTH))
    terms = sparse.random(n, 20, 0.2, "csr", random_state=n)
    cells = np.full((n, 2), "", object)
    X = TextRows(cells, np.empty((n, 0)), terms, (0.7 * of_rows).astype("f"), KnownEncoder())
    marks = sparse.eye(n_labels, dtype=bool, format="csr")
    texts = tuple(f"subject{label}" for label in range(n_labels)) if has_texts else ()
    labels = Labels(marks[subjects if labelled is None else labelled], texts=texts)
    return TrainingRows(X, labels, spellings=[[f" w{at} " for at in range(20)]], **beside)


def top_1(scores, rows):
    return marks_at(rows.labels.present, best_of(scores, 1)).sum() / len(rows.labels)


def every_pair(n_rows, n_labels):
    return sparse.csr_matrix(np.ones((n_rows, n_labels)))


@pytest.fixture(autouse=True)
def short_training(monkeypatch):
    monkeypatch.setattr(embedding, "_MOST_EPOCHS", 4)
    monkeypatch.setattr(embedding, "_LENGTHS", (16, 16))


@pytest.fixture
def small_blocks(monkeypatch):
    for module in (dense, vectors):
        monkeypatch.setattr(module, "BLOCK_VECTORS", 7)
    monkeypatch.setattr(dense, "_BLOCK_QUERIES", 4)


@pytest.fixture
def problem(small_blocks):
    """Rows of two fields, and 30 labels. The first three have no text, and the last five no row."""
    random = np.random.default_rng(0)
    V = (random.normal(size=(80, 12)) * np.arange(1, 13) / 25).astype("f")
    Y = (V @ random.normal(size=(12, 30)) > 1.5) & (np.arange(30) < 25)
    texts = random.normal(size=(27, 6)) + 3
    return V, Y, centred_texts(texts.astype(np.float16), np.arange(30) >= 3)


@pytest.mark.parametrize("k", [1, 5, 100])
def test_a_search_in_blocks_finds_the_largest_positive_products(small_blocks, k):
    random = np.random.default_rng(0)
    queries, table = random.normal(size=(9, 6)).astype("f"), random.normal(size=(40, 6)).astype("e")
    products = queries.astype(float) @ table.T.astype(float)
    bars = np.sort(products)[:, -min(k, 40), None]
    expected = np.where(products >= bars, products, 0).clip(0)
    found = dense.largest_dense_products(queries, table, k)
    np.testing.assert_allclose(found.toarray(), expected, atol=1e-5)


def test_a_search_of_many_labels_holds_only_a_block_of_them():
    random = np.random.default_rng(0)
    table = random.random((500_000, 8), np.float32).astype(np.float16)
    queries = random.random((64, 8), np.float32)
    dense.largest_dense_products(queries, table[:10], 5)  # compiling takes memory too
    tracemalloc.start()
    dense.largest_dense_products(queries, table, 5)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < table.nbytes


def test_texts_are_whitened_and_rows_are_mapped_by_ridge_regression(problem):
    V, Y, texts = problem
    source = LabelVectors.fit(V, sparse.csr_matrix(Y), texts, seed=0)
    assert not texts[:3].any()
    np.testing.assert_allclose(texts.mean(axis=0), 0, atol=1e-3)

    fields = np.vstack(np.hsplit(V, 2)).astype(float)
    C = fields.T @ fields / len(fields)
    W = linalg.inv(linalg.sqrtm(C + 0.3 * np.trace(C) / 6 * np.eye(6)))
    T = normalize(texts @ W)
    np.testing.assert_allclose(source.of_labels, T, atol=1e-3)
    nearest = np.sort(T @ normalize(fields @ W).T)[:, -10:]
    np.testing.assert_allclose(source.hubness, nearest.mean(axis=1), atol=1e-4)

    has_text = Y[:, 3:].any(axis=1)
    assert not has_text.all()
    known, Z, P = V[has_text], normalize(Y[has_text] @ T), np.vstack([W, W])
    (multiple,), _ = linalg.lstsq((known @ P).reshape(-1, 1), Z.ravel())[:2]
    prior = max(multiple, 0) * P
    ridge = Ridge(15, fit_intercept=False).fit(known, Z - known @ prior)
    np.testing.assert_allclose(source.mapping, prior + ridge.coef_.T, atol=1e-3)

    finding = source.find(V[:5])
    assert finding.by_text
    assert finding.proposed.indices.min() >= 3
    described = finding.describe(every_pair(5, 30), finding.proposed)
    whole = normalize(normalize(V[:5, :6] @ W) + normalize(V[:5, 6:] @ W))
    np.testing.assert_allclose(described.score, (whole @ T.T).ravel(), atol=2e-3)
    mapped = normalize(V[:5] @ source.mapping)
    np.testing.assert_allclose(described.learnt[0], (mapped @ T.T).ravel(), atol=2e-3)


@pytest.mark.parametrize("n_kept", [30, 10])
def test_the_most_frequent_labels_are_scored_by_their_mean_rows(problem, monkeypatch, n_kept):
    V, Y, _ = problem
    monkeypatch.setattr(vectors, "_MOST_NUMBERS", n_kept * V.shape[1])
    expected = normalize(V[:5]) @ normalize(Y.T @ normalize(V)).T
    expected[:, np.argsort(-Y.sum(axis=0), kind="stable")[n_kept:]] = 0

    finding = VectorMeans.fit(V, sparse.csr_matrix(Y)).find(V[:5])
    np.testing.assert_allclose(finding.proposed.toarray(), expected.clip(0), atol=1e-3)
    described = finding.describe(every_pair(5, 30), finding.proposed)
    np.testing.assert_allclose(described.score, expected.ravel(), atol=1e-3)


@pytest.mark.parametrize(("n_labels", "members"), [(60, {"members": "prior"}), (5100, {})])
def test_a_label_with_no_row_and_no_shared_word_is_found_by_its_meaning(n_labels, members):
    model = Stack(**members).fit_rows(rows_about(np.arange(240) % 30, n_labels))
    new = rows_about(np.arange(30, 60), n_labels)
    scores = model.top_k(new.X, 5)
    assert top_1(scores, new) > 0.8

    source = model.get_state()["ranking"]["sources"]["by_name"]["label-vectors"]
    assert source["of_labels"].nbytes == 2 * n_labels * WIDTH
    restored = restore_estimator(export_estimator(model))
    assert (restored.top_k(new.X, 5) != scores).nnz == 0
    np.testing.assert_allclose(model.top_k(new.X[:1], 5).data, scores[0].data, atol=1e-4)


def test_the_vectors_count_though_the_labels_have_no_texts():
    model = Stack(second_model="mean").fit_rows(rows_about(np.arange(120) % 20, 5100, False))
    new = rows_about(np.arange(20), 5100, False)
    assert top_1(model.top_k(new.X, 1), new) > 0.9


@pytest.mark.parametrize(("n_labels", "members"), [(60, {"members": "prior"}), (5100, {})])
def test_out_of_fold_scores_know_nothing_of_their_rows_labels(n_labels, members):
    # Each label has one pair of rows, which is held out together, and which its text does not fit.
    pairs = np.arange(30).repeat(2)
    rows = rows_about(pairs + 100, n_labels, labelled=pairs, groups=pairs)
    positions, scores = Stack(**members).train_out_of_fold(rows, draft=False)
    assert len(positions) == 60
    assert top_1(scores, rows.take(positions)) < 0.2


def test_with_many_labels_each_member_sees_its_own_mix():
    members = "label-tree:C=1;mix=0+label-tree:C=1e-9|1;mix=1+label-tree:C=1"
    model = Stack(members, second_model="mean").fit_rows(rows_about(np.arange(90) % 9, 5100, False))
    restored = restore_estimator(export_estimator(model))
    widths = [member.n_features_in_ for member in restored.members_.values()]
    assert widths == [20, 2 * WIDTH, 20 + 2 * WIDTH]
    new = rows_about(np.arange(9), 5100, False)
    assert top_1(restored.top_k(new.X, 1), new) == 1


@pytest.mark.parametrize(("fine_tune", "left_out"), [(True, ["fine-tune"]), ("auto", [])])
def test_fine_tuning_that_was_asked_for_is_not_dropped_in_silence(fine_tune, left_out):
    with catching_notes() as notes:
        Stack(fine_tune=fine_tune).fit_rows(rows_about(np.arange(3), 5100, False))
    assert [note.fields["member"] for note in notes if note.code == "member-left-out"] == left_out


@pytest.mark.parametrize(("n_rows", "has_labels"), [(1, True), (3, True), (10, False)])
def test_next_to_no_data_still_gives_finite_scores(n_rows, has_labels):
    rows = rows_about(np.arange(n_rows), 5100)
    rows.X.vectors[:] -= rows.X.vectors.mean(axis=0)
    present = rows.labels.present if has_labels else sparse.csr_matrix((n_rows, 5100), dtype=bool)
    rows.labels = Labels(present, texts=("subject0", *[""] * 5099))
    assert np.isfinite(Stack().fit_rows(rows).decision_function(rows.X)).all()


@pytest.mark.slow
@pytest.mark.parametrize("members", ["", ",members=label-tree:C=1+fine-tune:epochs=1"])
def test_a_saved_model_with_a_real_encoder_tags_without_encoding_the_labels(
    tmp_path, monkeypatch, members
):
    folder = save_tiny_encoder(tmp_path / "encoder")
    names = [*TOPICS, *(f"other{at}" for at in range(5100))]
    texts = [*(" ".join(words) for words in TOPICS.values()), "please help", *[""] * 5099]
    vocabulary = pd.DataFrame({"label": names, "text": texts})
    table = tickets(120)[["body", "tags"]]
    data = mlbench.load_dataset(
        table[:100], test=table[100:], labels="tags:tags", text=["body"], vocabulary=vocabulary
    )
    model = mlbench.train(f"stack:encoder={folder}{members}", data)
    assert len(model.estimator.members_) == 1 + bool(members)
    assert not Encoder.find(str(folder)).new_among(texts[:4])
    model.save(tmp_path / "tagger.model")

    monkeypatch.delattr(Encoder, "vectors")
    new = ["my stolen card please", "help with mortgage interest", "hotel abroad today"]
    scores = mlbench.load_model(tmp_path / "tagger.model").top_k(new, 1)
    assert [data.label_names[label] for label in scores.indices] == list(TOPICS)
    np.testing.assert_allclose(scores.data, model.top_k(new, 1).data, atol=1e-6)
