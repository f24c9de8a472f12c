import json
from pathlib import Path

import pytest

from tests.releases.tables import COUNT, hashes, table

RELEASES = sorted((Path(__file__).parent / "table_hashes").glob("*.json"))
# Releases up to 0.2.0 guessed at UTF-16 that has no byte-order mark, which no usual program saves.
UNMARKED = ("utf-16-le", "utf-16-be")


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_table_that_a_release_read_reads_the_same(release):
    expected = json.loads(release.read_text())
    assert len(expected) > COUNT / 2
    unmarked = [seed for seed in expected if table(int(seed))[1] in UNMARKED]
    # Those are refused, and read the same once they are saved with the mark.
    assert hashes(expected) == {seed: expected[seed] for seed in expected if seed not in unmarked}
    assert hashes(unmarked, saved_as="utf-16") == {seed: expected[seed] for seed in unmarked}
