from pathlib import Path

import numpy as np
import pytest

from mlbench.io.npz import is_intact_npz, write_npz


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
