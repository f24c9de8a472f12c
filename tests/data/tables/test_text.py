"""Bytes become the text that was saved, or are refused."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from mlbench.data.files import streams
from mlbench.data.files.sources import Source
from mlbench.data.files.streams import TextStream
from tests.writers import write

# Each encoding, with the mark that a file in it starts with.
UNICODE = [("utf-8", ""), *((name, "\ufeff") for name in ("utf-8", "utf-16-le", "utf-16-be"))]
CELLS = ["0.5", "red", "café", "Größe", "€", "±", "“x”", "请退", "🙂🙂", "→", "да", "\x1b[0m", "\n"]


def source(raw):
    return Source.of_bytes("t.csv", "t.csv", raw)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(CELLS), max_size=12), st.sampled_from([1, 2, 200]))
@example(["0.85", "0.74", "±"], 1)
def test_text_is_read_back_from_each_encoding(cells, repeats):
    text = "id," + ",".join(cells) * repeats
    for encoding, mark in UNICODE:
        file = source((mark + text).encode(encoding))
        assert (file.text(), file.head_text, file.notes) == (text, text, [])
    file = source(raw := text.encode("cp1252", "replace"))
    assert file.text() == raw.decode("cp1252")
    assert [note.code for note in file.notes] == ([] if raw.isascii() else ["not-unicode"])


@pytest.mark.parametrize(("encoding", "mark"), UNICODE)
@pytest.mark.parametrize("start", ["id", "id,", "id,x", "id,xy"])
def test_the_head_may_end_within_a_character(encoding, mark, start):
    line = start + "🙂" * 99 + ",ab\n"
    assert source((mark + line * 1000).encode(encoding)).head_text.startswith(line)


def test_a_declared_encoding_and_a_byte_that_windows_lacks_change_nothing():
    assert source("charset=windows-1252 é".encode()).text() == "charset=windows-1252 é"
    assert source(b"a,\x81\xe9").text() == "a,\x81é"
    assert source(b"").text() == ""


@pytest.mark.parametrize(
    "raw",
    [
        "x,y\n1,0\n".encode("utf-16-le"),
        "x,y\n1,0\n".encode("utf-16-be"),
        "x,y\n1,0\n".encode("utf-16")[:-1],
    ],
)
def test_utf_16_that_is_cut_or_has_no_mark_is_refused(tmp_path, raw):
    with pytest.raises(InputError, match=r"t\.csv: .*UTF-8"):
        load_dataset(write(tmp_path / "t.csv", raw), labels="y")


def test_mixed_encodings_are_not_read_in_silence():
    file = source("é\n".encode() + "é".encode("cp1252"))
    file.text()
    assert [note.code for note in file.notes] == ["not-unicode"]


@given(
    st.text("ab\r\n\x1aé€名😀", max_size=8),
    st.sampled_from([*UNICODE, ("cp1252", "")]),
    st.integers(16, 24),
)
def test_a_stream_has_the_lines_of_the_whole_text(monkeypatch, text, saved, half):
    monkeypatch.setattr(streams, "PART_SIZE", 2 * half)
    encoding, mark = saved
    content = (mark + "a,b,c\n" * 7 + f"{text}a,b,c\n" * 5 + text).encode(encoding, "replace")
    whole, streamed = source(content), source(content)
    assert list(TextStream(streamed)) == whole.text().split("\n")
    assert streamed.notes == whole.notes


def test_a_late_change_of_encoding_is_named_by_its_line(monkeypatch):
    monkeypatch.setattr(streams, "PART_SIZE", 300)
    first, last = ("café au lait\n".encode(encoding) for encoding in ("utf-8", "cp1252"))
    with pytest.raises(InputError, match=r"line 202: .* mixes encodings"):
        list(TextStream(source(first + b"plain\n" * 200 + last + b"plain\n" * 9)))
