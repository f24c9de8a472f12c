"""Each compiled kernel against a plain reference, and the conditions under which they load."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse
from scipy.spatial.distance import cdist

import mlbench
from mlbench.solvers import products
from mlbench.solvers.neighbours import nearest_rows

quick = settings(max_examples=30, deadline=None)
seeds, sizes = st.integers(0, 1000), st.integers(1, 110)
types = st.sampled_from([np.float32, np.float64])


def untidy(n, d, seed, dtype):
    """A CSR matrix with empty rows, repeated entries and unsorted columns."""
    random = np.random.default_rng(seed)
    starts = np.r_[0, np.cumsum(random.integers(0, 12, n))]
    entries = random.normal(size=starts[-1]).astype(dtype), random.integers(0, d, starts[-1])
    return sparse.csr_matrix((*entries, starts), (n, d))


@pytest.fixture(scope="module", autouse=True)
def always_compiled():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_COMPILED_WORK", 0)
        yield


@pytest.mark.slow
@quick
@given(sizes, sizes, sizes, seeds, types)
def test_products_are_numpys(n, d, m, seed, dtype):
    A, B = untidy(n, d, seed, dtype), untidy(m, d, seed + 1, dtype)
    expected, close = A.toarray() @ B.toarray().T, 200 * np.finfo(dtype).eps
    for found, wanted in (
        (products.times(A, B.toarray().T), expected),
        (products.inner_products(A, B), expected),
        (products.times_transposed(A.toarray(), B), expected),
        (products.times_transposed(A.toarray(), B.toarray()), expected),
        (products.linear_scores(A, B.toarray()), expected),
    ):
        assert found.dtype == dtype
        np.testing.assert_allclose(found, wanted, atol=close, rtol=close)


@quick
@given(sizes, sizes, sizes, seeds, types)
def test_a_product_in_strips_is_the_same_to_the_last_bit(n, d, m, seed, dtype):
    X, M = untidy(n, d, seed, dtype), np.random.default_rng(seed).normal(size=(m, d)).astype(dtype)
    whole = products.times(X, M.T)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_COPIED_ENTRIES", 0)
        assert np.array_equal(products.times(X, M.T), whole)


@quick
@given(sizes, sizes, sizes, seeds, types, st.sampled_from([0, 0.3, 1]))
def test_products_of_many_rows_split_the_columns(n, d, m, seed, dtype, frequent_share):
    A, B = untidy(n, d, seed, dtype), untidy(m, d, seed + 1, dtype)
    close = 200 * np.finfo(dtype).eps
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "_FEW_ROWS", 0)
        patch.setattr(products, "_BLOCK_ROWS", 7)
        patch.setattr(products, "_FREQUENT_SHARE", frequent_share)
        prepared = products.RowProducts(B)
        for rows in (A, B):
            found = prepared.with_rows(rows)
            assert found.dtype == dtype
            np.testing.assert_allclose(found, rows @ B.toarray().T, atol=close, rtol=close)


def test_a_large_gram_matrix_comes_from_the_compiled_product(monkeypatch):
    # A few full rows make SciPy's product slow, and the many empty ones the dense product.
    X = sparse.vstack([sparse.random(300, 40, 0.02, random_state=0), np.ones((4, 40))], "csr")
    calls, inner_products = [], products.inner_products
    monkeypatch.setattr(products, "_COMPILED_GRAM_WORK", 0)
    monkeypatch.setattr(
        products, "inner_products", lambda *both: calls.append(1) or inner_products(*both)
    )
    np.testing.assert_allclose(products.gram(X), X.toarray().T @ X.toarray())
    assert calls == [1]


@quick
@given(st.integers(1, 600), sizes, seeds, st.sampled_from([np.asarray, sparse.csr_matrix]))
def test_neighbours_are_those_of_a_stable_sort(n, m, seed, storage):
    random = np.random.default_rng(seed)
    known, X = (random.integers(-1, 2, (rows, 4)).astype(float) for rows in (n, m))
    k = seed % min(n + 1, 90)
    expected = np.argsort(cdist(X, known, "sqeuclidean"), kind="stable")[:, :k]
    assert (nearest_rows(storage(known), X, k) == expected).all()


def test_many_sparse_rows_with_ties_have_the_neighbours_of_a_stable_sort():
    shares = np.r_[np.full(10, 0.5), np.full(190, 0.05)]  # some columns are frequent
    X = 1.0 * (np.random.default_rng(0).random((1400, 200)) < shares)
    expected = np.argsort(cdist(X[:500], X, "sqeuclidean"), kind="stable")[:, :40]
    known = sparse.csr_matrix(X / 3)
    assert (nearest_rows(known, known[:500], 40) == expected).all()


def python(code, **options):
    return subprocess.check_output([sys.executable, "-c", code], text=True, **options).split()


@pytest.mark.slow
def test_numba_is_imported_only_by_a_method_that_uses_it():
    code = (
        "import sys, mlbench\n"
        "for name in 'ml-fro', 'kernel-ridge', 'ml-knn':\n"
        "    mlbench.run(name, 'digits-few', in_process=True, progress=False)\n"
        "    print('numba' in sys.modules)"
    )
    assert python(code) == ["False", "False", "True"]


@pytest.mark.slow
@pytest.mark.parametrize("has_cache_folder", [True, False])
def test_kernels_work_where_the_package_cannot_be_written(tmp_path, has_cache_folder):
    source = Path(mlbench.__file__).parent
    shutil.copytree(source, tmp_path / "mlbench", ignore=shutil.ignore_patterns("__pycache__"))
    # A file in a folder's place stops root too, as permissions would not.
    (tmp_path / "mlbench/solvers/compiled/__pycache__").touch()
    home = tmp_path / "home"
    home.mkdir() if has_cache_folder else home.touch()
    environment = {name: each for name, each in os.environ.items() if "CACHE" not in name}
    code = (
        "import numpy as np, mlbench.solvers.neighbours as module\n"
        "print(module.nearest_rows(np.eye(3), np.eye(3)[2:], 1).item(), module.__file__)"
    )
    environment |= {"HOME": str(home), "PYTHONPATH": str(tmp_path)}
    found, file = python(code, cwd=tmp_path, env=environment)
    assert (found, Path(file).is_relative_to(tmp_path)) == ("2", True)
    assert any(tmp_path.rglob("*.nbc")) == has_cache_folder


def test_a_compiled_product_takes_rows_whose_values_are_not_contiguous(monkeypatch):
    monkeypatch.setattr(products, "_COMPILED_WORK", 0)
    X, M = sparse.csr_matrix(np.arange(12.0).reshape(4, 3)), np.arange(6.0).reshape(3, 2)
    X.data = np.repeat(X.data, 2)[::2]
    np.testing.assert_array_equal(products.times(X, M), X.toarray() @ M)
