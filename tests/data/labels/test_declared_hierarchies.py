"""The hierarchies of Clus's ARFF and of Mulan's nested XML."""

from pathlib import Path

import numpy as np
import pytest

from mlbench import InputError, load_dataset
from tests.data.labels.walking import parents_of, rows_of, sets_of
from tests.helpers import write_mulan

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

TREE = "01,01/01,01/01/03,02,02/01"
GRAPH = "root/a,root/b,a/c,b/c,c/d"


def clus(declared, *cells, name="toy.arff", start=0):
    rows = [f"{(start + row) * 7 % 11 + 0.5},{cell}" for row, cell in enumerate(cells)]
    header = ["@RELATION toy", "@ATTRIBUTE x numeric", f"@ATTRIBUTE class  hierarchical {declared}"]
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join([*header, "@DATA", *rows]))
    return name


@pytest.mark.parametrize("declared", [TREE, "01/01/03 , 02 / 01", "", f"{TREE},?"])
def test_a_tree_names_its_labels_by_their_paths(declared):
    (labels,) = load_dataset(clus(declared, "01/01/03", "02/01@01", "02@02")).labels
    assert labels.names == tuple(TREE.split(","))
    assert parents_of(labels) == {"01/01": {"01"}, "01/01/03": {"01/01"}, "02/01": {"02"}}
    assert rows_of(labels) == [{"01", "01/01", "01/01/03"}, {"01", "02", "02/01"}, {"02"}]


@pytest.mark.parametrize("declared", [GRAPH, "a/c,b/c,c/d"])
def test_a_graph_has_no_label_for_its_root(declared):
    (labels,) = load_dataset(clus(declared, "d", "a", "root")).labels
    assert parents_of(labels) == {"c": {"a", "b"}, "d": {"c"}}
    assert rows_of(labels) == [{"a", "b", "c", "d"}, {"a"}, set()]


def test_dots_part_the_steps_only_where_no_slash_does():
    (dotted,) = load_dataset(clus("1,1.1,1.1.3,2", "1.1.3", "2")).labels
    assert rows_of(dotted) == [{"1", "1.1", "1.1.3"}, {"2"}]
    (slashed,) = load_dataset(clus("1.5,1.5/a,2", "1.5/a", "2", name="other.arff")).labels
    assert rows_of(slashed) == [{"1.5", "1.5/a"}, {"2"}]


def test_a_name_may_have_spaces():
    (labels,) = load_dataset(clus("sea,sea/red fish,'dry land'", "'sea/red fish@dry land'")).labels
    assert rows_of(labels) == [{"sea", "sea/red fish", "dry land"}]


def test_paths_of_two_steps_are_not_taken_for_edges():
    (labels,) = load_dataset(clus("1/1,1/2,2/1", "1/2", "2/1")).labels
    assert rows_of(labels) == [{"1", "1/2"}, {"2", "2/1"}]


@pytest.mark.parametrize("parts", [("train", "valid", "test"), ("trainvalid", "test")])
def test_a_folders_parts_share_the_hierarchy_and_so_does_its_parsed_copy(parts):
    for number, part in enumerate(parts):
        clus(GRAPH, "d", "b", name=f"go/go.{part}.arff", start=2 * number)
    first, again = load_dataset("./go"), load_dataset("./go")
    assert list(map(len, again.labels)) == [2 * len(parts) - 2, 2]
    assert again.content_hash == first.content_hash
    for half in again.labels:
        assert parents_of(half) == {"c": {"a", "b"}, "d": {"c"}}
        assert rows_of(half)[:2] == [{"a", "b", "c", "d"}, {"b"}]


def test_a_dropped_label_leaves_its_ancestors_to_its_rows_and_children():
    (labels,) = load_dataset(clus(GRAPH, "c", "d", "b"), drop_label="c").labels
    assert parents_of(labels) == {"d": {"a", "b"}}
    assert rows_of(labels) == [{"a", "b"}, {"a", "b", "d"}, {"b"}]


