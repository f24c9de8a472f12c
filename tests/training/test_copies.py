"""Copies of an example never lie on both sides of a split. Labels of pure noise would show it."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from mlbench import Dataset, InputError, TrainingRows, load_dataset, run
from mlbench.data.copies import find_copies, row_keys
from mlbench.data.loading import with_third_held_out
from mlbench.data.schema import FeatureTable, Schema, text_cells
from mlbench.methods.spec import parse_methods
from mlbench.training.splits import every_row, inner_splits, outer_splits, training_part

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def noise(n_rows, seed=0):
    random = np.random.RandomState(seed)
    return random.normal(size=(n_rows, 30)), random.uniform(size=(n_rows, 4)) < 0.4


def doubled(n_copied=100, n_alone=0, **options):
    X, Y = noise(n_copied + n_alone)
    return Dataset.from_arrays(np.r_[X, X[:n_copied]], np.r_[Y, Y[:n_copied]], **options)


def records(data, method="kernel-ridge", **options):
    found = run(method, data, in_process=True, progress=False, **options).records
    assert [each.error for each in found] == [None] * len(found)
    return found


def mean_auc(data, method="kernel-ridge"):
    return np.mean([each.metrics["auc"] for each in records(data, method)])


def of_numbers(values):
    return FeatureTable(Schema(tuple(map(str, range(values.shape[1])))), values)


def of_texts(texts):
    return FeatureTable(Schema((), texts=("t",)), np.zeros((len(texts), 0)), text_cells([texts]))


def sentences(n_rows):
    return [
        " ".join(f"w{n}" for n in row)
        for row in np.random.RandomState(0).randint(0, 99, (n_rows, 6))
    ]


@given(st.lists(st.integers(0, 59), max_size=30), st.booleans())
def test_copies_are_the_rows_that_pandas_finds_duplicated(repeated, is_sparse):
    X = np.tile(noise(60)[0], 3)
    X[X < 0], X[::7, 3] = 0, np.nan
    X = np.r_[X, X[repeated]]
    copies = find_copies(of_numbers(sparse.csr_matrix(X) if is_sparse else X))
    found = np.zeros(len(X), bool) if copies is None else copies != np.arange(len(X))
    assert found.tolist() == pd.DataFrame(X).duplicated().tolist()


def test_a_rows_key_never_changes_since_models_store_it():
    table = replace(of_texts(["Red  sky"]), schema=Schema(("a", "b"), texts=("t",)))
    assert row_keys(replace(table, values=np.array([[0, 1.5]]))).tolist() == [7368102867670544868]


def test_a_text_is_a_copy_whatever_its_case_and_spacing():
    texts = sentences(50)
    copies = find_copies(of_texts([*texts, f" {texts[3].upper()}\n"]))
    assert copies.tolist() == [*range(50), 3]


@pytest.mark.parametrize(
    "table",
    [
        lambda r: of_numbers(r.randint(2, size=(300, 4)) * 1.0),
        lambda r: of_numbers(r.randint(5, size=(2000, 4)) * 1.0),
        lambda r: of_numbers(r.normal(size=(500, 1)).round(1)),
        lambda r: of_numbers(np.eye(12)[r.randint(12, size=100)]),
        lambda r: of_numbers(r.randint(99, size=(20, 6))[r.randint(20, size=400)] * 1.0),
        lambda r: of_numbers(np.r_[r.normal(size=(90, 30)), np.zeros((10, 30))]),
        lambda r: of_texts([*sentences(90), *[""] * 10]),
        lambda r: of_texts(r.choice(["yes", "no", "maybe"], 50).tolist()),
    ],
    ids=["flags", "ratings", "rounded", "one-hot", "implied", "empty", "no text", "one word"],
)
def test_rows_that_agree_by_chance_are_no_copies(table):
    assert find_copies(table(np.random.RandomState(0))) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "stamps",
    [
        lambda r: r.randint(10**9, size=200),
        lambda r: pd.Timestamp("2025-01-01") + pd.to_timedelta(r.randint(90, size=200), "D"),
    ],
    ids=["number", "date"],
)
def test_copies_are_found_though_each_has_its_own_number_or_date(stamps):
    X, Y = noise(100)
    frame = pd.DataFrame(np.r_[X, X]).assign(stamp=stamps(np.random.RandomState(0)))
    data = Dataset.from_arrays(frame, np.r_[Y, Y])
    assert data.copies.tolist() == [*range(100)] * 2
    assert mean_auc(data) < 0.6


def test_a_text_is_a_copy_whatever_the_other_columns_hold_unless_it_is_a_category():
    def beside_noise(texts):
        return FeatureTable(Schema(("x",), texts=("t",)), noise(200)[0][:, :1], text_cells([texts]))

    assert find_copies(beside_noise(sentences(100) * 2)).tolist() == [*range(100)] * 2
    assert find_copies(beside_noise(sentences(10) * 20)) is None


@pytest.mark.parametrize("times", [2, 3, 5])
@pytest.mark.parametrize(
    "make",
    [
        lambda r: of_numbers(r.randint(1, 6, size=(300, 5)) * 1.0),
        lambda r: of_texts([f"w{a} w{b}" for a, b in r.randint(40, size=(300, 2))]),
        lambda r: of_texts([f"w{n}" for n in r.randint(2000, size=300)]),
    ],
    ids=["ratings", "two words", "one word"],
)
def test_short_rows_are_copies_if_the_table_holds_them_several_times(make, times):
    table = make(np.random.RandomState(0))
    copies = find_copies(table.take(np.tile(np.arange(300), times)))
    assert np.mean(copies[:300] == copies[-300:]) > 0.97


@given(st.integers(0, 10**6), st.sampled_from([30, 300, 3000]), st.sampled_from([0, 0.5, 1, 2]))
def test_words_that_were_drawn_independently_are_never_copies(seed, n_words, skew):
    chances = np.arange(1.0, n_words + 1) ** -skew
    drawn = np.random.RandomState(seed).choice(n_words, 1000, p=chances / chances.sum())
    assert find_copies(of_texts([f"w{n}" for n in drawn])) is None


@pytest.mark.slow
def test_a_table_of_few_possible_rows_is_still_learnt():
    X = np.random.RandomState(0).randint(2, size=(200, 3))
    Y = np.c_[X[:, 0] ^ X[:, 1], X[:, 1] ^ X[:, 2]]
    assert all(each.metrics["micro-f1"] == 1 for each in records(Dataset.from_arrays(X, Y)))


@pytest.mark.slow
@given(
    st.integers(0, 99),
    st.sampled_from(["labels", "pairs"]),
    st.sampled_from([None, "groups", "times"]),
)
def test_no_split_parts_copies(seed, splitter, role):
    rows = every_row(doubled(40, 40))
    if role is not None:
        cells = np.random.RandomState(seed).randint(30, size=120)
        rows, splitter = replace(rows, features=replace(rows.features, **{role: cells})), "labels"
    table = rows.features
    own = TrainingRows(table.matrix, rows.labels, None, table.groups, table.times, table.copies)
    splits = *outer_splits(rows, 3, seed, splitter), *inner_splits(rows, seed, splitter)
    for train, test in (*splits, *own.split(3, seed)):
        assert not set(table.values[train, 0]) & set(table.values[test, 0])
        assert role is not None or len(train) + len(test) == 120


@pytest.mark.slow
@pytest.mark.parametrize("method", ["kernel-ridge", "ml-knn", "extra-trees:n_estimators=10"])
def test_noise_scores_as_noise_though_every_row_is_there_twice(method):
    assert mean_auc(doubled(), method) < 0.6


@pytest.mark.slow
def test_independent_rows_are_parted_and_the_record_says_which_was_done():
    assert mean_auc(doubled(independent=True)) > 0.85
    (kept,) = records(doubled(), "prior")[0].safeguards
    assert (kept.code, kept.fields) == (
        "copies-kept-together",
        {"n_rows": 100, "search_only": False},
    )
    (declared,) = records(doubled(independent=True), "prior")[0].safeguards
    assert declared.code == "declared-independent"
    assert doubled(independent=True).content_hash != doubled().content_hash


@pytest.mark.parametrize("method", ["kernel-ridge", "random-forest:n_estimators=50"])
def test_scores_without_refits_are_only_of_rows_that_have_no_copy(method):
    X, Y = noise(300)
    data = Dataset.from_arrays(np.r_[X, X[:80]], np.r_[Y, Y[:80]], *noise(50, seed=1))
    part = training_part(data)
    rows = TrainingRows(part.features.matrix, part.labels.dense != 0, copies=part.features.copies)
    positions = parse_methods([method])[0].trainer(rows, 0).fit_out_of_fold({}, False)[1]
    assert sorted(positions) == list(range(80, 300))
    assert records(data, method)[0].search["validation"] in ("leave-one-out", "out-of-bag")


def test_the_stack_is_not_fooled_by_copies_among_its_training_rows():
    X, Y = noise(200)
    data = Dataset.from_arrays(np.r_[X, X[:60]], np.r_[Y, Y[:60]], *noise(50, seed=1))
    stack = "stack:members=kernel-ridge+ml-knn"
    fooled = records(replace(data, independent=True), stack, select="auc")[0].search["score"]
    assert records(data, stack, select="auc")[0].search["score"] < 0.6 < fooled


def with_repeated_test_rows():
    X, Y = noise(300)
    return Dataset.from_arrays(X[:200], Y[:200], X[100:], Y[100:])


def test_copies_of_a_users_test_rows_leave_the_training_side():
    (record,) = records(with_repeated_test_rows())
    assert (record.counts["training_rows"], record.counts["repeated_test_rows"]) == (100, 0)
    (note,) = record.safeguards
    assert (note.code, note.fields) == ("copies-of-test-rows-left-out", {"n_rows": 100})
    assert record.metrics["auc"] < 0.6
    assert not record.unrepeated


def test_a_published_split_stays_and_is_also_scored_on_the_rows_that_do_not_repeat():
    data = replace(with_repeated_test_rows(), published=True)
    (record,) = records(data, "ml-knn:n_neighbors=1")
    new_rows = data.X_test[100:], data.Y_test[100:]
    (alone,) = records(
        Dataset.from_arrays(data.X_train, data.Y_train, *new_rows), "ml-knn:n_neighbors=1"
    )
    assert (record.counts["training_rows"], record.unrepeated["rows"]) == (200, 100)
    assert record.unrepeated["metrics"] == pytest.approx(alone.metrics, nan_ok=True)
    assert record.unrepeated["metrics"] != pytest.approx(record.metrics, nan_ok=True)


def test_a_test_set_that_is_the_training_set_is_refused():
    X, Y = noise(50)
    with pytest.raises(InputError, match=r"copies of test rows.*independent=True"):
        records(Dataset.from_arrays(X, Y, X, Y))


def test_our_held_out_third_parts_no_copies():
    data = with_third_held_out(doubled(150, 150))
    assert not set(data.X_train[:, 0]) & set(data.X_test[:, 0])
    assert len(data.Y_test) == pytest.approx(150, abs=20)


def test_yelp_repeats_no_row_across_its_split(real_data):
    data = load_dataset("yelp")
    copies, n_train = data.copies, len(data.tables[0])
    assert not set(copies[:n_train]) & set(copies[n_train:])
    assert (data.published, load_dataset("enron").published) == (False, True)
