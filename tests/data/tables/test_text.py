"""Bytes become the text that was saved, or are refused."""

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from mlbench import InputError
from mlbench._utils.files.sources import Source

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"]
CELLS = ["0.5", "red", "café", "Größe", "€", "±", "“x”", "请退", "🙂🙂", "→", "да", "\x1b[0m", "\n"]


def source(raw):
    return Source.of_bytes("t.csv", "t.csv", raw)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(CELLS), max_size=12), st.sampled_from([1, 2, 200]))
@example(["0.85", "0.74", "±"], 1)
def test_text_is_read_back_from_each_encoding(cells, repeats):
    text = "id," + ",".join(cells) * repeats
    for encoding in UNICODE:
        file = source(text.encode(encoding))
        assert (file.text(), file.head_text, file.notes) == (text, text, [])
    file = source(raw := text.encode("cp1252", "replace"))
    assert file.text() == raw.decode("cp1252")
    assert len(file.notes) == (not raw.isascii())


@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("start", ["id", "id,", "id,x", "id,xy"])
def test_the_head_may_end_within_a_character(encoding, start):
    assert source((start + "🙂" * 70_000).encode(encoding)).head_text.startswith(start + "🙂")


def test_a_declared_encoding_and_a_byte_that_windows_lacks_change_nothing():
    assert source("charset=windows-1252 é".encode()).text() == "charset=windows-1252 é"
    assert source(b"a,\x81\xe9").text() == "a,\ufffdé"
    assert source(b"").text() == ""


@pytest.mark.parametrize(
    "raw",
    [
        *("id\nx,y".encode(encoding)[:-1] for encoding in UNICODE[2:]),
        "é\n".encode() + "é".encode("cp1252"),
        "id\n".encode("utf-8-sig") + "é".encode("cp1252"),
    ],
)
def test_cut_or_mixed_text_is_refused_with_its_line(raw):
    with pytest.raises(InputError, match="line 2: the text is cut short, or mixes encodings"):
        source(raw).text()
