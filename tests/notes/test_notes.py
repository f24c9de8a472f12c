"""A note is its code and fields. Its sentence follows from them, and from who is calling."""

import inspect
import json
import pickle
import warnings
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import ConvergenceWarning

import mlbench
from mlbench._utils.wording import speaking
from mlbench.notes.catching import catching_notes
from mlbench.notes.note import KINDS, MOST_OF_A_KIND, Note, in_brief
from mlbench.notes.runs import library_warning, method_file_changed, no_threshold
from mlbench.runs.records.store import read_records, write_record
from tests.helpers import make_record

STORED = Path(__file__).parents[1] / "stored"


def test_a_stored_note_is_worded_for_whoever_loads_it():
    with speaking("flags"):
        note = no_threshold()
    assert "--threshold" in note
    for loaded in (Note.from_json(note.to_json()), pickle.loads(pickle.dumps(note))):
        assert (loaded.code, "threshold=" in loaded) == (note.code, True)


def test_every_kind_names_its_fields():
    """A stored note is worded by keyword, which *args and positional-only parameters prevent."""
    for kind in KINDS.values():
        for parameter in inspect.signature(kind.word).parameters.values():
            assert parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY)


@given(st.lists(st.sampled_from("abcdef")))
def test_a_terminal_gets_the_first_few_of_a_kind_and_counts_the_rest(files):
    distinct = list(dict.fromkeys(files))
    lines = in_brief([library_warning("UserWarning", "x"), *map(method_file_changed, files)])
    assert [line[0] for line in lines] == distinct[:MOST_OF_A_KIND]
    n_hidden = len(distinct) - len(lines)
    assert any(f"({n_hidden} more" in line for line in lines) == (n_hidden > 0)


def test_a_librarys_warning_is_never_taken_for_our_note():
    with catching_notes() as notes:
        warnings.warn(method_file_changed("a"), ConvergenceWarning, stacklevel=1)
        warnings.warn("overflow encountered in matmul", RuntimeWarning, stacklevel=1)
        warnings.warn("lbfgs failed to converge", ConvergenceWarning, stacklevel=1)
    codes = ["method-file-changed", "library-warning", "library-did-not-converge"]
    assert [note.code for note in notes] == codes
    assert not any("matmul" in line or "lbfgs" in line for line in in_brief(notes))


@pytest.mark.parametrize(
    "coded",
    [{"code": "of-a-later-release", "fields": {}}, {"code": "edge-of-grid", "fields": {"x": 1}}],
)
def test_a_record_keeps_the_sentence_of_a_note_that_this_release_cannot_word(coded):
    stored = make_record(warnings=["As it was."]).to_json()
    stored["notes"]["warnings"] = [coded]
    Path("run.json").write_text(json.dumps(stored))
    (record,) = read_records(Path("run.json"))
    assert (record.warnings, record.warnings[0].code) == (["As it was."], coded["code"])
    write_record(Path("again.json"), record)
    assert json.loads(Path("again.json").read_text()) == stored


@pytest.mark.parametrize("notes", [None, [], {}, {"warnings": []}, {"warnings": [{}]}])
def test_a_record_with_damaged_notes_is_refused(notes):
    stored = make_record(warnings=["A warning."]).to_json() | {"notes": notes}
    Path("run.json").write_text(json.dumps(stored))
    with pytest.raises(mlbench.InputError, match="'notes' does not have a code"):
        read_records(Path("run.json"))


def test_the_sentences_of_released_records_get_their_codes():
    records = [run for path in STORED.glob("*/runs/*/*.json") for run in read_records(path)]
    codes = {note.code for run in records for note in run.warnings}
    assert {"edge-of-grid", "uncoded"} <= codes
    assert codes - {"uncoded"} <= KINDS.keys()


def test_a_released_placeholder_is_still_told_from_a_failure():
    stored = make_record(status="failed").to_json()
    del stored["unfinished"]
    placeholder = "It has not finished since its code, data or settings changed. Run it again."
    Path("runs.json").write_text(json.dumps([stored | {"error": e} for e in (placeholder, "No.")]))
    assert [run.unfinished for run in read_records(Path("runs.json"))] == [True, False]
