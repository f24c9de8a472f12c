from pathlib import Path

import numpy as np
import pytest
from scipy import sparse

from mlbench._utils.limits import MAX_FEATURES
from mlbench.data.files.npz import is_intact_npz, read_arrays, write_npz
from mlbench.data.files.sources import Source
from mlbench.data.files.trees import flatten_tree, rebuild_tree
from mlbench.solvers.lane_count import LANES


@pytest.mark.parametrize("compressed", [False, True])
def test_a_changed_byte_in_any_member_is_found(compressed):
    path, noise = Path("a.npz"), np.random.default_rng(0).random((2, 500))
    with path.open("wb") as stream:
        write_npz(stream, {"first": noise[0], "last": noise[1]}, compressed)
    whole = path.read_bytes()
    assert is_intact_npz(path)
    flipped = (whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (1000, 7000))
    for content in (*flipped, whole[:-30], b""):
        path.write_bytes(content)
        assert not is_intact_npz(path)
    assert not is_intact_npz(Path("absent.npz"))


def test_a_tree_comes_back_with_its_types():
    counts = sparse.csr_matrix(np.eye(2, dtype=np.int8))
    tree = {"0": [None, {"header": np.float32([[1, 2]])}], "sparse": counts, "n": np.int64(3)}
    with Path("a.npz").open("wb") as stream:
        write_npz(stream, flatten_tree(tree))
    source = Source.of_file(Path("a.npz"))
    rebuilt = rebuild_tree(source, read_arrays(source))
    assert repr(rebuilt) == repr(tree | {"n": 3})
    assert (rebuilt["sparse"] != counts).nnz == 0


def test_a_tree_may_hold_a_matrix_as_wide_as_the_largest_label_trees():
    width, path = MAX_FEATURES * LANES, Path("wide.npz")
    with path.open("wb") as stream:
        write_npz(stream, flatten_tree({"weights": sparse.eye(1, width, width - 1, format="csr")}))
    source = Source.of_file(path)
    assert rebuild_tree(source, read_arrays(source))["weights"][0, width - 1] == 1
