import json
from pathlib import Path

import pytest

from tests.releases.tables import COUNT, hashes

RELEASES = sorted((Path(__file__).parent / "table_hashes").glob("*.json"))


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)
def test_every_table_that_a_release_read_reads_the_same(release):
    expected = json.loads(release.read_text())
    assert len(expected) > COUNT / 2
    assert hashes(expected) == expected
