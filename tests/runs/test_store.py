import json
import lzma

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hatch_build import by_column, pack
from mlbench import InputError
from mlbench.runs.records.store import _by_row, load_records, record_path, save_record
from tests.helpers import make_record


def test_records_survive_storage_whatever_their_names(tmp_path):
    records = [make_record("../up", name, id="same") for name in ("a/b", "a:b", "名")]
    for record in records:
        save_record(tmp_path / "runs", record)
    loaded, problems = load_records([tmp_path / "runs"])
    assert (sorted(loaded, key=lambda record: record.created), problems) == (records, [])


def test_an_undefined_metric_is_stored_as_null(tmp_path):
    record = make_record(score=float("nan"))
    save_record(tmp_path, record)
    assert json.loads(record_path(tmp_path, record).read_text())["metrics"]["auc"] is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'{\n"format_version": 1,', "line 2: it is not valid JSON"),
        (b"", "not valid JSON"),
        (b"\x89PNG\xff", "not JSON text"),
        (b"[3]", "not a run record"),
        (b'{"format_version": 1}', "'id' is missing"),
        (json.dumps(make_record(seed="0").to_json()).encode(), "'seed' has the wrong type"),
        (json.dumps(make_record(score="high").to_json()).encode(), "'auc' is not a finite"),
    ],
)
def test_a_damaged_record_is_named_and_the_rest_are_read(tmp_path, content, cause):
    save_record(tmp_path, make_record())
    (tmp_path / "bad.json").write_bytes(content)
    records, (problem,) = load_records([tmp_path])
    assert len(records) == 1
    assert "bad.json" in problem
    assert cause in problem
    with pytest.raises(InputError, match=cause):
        load_records([tmp_path / "bad.json"])


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    save_record(tmp_path, make_record(format_version=99))
    with pytest.raises(InputError, match=r"format version 99.*Upgrade"):
        load_records([tmp_path])


def test_the_wheels_packed_records_read_as_the_files_do(tmp_path):
    records = [make_record(dataset, method, 1 / 3) for dataset in ("a.b", "c") for method in "xy"]
    for record in records:
        save_record(tmp_path / "source" / "runs", record)
    (tmp_path / "source" / "other.numbers").write_text("kept")
    pack(tmp_path / "source", tmp_path / "packed")
    assert load_records([tmp_path / "packed"]) == (records, [])
    assert (tmp_path / "packed" / "other.numbers").read_text() == "kept"
    cut = tmp_path / "packed" / "runs" / "c.runs.xz"
    cut.write_bytes(cut.read_bytes()[:-20])
    found, (problem,) = load_records([tmp_path / "packed"])
    assert (found, str(cut) in problem) == (records[:2], True)


KEYS = st.sampled_from(["a", "b", "keys", "columns"])
VALUES = st.recursive(
    st.none() | st.floats() | KEYS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner),
    max_leaves=10,
)


@given(st.lists(st.dictionaries(KEYS, VALUES), max_size=5))
def test_packing_by_column_keeps_every_value_and_the_order_of_keys(objects):
    packed = json.dumps(by_column(objects))
    assert json.dumps(_by_row(json.loads(packed))) == json.dumps(objects)


def test_packed_runs_with_a_short_column_are_named_as_damaged(tmp_path):
    packed = {"keys": [["id"], ["id"]], "columns": {"id": ["one"]}}
    (tmp_path / "a.runs.xz").write_bytes(lzma.compress(json.dumps(packed).encode()))
    records, (problem,) = load_records([tmp_path])
    assert records == []
    assert "a.runs.xz" in problem
    assert "its packed runs are damaged" in problem
