import os
from pathlib import Path

import pytest

from mlbench import load_dataset
from mlbench._utils.wording import speaking
from mlbench.data import loading, storage
from mlbench.data.readers.options import Reading
from tests.helpers import write_mulan

TEXT = "@relation r\n@attribute x real\n@attribute a {0,1}\n@attribute b {0,1}\n@data\n1,1,0\n"


@pytest.fixture
def folder(tmp_path):
    return write_mulan(tmp_path / "toy", TEXT, test=TEXT + "0,1,1\n0,0,0")


def test_the_second_load_does_not_parse(folder, monkeypatch):
    first = load_dataset(folder)
    monkeypatch.delattr(loading, "read_paths")
    second = load_dataset(folder)
    assert (second.content_hash, second.label_names) == (first.content_hash, first.label_names)
    assert second.Y_train.dtype == first.Y_train.dtype


def test_an_edit_is_seen_though_size_and_time_are_unchanged(folder):
    path = folder / "toy-train.arff"
    before, stat = load_dataset(folder), path.stat()
    path.write_text(TEXT.replace("1,1,0", "7,1,0"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    after = load_dataset(folder)
    assert after.X_train.tolist() == [[7]]
    assert after.content_hash != before.content_hash


@pytest.mark.parametrize("kept", [0, 3, 0.5])
def test_a_damaged_copy_is_parsed_again(folder, kept):
    expected = load_dataset(folder).content_hash
    (copy,) = storage.data_folder().rglob("*.npz")
    content = copy.read_bytes()
    copy.write_bytes(content[: int(len(content) * kept) if kept < 1 else kept])
    assert load_dataset(folder).content_hash == expected


def test_a_cached_copy_keeps_types_and_gives_notes_in_the_callers_words(monkeypatch):
    Path("t.csv").write_text(
        "id,colour,y\n" + "".join(f"{n},{'red' if n % 3 else 'blue'},{n % 2}\n" for n in range(12))
    )

    def load(words):
        with speaking(words):
            return loading.load("t.csv", Reading(labels="y"))

    remedies = {"flags": "--keep 'id'", "python": 'keep="id"', "yaml": "`keep: id`"}
    parsed = load("python")
    monkeypatch.delattr(loading, "read_paths")
    for words, remedy in remedies.items():
        cached = load(words)
        assert remedy in cached.notes[-1]
        assert [note.to_json() for note in cached.notes] == [n.to_json() for n in parsed.notes]
        assert cached.schema.categories == {0: ("blue", "red")}
        assert cached.safeguards == parsed.safeguards != ()
    assert len(list(storage.data_folder().rglob("*.npz"))) == 1
