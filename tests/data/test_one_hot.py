import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import sparse

from mlbench.data.schema import one_hot


@settings(max_examples=50, derandomize=True)
@given(st.integers(0, 99), st.integers(0, 6), st.lists(st.integers(0, 3), min_size=1, max_size=5))
def test_each_category_is_spread_where_it_stands(seed, n_rows, n_categories):
    random = np.random.default_rng(seed)
    values = random.choice([0, 1, 2, 3, np.nan], (n_rows, len(n_categories)))
    blocks = []
    for column, count in zip(values.T[:, :, None], n_categories, strict=True):
        spread = np.where(np.isnan(column), np.nan, column == np.arange(count))
        blocks.append(spread if count else column)
    expected = np.hstack(blocks)
    for given_values in (values, sparse.csr_matrix(values), sparse.csc_matrix(values)):
        encoded = one_hot(given_values, np.array(n_categories))
        np.testing.assert_array_equal(encoded.toarray(), expected)
        assert encoded.nnz == np.count_nonzero(expected)