def test_a_gap_is_what_the_user_says():
    file = clus(GRAPH, "a", "?", "b", "d")
    assert sets_of(load_dataset(file, keep_unknown=True).labels[0].unknown)[1] == {0, 1, 2, 3}
    (labels,) = load_dataset(file, label_value="?=no").labels
    assert (rows_of(labels)[1], labels.unknown) == (set(), None)


def test_sparse_rows_and_a_key():
    header = f"@relation r\n@attribute k key\n@attribute x real\n@attribute c HIERARCHICAL {GRAPH}"
    Path("s.arff").write_text(f"{header}\n@data\n{{0 g1, 2 a@b}}\n{{0 g2, 1 0.5}}")
    data = load_dataset("s.arff", id="k")
    assert (rows_of(data.labels[0]), list(data.tables[0].ids)) == ([{*"ab"}, set()], ["g1", "g2"])


@pytest.mark.parametrize(
    ("declared", "cell", "message"),
    [
        (f"{GRAPH},d/a", "a", "line 3: the parents form a cycle: 'a' is below 'd' is below 'c'"),
        (f"{GRAPH},z/d", "a", "line 3: the parent 'z' is unknown"),
        ("root/a,a/a", "a", "line 3: 'a' is its own parent"),
        ("root/a,a/root", "a", "line 3: 'a/root' gives the root a parent"),
        (GRAPH, "a@e", "line 5: the label 'e' is not in the hierarchy"),
        (TREE, "01/02", "line 5: the label '01/02' is not in the hierarchy"),
        ("a,a//b", "a", "line 3: 'a//b' lacks a name"),
        ("/".join("a" * 500), "a", "line 3: the depth of a label, 500, is past the limit"),
        (GRAPH, "?", r"line 5: the labels are missing \(\?\)"),
    ],
)
def test_a_fault_in_clus_gets_its_line(declared, cell, message):
    with pytest.raises(InputError, match=f"toy.arff, {message}"):
        load_dataset(clus(declared, cell))


def test_a_model_tags_clus_rows_whatever_their_labels(mlbench):
    clus(GRAPH, *"abcd" * 8)
    mlbench("train", "-m", "prior", "-d", "toy.arff", "--folds", 2, "--out", "m.model")
    tagged = mlbench("predict", "m.model", clus(GRAPH, "?", "unseen", "d", name="new.arff"))
    assert len(tagged.stdout.splitlines()) == 1 + 3


def mulan(xml):
    attributes = "".join(f"@attribute {name} {{0,1}}\n" for name in ("cat", "animal", "sea"))
    arff = f"@relation toy\n@attribute x numeric\n{attributes}@data\n.5,1,0,0\n2,0,1,1\n.1,0,0,1\n"
    folder = write_mulan(Path("toy"), arff)
    (folder / "toy.xml").write_text(f'<?xml version="1.0"?>\n<labels xmlns="m">\n{xml}\n</labels>')
    return folder


NESTED = '<label name="sea"/>\n<label name="animal">\n<label name="cat"/>\n</label>'


def test_a_label_within_another_is_its_child():
    (labels,) = load_dataset(mulan(NESTED)).labels
    assert (labels.names, parents_of(labels)) == (("cat", "animal", "sea"), {"cat": {"animal"}})
    assert rows_of(labels) == [{"cat", "animal"}, {"animal", "sea"}, {"sea"}]


def test_labels_that_the_user_names_or_that_are_flat_have_no_hierarchy():
    named = load_dataset(mulan(NESTED), labels="last:3")
    flat = load_dataset(
        mulan("".join(f'<label name="{name}"/>' for name in ("cat", "animal", "sea", "sea")))
    )
    assert named.content_hash == flat.content_hash
    assert np.array_equal(flat.Y_train[0], [1, 0, 0])
    assert flat.labels[0].hierarchy is None


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ('<label name="cat"/>', "line 7: the label 'cat' is on line 5 too"),
        ('<label name="cat"><label name="animal"/></label>', "line 7: the parents form a cycle"),
        ('<label name="sea"><label name="dog"/></label>', "line 7: the label 'dog' is not an attr"),
    ],
)
def test_a_fault_in_nested_xml_gets_its_line(more, message):
    with pytest.raises(InputError, match=f"toy.xml, {message}"):
        load_dataset(mulan(f"{NESTED}\n{more}"))
