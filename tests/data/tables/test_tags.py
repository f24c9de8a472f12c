"""A column of tags, as different programs write it."""

import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mlbench import InputError, load_dataset
from tests.writers import write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = ("billing", "late delivery", "refund")
Y = np.array([[1, 1, 0], [0, 1, 0], [1, 0, 1], [1, 0, 0], [0, 0, 1], [1, 1, 1], [0, 0, 0]])
TAGS = [[name for name, has in zip(NAMES, row, strict=True) if has] for row in Y]


@pytest.fixture
def load(tmp_path):
    def saved(name, cells):
        return write(tmp_path / name, pd.DataFrame({"x": 2, "t": cells}).to_csv(index=False))

    def read(cells, test=None, **options):
        test = test and saved("test.csv", test)
        return load_dataset(saved("t.csv", cells), test=test, labels="tags:t", **options)

    return read


@pytest.mark.parametrize(
    "spell",
    [
        *(str, json.dumps, ";".join),
        lambda tags: str(tuple(tags)),
        lambda tags: str(set(tags)),
        lambda tags: str(np.array(tags)),
        lambda tags: str(list(np.array(tags))),
        lambda tags: "".join(f"<{tag}>" for tag in tags),
        lambda tags: "".join(f"[{tag}]" for tag in tags),
        lambda tags: json.dumps({"choices": tags}) if len(tags) > 1 else "".join(tags),
        lambda tags: f"c({json.dumps(tags)[1:-1]})" if tags else "character(0)",
    ],
)
def test_a_list_is_read_however_it_was_written(load, spell):
    data = load(list(map(spell, TAGS)), [spell(TAGS[1])])
    assert (data.label_names, data.Y_train.tolist()) == (NAMES, Y.tolist())
    assert data.Y_test.tolist() == [[0, 1, 0]]


@settings(derandomize=True, deadline=None, max_examples=40)
@given(st.sets(st.text("ab,;|é'\"\\[ ", max_size=4).map("x{}x".format), min_size=2, max_size=4))
def test_any_tags_survive_json(tags):
    frame = pd.DataFrame({"x": 2, "t": [json.dumps(sorted(tags)), "[]"]})
    assert set(load_dataset(frame, labels="tags:t").label_names) == tags


@pytest.mark.parametrize("joint", ["#", "/", "+", "::", "、", " and "])
def test_tags_that_are_joins_of_others_need_their_separator(load, joint):
    cells = list(map(joint.join, TAGS))
    with pytest.raises(InputError, match=r"t\.csv, line 2: the tags in 't' include 3 joins") as no:
        load(cells)
    assert f'tag_separator="{joint}" splits' in str(no.value)
    data = load(cells, tag_separator=joint)
    assert (data.label_names, data.Y_train.tolist()) == (NAMES, Y.tolist())
    assert len(load(cells, tag_separator=",").label_names) == 6


@pytest.mark.parametrize(
    ("cells", "names"),
    [
        (["cs.AI", "cs.CL", "math.AI", "math.CL"], ["cs.AI", "cs.CL", "math.AI", "math.CL"]),
        (["#a #b", "#b #a", "#a", "#b"], ["#a", "#b"]),
        (["1", "2", "1.2", "2.1"], ["1", "2", "1.2", "2.1"]),
        (["[0, 1]", "[1]", "[0]"], ["0", "1"]),
        (["[0, 1]", "[0, 1]", "[0, 2]"], ["0", "1", "2"]),
        (["<none>", "a;b"], ["<none>", "a", "b"]),
        ([":);:(", '5" disk;TV (old)'], ['5" disk', ":(", ":)", "TV (old)"]),
        (["['a;b']", "['a']"], ["a", "b"]),
    ],
)
def test_tags_that_only_resemble_a_slip_are_kept(load, cells, names):
    data = load(cells)
    assert list(data.label_names) == names
    assert not {"tags-joined", "tags-as-vectors"} & {note.code for note in data.notes}


