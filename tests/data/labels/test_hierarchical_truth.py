"""`evaluate` gives its truth the hierarchy that a run would have."""

import json
from pathlib import Path

import pytest

ARFF = "@relation t\n@attribute x real\n{}\n@data\n{}\n"
FILES = {
    "t.csv": "tags\ncat\ndog\nsea\n",
    "v.csv": "label,parent\nanimal,\ncat,animal\ndog,animal\nsea,\n",
    "clus/t.arff": ARFF.format(
        "@attribute c hierarchical root/sea,root/animal,animal/cat,animal/dog",
        ".5,cat\n.1,dog\n.3,sea",
    ),
    "nested/t.arff": ARFF.format(
        "\n".join(f"@attribute {name} {{0,1}}" for name in ("cat", "dog", "sea", "animal")),
        ".5,1,0,0,0\n.1,0,1,0,0\n.3,0,0,1,0",
    ),
    "nested/t.xml": '<labels><label name="sea"/>'
    '<label name="animal"><label name="cat"/><label name="dog"/></label></labels>',
    "p.csv": "animal,cat,dog,sea\n0,1,0,0\n0,1,0,0\n0,0,0,1\n",
}


@pytest.mark.parametrize(
    "truth",
    [("t.csv", "--labels", "tags:tags", "--vocabulary", "v.csv"), ("clus/t.arff",), ("./nested",)],
)
def test_the_truth_has_its_ancestors(mlbench, truth):
    for name, text in FILES.items():
        Path(name).parent.mkdir(exist_ok=True)
        Path(name).write_text(text)
    flags = ("--predictions", "p.csv", "--format", "json", "--method", "theirs")
    metrics = ("--metric", "micro-f1", "--metric", "hierarchical-f1")
    found = json.loads(mlbench("evaluate", "--truth", *truth, *flags, *metrics).stdout)["metrics"]
    # Of 5 true labels, 3 tags hit 2. With their ancestors, 5 tags hit 4.
    assert found == pytest.approx({"micro-f1": 4 / 8, "hierarchical-f1": 8 / 10})


def test_the_rows_of_clus_are_paired_by_their_key(mlbench):
    attributes = "@attribute k key\n@attribute c hierarchical root/a,root/b,a/c"
    Path("t.arff").write_text(ARFF.format(attributes, ".5,g1,c\n.1,g2,b\n.2,g3,a"))
    Path("p.csv").write_text("k,a,b,c\ng2,0,1,0\ng3,1,0,0\ng1,1,0,1\n")
    flags = ("--id", "k", "--predictions", "p.csv", "--format", "json")
    found = json.loads(mlbench("evaluate", "--truth", "t.arff", *flags).stdout)
    assert found["metrics"]["micro-f1"] == 1
