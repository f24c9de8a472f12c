"""Reading, screening and splitting data with many labels, against plain ways of doing the same."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import sparse

from mlbench import Dataset, InputError
from mlbench._utils import limits
from mlbench._utils.arrays import sparse_labels
from mlbench._utils.memory import limited_to
from mlbench.data import copies, splits
from mlbench.data.dataset import describe
from mlbench.data.files import streams
from mlbench.data.loading import load
from mlbench.data.readers.options import Reading
from mlbench.data.schema import FeatureTable, Schema, text_cells


def plain_stratification(Y, n_folds, seed):
    """Follow the paper's steps, and count everything afresh at each."""
    random = np.random.RandomState(seed)
    order = random.permutation(len(Y))
    Y, luck = Y[order], random.uniform(size=(len(Y), n_folds))
    sizes, folds = np.bincount(np.arange(len(Y)) % n_folds), np.full(len(Y), -1)
    while (folds < 0).any():
        left = Y[folds < 0].sum(axis=0)
        has_label = Y[:, np.where(left > 0, left, np.inf).argmin()] & left.any()
        for row in np.flatnonzero((folds < 0) & (has_label | ~left.any())):
            room = sizes - np.bincount(folds[folds >= 0], minlength=n_folds)
            held = np.bincount(folds[(folds >= 0) & has_label], minlength=n_folds)
            folds[row] = np.lexsort([luck[row], -room, held, room == 0])[0]
    return folds[np.argsort(order)]


@given(st.integers(0, 9999), st.integers(2, 5), st.floats(0.01, 0.7))
def test_stratification_follows_the_papers_steps(seed, n_folds, density):
    Y = np.random.default_rng(seed).random((40, 15)) < density
    found = splits.stratified_folds(sparse.csr_matrix(Y), n_folds, seed)
    assert found.tolist() == plain_stratification(Y, n_folds, seed).tolist()


def random_marks(n_rows, n_columns, in_a_row, seed):
    columns = np.random.default_rng(seed).integers(n_columns, size=(n_rows, in_a_row))
    return sparse_labels([set(row) for row in columns.tolist()], n_columns)


@pytest.mark.slow
def test_many_groups_get_the_folds_that_few_would(monkeypatch):
    Y, groups = random_marks(3000, 900, 4, seed=0), np.arange(3000) * 2 // 3
    expected = splits.group_folds(Y, groups, 3, seed=0)
    monkeypatch.setattr(splits, "_FEWEST_TO_COMPILE", 0)
    assert splits.group_folds(Y, groups, 3, seed=0).tolist() == expected.tolist()


@given(arrays(int, (12, 3), elements=st.integers(0, 2)))
def test_a_rows_chance_is_the_product_of_its_values_frequencies(values):
    rows = np.array([0, 5, 11])
    n_others = (values[rows, None] == values).sum(axis=1) - 1
    expected = np.log(np.maximum(n_others, 1) / 11).sum(axis=1)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(copies, "_ROWS_AT_ONCE", 5)
        assert copies._log_chance_of_values(values, rows) == pytest.approx(expected)


@given(st.lists(st.text("abcde ", max_size=16), min_size=1, max_size=6))
def test_no_text_is_likelier_than_its_bound(texts):
    chances = copies._log_chance_of_texts(np.array(texts, object), np.arange(len(texts)))
    assert (chances <= np.array(list(map(copies._most_log_chance, texts))) + 1e-9).all()


def test_copies_need_more_than_the_same_title():
    cells = [[f"Title {row // 4}", f"a long abstract on the subject {row}"] for row in range(40)]
    cells[7] = [" TITLE  1", cells[5][1].upper()]
    schema = Schema((), texts=("title", "abstract"))
    found = copies.find_copies(FeatureTable(schema, np.zeros((40, 0)), np.array(cells, object)))
    assert found.tolist() == [5 if row == 7 else row for row in range(40)]


# Texts that agree in their first words, or but for their case and spacing.
ALIKE = st.builds(
    "{}{}".format, st.sampled_from(["", "w " * 11, "W  " * 11]), st.text("aA b\n", max_size=5)
)


@given(st.lists(ALIKE, min_size=1, max_size=8), st.lists(ALIKE, min_size=1, max_size=8))
def test_quick_keys_tell_apart_just_the_texts_that_whole_keys_do(training, test):
    training, test = (
        FeatureTable(Schema((), texts=("t",)), np.zeros((len(texts), 0)), text_cells([texts]))
        for texts in (training, test)
    )
    quick, whole = copies.quick_row_keys(training), copies.row_keys(training)
    np.testing.assert_array_equal(quick[:, None] == quick, whole[:, None] == whole)
    n_repeated = np.isin(copies.row_keys(test), whole).sum()
    assert copies.count_repeated_rows(training, test) == n_repeated