def test_joins_beside_a_usual_separator_get_only_a_note(load):
    data = load(["pop;rock", "pop-rock", "jazz-rock;jazz"])
    assert len(data.label_names) == 5
    assert (data.notes[0].code, data.notes[0].fields["count"]) == ("tags-joined", 2)


@pytest.mark.parametrize(
    "spell",
    [
        *(str, lambda row: str(row.tolist()), lambda row: str(row * 1.0)),
        *(lambda row: str((row > 0).tolist()), lambda row: str(2 * row - 1)),
        lambda row: ";".join(map(str, row)),
    ],
)
@pytest.mark.parametrize("labels", [Y[:, :2], np.c_[Y, np.zeros((7, 9), int)]])
def test_a_vector_has_a_place_for_each_label(load, spell, labels):
    data = load(list(map(spell, labels)), [spell(labels[1])])
    assert (data.Y_train.tolist(), data.Y_test.tolist()) == (labels.tolist(), labels[1:2].tolist())
    assert (data.notes[0].code, data.notes[0].fields["column"]) == ("tags-as-vectors", "t")


def test_a_frame_may_hold_vectors():
    data = load_dataset(pd.DataFrame({"x": 2, "t": list(Y * 1.0)}), labels="tags:t")
    assert data.Y_train.tolist() == Y.tolist()


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["[1, 0, 1]", "[0, 0, 1]", "[1, 0]"], "line 4: .*vectors of 3 values"),
        (["[1, 0, 1]", "[0, 0, 1]", "[1, -1, 0]"], "line 4: the label '1' is -1"),
        (["[1, 0, 1]", "[0, 0, 1]", ""], "line 4: .*vectors of 3 values"),
        (["a", '{"a": true, "b": false}'], "line 3: .*JSON with more in it"),
        (["a", '{"a": ["b"], "c": ["d"]}'], "line 3: .*JSON with more in it"),
        (["[{'id': 1, 'name': 'a'}]"], "line 2: .*JSON with more in it"),
        (["a", '[["a", "b"], ["c"]]'], "line 3: .*leaves brackets or quotes"),
        (["a", "Drama (TV, film)"], r"line 3: .*'Drama \(TV'.*tag_separator"),
    ],
)
def test_cells_that_are_no_plain_tags_are_refused(load, cells, message):
    with pytest.raises(InputError, match=message):
        load(cells)


@pytest.mark.parametrize(
    "spell",
    [
        *(lambda row, kind=kind: str(list(row.astype(kind))) for kind in (int, float, bool)),
        lambda row: "".join(map(str, row)),
    ],
)
def test_numpy_scalars_and_strings_of_bits_are_vectors(load, spell):
    data = load(list(map(spell, Y)), [spell(Y[0])])
    assert (data.Y_train.tolist(), data.Y_test.tolist()) == (Y.tolist(), [[1, 1, 0]])


def test_codes_that_look_like_bits_or_scores_are_tags(load):
    assert load(["100", "101", "110"]).label_names == ("100", "101", "110")
    assert load(["[250.0, 401.9]", "[401.9]"]).label_names == ("250.0", "401.9")


@pytest.mark.parametrize(
    ("cell", "cause"),
    [("[0.9, 1e-05]", "are scores"), (str(np.eye(2000, dtype=int)[0]), "cut short")],
)
def test_scores_and_a_cut_vector_are_no_tags(load, cell, cause):
    with pytest.raises(InputError, match=cause):
        load([cell, cell])


@pytest.mark.parametrize("cell", [[{"name": "a"}], [[0, 5, "a"]], Y[:1]])
def test_a_list_of_objects_is_refused(cell):
    with pytest.raises(InputError, match="a list of lists or dictionaries"):
        load_dataset(pd.DataFrame({"x": [1, 2], "t": [["a"], cell]}), labels="tags:t")
