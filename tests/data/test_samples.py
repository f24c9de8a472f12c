"""Files that other tools wrote, with their known contents."""

import json
import os
from pathlib import Path

import numpy as np
import pytest

from mlbench import InputError, load_dataset
from mlbench._utils.arrays import to_dense
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.lear import read_vectors
from mlbench.preprocessing.images.pictures import read_listing

SAMPLES = Path(os.environ.get("MLBENCH_SAMPLES", "none")).resolve()
pytestmark = [
    pytest.mark.samples,
    pytest.mark.skipif(not SAMPLES.is_dir(), reason="needs sample files: set MLBENCH_SAMPLES"),
]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "labels", "train", "shape", "positives"),
    [
        ("formats/meka/Music.arff", None, 592, (592, 71, 6), 1107),
        ("formats/meka/Yeast.arff.bz2", None, 1500, (2417, 103, 14), 10241),
        ("formats/libsvm", None, 1500, (2417, 103, 14), 6342 + 3899),
        ("formats/xmc/bibtex_test.txt.gz", None, 2515, (2515, 1836, 159), 6078),
        ("formats/mat/genbase.mat", None, 463, (662, 1185, 27), 829),
        ("formats/mat/sample.mat", None, 600, (600, 294, 5), None),
        ("formats/csv/emotions.csv", 6, 593, (593, 72, 6), 1108),
        (
            "lear/corel5k-subset.tar.bz2:DenseHue+DenseSift+Lab",
            None,
            4213,
            (4679, 5196, 260),
            16049,
        ),
    ],
)
def test_a_sample_has_its_known_contents(path, labels, train, shape, positives):
    data = load_dataset(f"{SAMPLES}/{path}", labels=labels)
    table, Y = data.all_features, data.all_labels.dense
    X = table.matrix
    assert (len(data.Y_train), (*X.shape, Y.shape[1]), X.dtype) == (train, shape, np.float64)
    assert Y.sum() == positives or (positives is None and Y.any(axis=1).all())


@pytest.mark.parametrize(
    ("name", "message"),
    [("solar_flare.arff", "is not binary"), ("Music_missing_classes.arff.gz", "is missing")],
)
def test_a_sample_without_binary_labels_is_refused(name, message):
    with pytest.raises(InputError, match=rf"line \d+: the label .* {message}"):
        load_dataset(SAMPLES / "formats/meka" / name)


@pytest.mark.slow
@pytest.mark.parametrize(("path", "name"), [("mat/genbase.mat", "genbase"), ("libsvm", "yeast")])
def test_another_tools_copy_of_a_mulan_dataset_has_its_values(real_data, path, name):
    theirs, ours = load_dataset(SAMPLES / "formats" / path), load_dataset(name)
    features = theirs.all_features.matrix, ours.all_features.matrix
    for first, second in (features, (theirs.all_labels.dense, ours.all_labels.dense)):
        totals = (np.sort(to_dense(each).sum(axis=1)) for each in (first, second))
        np.testing.assert_allclose(*totals, atol=1e-3)


def test_lears_original_files():
    listing, _ = read_listing(SAMPLES / "lear/corel5k")
    assert [(Y.shape, Y.sum()) for Y in listing.labels] == [
        ((4500, 260), 15223),
        ((499, 260), 1756),
    ]
    shapes = {
        "corel5k/corel5k_test_DenseSift.hvecs": (499, 1000),
        "corel5k/corel5k_test_Gist.fvec": (499, 512),
        "iaprtc12/iaprtc12_test_annot.hvecs": (1962, 291),
    }
    assert {n: read_vectors(Source.of_file(SAMPLES / "lear" / n)).shape for n in shapes} == shapes


@pytest.mark.slow
def test_a_whole_run_on_lears_descriptors(mlbench):
    path = SAMPLES / "lear/corel5k-subset.tar.bz2"
    printed = mlbench("run", "-m", "ml-fro,prior", "-d", path, "--format=json").stdout
    ridge, prior = (record["metrics"]["top-3"] for record in json.loads(printed))
    assert ridge > 1.5 * prior