def test_a_rows_key_does_not_depend_on_how_many_are_hashed_at_once(monkeypatch):
    texts = np.array([[f"text {row % 3}"] for row in range(7)], object)
    table = FeatureTable(Schema(("a", "b"), texts=("t",)), np.arange(14.0).reshape(7, 2), texts)
    expected = copies.row_keys(table).tolist()
    monkeypatch.setattr(copies, "_ROWS_AT_ONCE", 2)
    assert copies.row_keys(table).tolist() == expected


@pytest.mark.slow
def test_a_file_with_three_million_labels_has_the_shape_of_its_header(tmp_path):
    (tmp_path / "train.txt").write_text("3 9 3000000\n0,2999999 0:1\n 1:2\n7 2:0.5 4:1\n")
    (tmp_path / "test.txt").write_text("1 9 3000000\n1500000 3:1\n")
    data = load(tmp_path / "train.txt", test=tmp_path / "test.txt")
    assert [half.shape for half in data.labels] == [(3, 3_000_000), (1, 3_000_000)]
    assert data.all_labels.present.tolil().rows.tolist() == [[0, 2999999], [], [7], [1500000]]
    assert (data.X_train.shape, data.label_names[-1]) == ((3, 9), "2999999")
    assert sorted(splits.stratified_folds(data.labels[0].present, 3, seed=0)) == [0, 1, 2]


@pytest.mark.slow
def test_memory_follows_the_labels_that_rows_have_and_not_all_the_cells():
    X, Y = random_marks(5000, 5000, 9, seed=1), random_marks(5000, 120_000, 40, seed=2)
    Dataset.from_arrays(X[:9], Y[:9, :9])  # so that imports are not counted
    tracemalloc.start()
    data = Dataset.from_arrays(X, Y)
    figures = describe(data)
    splits.label_splits(data.labels[0].present, data.copies, 3, seed=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert figures["cardinality"] == Y.nnz / 5000
    assert peak < Y.shape[0] * Y.shape[1] / 10


@pytest.mark.parametrize("is_opposite", [False, True])
def test_a_labels_copy_is_found_among_thousands_of_flags_and_labels(is_opposite):
    X, Y = random_marks(1000, 3000, 30, seed=3).tolil(), random_marks(1000, 3000, 30, seed=4)
    X[:, 77] = Y[:, 5].toarray() ^ is_opposite
    features, labels = ([f"{stem}{at}" for at in range(3000)] for stem in ("word", "tag"))
    features[77] = "is tag5"
    data = Dataset.from_arrays(X.tocsr(), Y, feature_names=features, label_names=labels)
    assert ["'is tag5'" in objection for objection in data.objections] == [True]


@pytest.mark.parametrize("header", ["4 6 3\n", ""])
def test_a_file_is_read_in_parts_and_may_be_past_the_size_of_other_files(
    tmp_path, monkeypatch, header
):
    monkeypatch.setattr(streams, "PART_SIZE", 8)
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 2**18)
    padding = "# a comment\n" * 30_000
    (tmp_path / "d.txt").write_text(f"{header}0,2 0:1\n1 5:2\n 1:3\n2 2:4\n{padding}")
    data = load(tmp_path / "d.txt")
    assert data.Y_train.tolist() == [[1, 0, 1], [0, 1, 0], [0, 0, 0], [0, 0, 1]]
    assert data.X_train.toarray().tolist() == (np.eye(6)[[0, 5, 1, 2]].T * [1, 2, 3, 4]).T.tolist()


@pytest.mark.parametrize("label", ["3", "-1", "01", "a", "9" * 30])
def test_a_label_outside_the_header_is_refused_with_its_line(tmp_path, monkeypatch, label):
    monkeypatch.setattr(streams, "PART_SIZE", 8)
    (tmp_path / "d.txt").write_text(f"3 2 3\n0 0:1\n1 1:1\n2,{label} 0:2\n")
    with pytest.raises(InputError, match=f"line 4: the label '{label}' is not one of the header's"):
        load(tmp_path / "d.txt")


def test_a_file_whose_values_do_not_fit_in_memory_is_refused(tmp_path):
    (tmp_path / "d.txt").write_text("0,1 0:1 1:2\n" * 1000)
    with limited_to(50_000), pytest.raises(InputError, match="reading it would need at least"):
        load(tmp_path / "d.txt")


def test_too_many_unknown_cells_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_DENSE_VALUES", 5)
    (tmp_path / "d.csv").write_text("x,tags\n1.5,a;b\n2.5,c\n3.5,?\n4.5,?\n")
    with pytest.raises(InputError, match="whose tags are unknown: rows × labels, 6, is past"):
        load(tmp_path / "d.csv", Reading.of(labels="tags:tags", keep_unknown=True))
