"""Making TIB-SID's tables from an archive of its repository, and reading them."""

import hashlib
import io
import json
import lzma
import shutil
import tarfile
from dataclasses import replace

import pytest

from mlbench.data.catalogue.download import FetchError, fetch, is_intact
from mlbench.data.catalogue.registry import RemoteFile, registry
from mlbench.data.loading import load
from mlbench.data.storage import data_folder

NAMES = {"1-1": "Bäume", "2-2": "Sea  water", "3-3": "Zoo"}
TABLES = {
    "train.jsonl.xz": (
        '{"id":"9","type":"Article","lang":"de","title":"Über Bäume","abstract":"One. Two.",'
        '"subjects":["1-1","2-2"],"domains":["bio"]}\n'
        '{"id":"1","type":"Book","lang":"en","title":"Seas","abstract":"Wet and salty",'
        '"subjects":["2-2"],"domains":["bio"]}\n'
    ),
    "dev.jsonl.xz": (
        '{"id":"5","type":"Book","lang":"en","title":"Oaks","abstract":"Tall",'
        '"subjects":["1-1"],"domains":["bio"]}\n'
    ),
    "test.jsonl.xz": (
        '{"id":"7","type":"Book","lang":"en","title":"Lions","abstract":"Loud",'
        '"subjects":["3-3"],"domains":["bio"]}\n'
    ),
    "labels.tsv": "1-1\tBäume\n2-2\tSea water\n3-3\tZoo\n",
}


def record(title, abstract, *subjects):
    links = [{"@id": f"gnd:{subject}"} for subject in subjects]
    nodes = [{"@id": f"gnd:{subject}", "sameAs": NAMES[subject]} for subject in subjects]
    author = {"@id": "gnd:4-4", "sameAs": "Doe, Jo"}
    own = {
        "@id": "urn:record",
        "title": title,
        "abstract": abstract,
        "subject": ["a keyword", "(classificationName=linsearch:mapping)bio"],
        "dcterms:subject": links if links[1:] else links[0],
    }
    return json.dumps({"@graph": [author, *nodes, own]})


RECORDS = {
    "train/Book/en/1": record("Seas", " Wet  and\nsalty", "2-2"),
    "train/Article/de/9": record("Über Bäume", ["One.", "Two."], "2-2", "1-1"),
    "dev/Book/en/5": record("Oaks", "Tall", "1-1"),
    "test/blind-testset/Book/en/7": "{}",
    "test/gold-standard-testset/Book/en/7": record("Lions", "Loud", "3-3"),
}


def archive_of(records):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in records.items():
            member = tarfile.TarInfo(f"tib-sid-abc/library-records-dataset/data/{path}.jsonld")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.fixture
def entry(server, monkeypatch):
    real = registry()["tib-sid"]
    files = {}
    for role, file in real.files.items():
        digest = hashlib.sha256(TABLES[file.name].encode()).hexdigest()
        files[role] = RemoteFile(file.name, f"{server.url}/{file.name}", unpacked_sha256=digest)
    server.files["abc.tar.gz"] = archive_of(RECORDS)
    archive = RemoteFile("abc.tar.gz", f"{server.url}/abc.tar.gz")
    monkeypatch.setitem(registry(), "tib-sid", replace(real, files=files, made_from=archive))
    return registry()["tib-sid"]


def stored():
    paths = (data_folder() / "tib-sid").glob("[!.]*")
    return {path.name for path in paths if path.suffix != ".sha256"}


def mirror_of(tables, folder):
    (folder / "tib-sid").mkdir(parents=True)
    for name, text in tables.items():
        content = lzma.compress(text.encode(), preset=3) if name.endswith("xz") else text.encode()
        (folder / "tib-sid" / name).write_bytes(content)
    return str(folder)


def test_the_tables_are_made_once_and_the_archive_is_not_kept(server, entry):
    assert fetch(entry)
    assert not fetch(entry)
    assert (stored(), server.requests) == (set(TABLES), ["/abc.tar.gz"])


def test_validation_rows_join_the_training_rows_and_labels_have_their_names(entry):
    for data in (load("tib-sid"), load("tib-sid")):  # the second is the parsed copy
        assert data.tables[0].text_columns["title"].tolist() == ["Über Bäume", "Seas", "Oaks"]
        assert data.Y_train.tolist() == [[1, 1, 0], [0, 1, 0], [1, 0, 0]]
        assert data.Y_test.tolist() == [[0, 0, 1]]
        assert data.label_names == ("1-1", "2-2", "3-3")
        assert [half.texts for half in data.labels] == [("Bäume", "Sea water", "Zoo")] * 2


@pytest.mark.parametrize(
    ("archive", "cause"),
    [
        (archive_of(RECORDS | {"dev/Book/en/5": record("Elms", "Tall", "1-1")}), "dev.*checksum"),
        (archive_of(RECORDS | {"dev/Book/en/5": "[]"}), "5.jsonld is not a library record"),
        (archive_of(RECORDS)[:-9], "cannot unpack"),
        (b"<html>Sign in</html>", "not an archive.*mirror that holds tib-sid/train.jsonl.xz"),
    ],
    ids=["changed", "malformed", "cut", "page"],
)
def test_a_wrong_archive_gives_no_table(server, entry, archive, cause):
    server.files["abc.tar.gz"] = archive
    with pytest.raises(FetchError, match=cause):
        fetch(entry)
    assert stored() == set()


def test_an_archive_that_was_placed_by_hand_is_used_and_kept(server, entry):
    (data_folder() / "tib-sid").mkdir(parents=True)
    (data_folder() / "tib-sid/abc.tar.gz").write_bytes(archive_of(RECORDS))
    fetch(entry)
    assert (stored(), server.requests) == ({*TABLES, "abc.tar.gz"}, [])


def test_a_mirrors_table_may_be_packed_in_another_way(server, entry, tmp_path):
    fetch(entry)
    (data_folder() / "tib-sid/dev.jsonl.xz").write_text("damaged")
    assert not is_intact(entry)
    assert fetch(entry, mirror_of(TABLES, tmp_path / "mirror"))
    assert is_intact(entry)
    assert len(server.requests) == 1


def test_a_data_folder_serves_as_a_mirror(server, entry, tmp_path):
    fetch(entry)
    mirror = shutil.move(data_folder(), tmp_path / "mirror")
    assert fetch(entry, str(mirror))
    assert (stored(), len(server.requests)) == (set(TABLES), 1)


def test_a_mirrors_wrong_table_is_refused(entry, tmp_path):
    mirror = mirror_of(TABLES | {"train.jsonl.xz": TABLES["dev.jsonl.xz"]}, tmp_path / "mirror")
    with pytest.raises(FetchError, match=r"train\.jsonl\.xz: wrong checksum"):
        fetch(entry, mirror)
    assert stored() == set()
