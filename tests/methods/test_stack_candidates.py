"""The stack on many labels, and on labels that have texts."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import mlbench
from mlbench import LabelTree, Stack, TrainingRows
from mlbench._utils.top_scores import best_of, marks_at
from mlbench.data.labels import Labels
from mlbench.estimator import many_labels
from mlbench.methods.persistence import export_estimator, restore_estimator
from mlbench.notes.catching import catching_notes
from tests.generated import topics

X, Y = topics(900, 400, 6000, n_used=60)
TRAIN, NEW = slice(700), slice(700, None)


def top_1(scores, truth):
    return marks_at(sparse.csr_matrix(truth), best_of(scores, 1)).sum() / truth.shape[0]


@pytest.fixture(scope="module")
def fitted():
    return Stack().fit(X[TRAIN], Y[TRAIN])


def test_it_ranks_many_labels_as_well_as_its_member_and_gives_probabilities(fitted):
    scores = fitted.top_k(X[NEW], 100)
    of_member = LabelTree().fit(X[TRAIN], Y[TRAIN]).top_k(X[NEW], 1)
    assert top_1(scores, Y[NEW]) >= max(top_1(of_member, Y[NEW]) - 0.02, 0.9)
    assert scores.sum() == pytest.approx(Y[NEW].nnz, rel=0.15)
    assert fitted.n_iter_ > 0


def test_its_best_scores_are_the_best_of_all_its_scores_whatever_the_other_rows(fitted):
    every_score = fitted.decision_function(X[NEW])
    assert (fitted.top_k(X[NEW], 5) != best_of(every_score, 5)).nnz == 0
    np.testing.assert_allclose(fitted.decision_function(X[700]), every_score[:1], atol=1e-6)
    assert np.isfinite(fitted.decision_function(sparse.csr_matrix((1, 400)))).all()


def test_a_restored_stack_gives_the_same_scores(fitted):
    restored = restore_estimator(export_estimator(fitted))
    assert (restored.top_k(X[NEW], 20) != fitted.top_k(X[NEW], 20)).nnz == 0


@pytest.mark.slow
@pytest.mark.parametrize("beside", ["groups", "copies"])
def test_out_of_fold_scores_know_nothing_of_their_rows_labels(beside):
    twice = np.arange(300).repeat(2)
    unrelated = Y[300:600][twice]
    rows = TrainingRows(X[twice], unrelated, **{beside: twice})
    positions, scores = Stack().train_out_of_fold(rows, draft=False)
    assert len(np.unique(positions)) == len(positions) == 600
    assert top_1(scores, unrelated[positions]) < 0.35  # the commonest label has a quarter


@pytest.mark.slow
def test_the_users_members_are_tuned_or_else_left_out(monkeypatch):
    monkeypatch.setattr(many_labels, "MAX_DENSE_LABELS", 1000)
    model = Stack("ml-fro+label-tree:C=1e-9|1+prior", second_model="mean")
    with catching_notes() as notes:
        model.fit(X[TRAIN], Y[TRAIN])
    assert [note.fields["member"] for note in notes if note.code == "member-left-out"] == ["ml-fro"]
    tree, _ = model.members_.values()
    assert (tree.C, model.n_iter_) == (1, 0)
    assert top_1(model.top_k(X[NEW], 1), Y[NEW]) > 0.85


@pytest.mark.slow
def test_dense_features_with_too_many_scores_are_ranked_by_candidates(monkeypatch):
    monkeypatch.setattr("mlbench.methods.stack.MAX_STACKED_SCORES", 100)
    random = np.random.default_rng(0)
    labels = random.integers(40, size=500)
    features = random.normal(size=(40, 12))[labels] + 0.3 * random.normal(size=(500, 12))
    truth = labels[:, None] == np.arange(40)
    data = mlbench.Dataset.from_arrays(features[:400], truth[:400], features[400:], truth[400:])
    model = mlbench.train("stack", data)
    assert [type(member) for member in model.estimator.members_.values()] == [LabelTree]
    assert top_1(model.predict_proba(features[400:]), truth[400:]) > 0.9


@pytest.mark.parametrize(("n_rows", "has_labels"), [(1, True), (3, True), (20, False)])
def test_next_to_no_data_still_gives_finite_scores(n_rows, has_labels):
    model = Stack().fit(X[:n_rows], Y[:n_rows] * has_labels)
    assert np.isfinite(model.decision_function(X[NEW][:3])).all()


def invented_words(count, random):
    return ["".join(random.choice(list("bcdfghklmnprstaeiou"), 9)) for _ in range(count)]


def catalogue(n_labels, n_rows=300, n_used=20):
    """Write a vocabulary, and rows that name their labels. Only the first labels have rows."""
    random = np.random.default_rng(0)
    names, filler = invented_words(n_labels, random), invented_words(50, random)
    codes = [f"c{label}" for label in range(n_labels)]
    pd.DataFrame({"label": codes, "text": names}).to_csv("labels.csv", index=False)
    labels = [random.choice(n_used, 2, replace=False) for _ in range(n_rows)]
    titles = [" ".join([*random.choice(filler, 5), names[a], names[b]]) for a, b in labels]
    tags = [f"{codes[a]};{codes[b]}" for a, b in labels]
    return pd.DataFrame({"title": titles, "tags": tags}), names, filler


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_labels", "method"), [(60, "stack:members=kernel-ridge"), (5100, "stack")]
)
def test_a_label_with_no_training_row_is_found_by_its_name(n_labels, method):
    table, names, filler = catalogue(n_labels)
    data = mlbench.load_dataset(table, labels="tags:tags", text=["title"], vocabulary="labels.csv")
    mlbench.train(method, data).save("tagger.model")
    model = mlbench.load_model("tagger.model")

    titles = [f"{filler[at]} {names[at]} {filler[at + 1]} {filler[0]}" for at in range(10, 40)]
    found = model.top_k(titles, 1)
    assert [model.display_names[label] for label in found.indices] == names[10:40]


def test_named_columns_and_parts_of_words_are_matched_too():
    random = np.random.default_rng(0)
    names = invented_words(5100, random)
    counts, truth = np.zeros((400, 60)), sparse.lil_matrix((400, 5100), dtype=bool)
    labels = np.r_[random.integers(30, size=370), 30:60]
    counts[np.arange(400), labels] = truth[np.arange(400), labels] = 1
    labels = Labels(truth.tocsr()[:370], texts=tuple(names))
    # Each column is a compound that has its label's name in it.
    spellings = [[f" {name}ing " for name in names[:60]]]
    model = Stack().fit_rows(TrainingRows(counts[:370], labels, spellings=spellings))
    assert top_1(model.top_k(counts[370:], 1), truth[370:]) > 0.9


@pytest.mark.parametrize("n_labels", [3, 5100])
@pytest.mark.parametrize("text", ["?!", "退", "a (b)\n\nc", "nothing like a column"])
def test_texts_that_match_nothing_do_no_harm(text, n_labels):
    marks = sparse.eye(3, n_labels, dtype=bool, format="csr")[np.arange(60) % 3]
    labels = Labels(marks, texts=(text, *[""] * (n_labels - 1)))
    features = marks[:, :3].toarray().astype(float)
    rows = TrainingRows(features, labels, spellings=[[" x ", " y "], [], [" z "]])
    model = Stack("label-tree:C=1").fit_rows(rows)
    assert top_1(model.top_k(features, 1), marks) == 1
