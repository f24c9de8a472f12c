"""From pictures to a dataset, with a network that only averages colours."""

import io
import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from mlbench import load_dataset
from mlbench.data.catalogue.registry import RemoteFile, registry
from mlbench.preprocessing.images import networks
from mlbench.preprocessing.images.pictures import decode
from tests.writers import lear_files, tar_of, write, zip_of

COLOURS = np.random.default_rng(0).integers(0, 256, (12, 3))


def saved(image, kind="PNG", **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


PICTURES = {
    f"{at % 3}/{at}.png": saved(Image.new("RGB", (9, 6), tuple(colour)))
    for at, colour in enumerate(COLOURS.tolist())
}
ROWS = [f"{name},{'red;any' if at % 2 else 'any'}" for at, name in enumerate(PICTURES)]
TABLE = "\n".join(["image,tags", *ROWS])


@pytest.fixture
def batches(monkeypatch):
    """The sizes of the batches seen. A None in the list interrupts the third."""
    seen = []

    def encode(pictures):
        if None in seen and len(seen) == 3:
            raise KeyboardInterrupt
        seen.append(len(pictures))
        return pictures.mean(axis=(1, 2), dtype=np.float32)

    monkeypatch.setattr(networks, "require_extra", lambda: None)
    monkeypatch.setattr(networks, "load_network", lambda *_: networks.Network(4, "", "cpu", encode))
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("pack", [dict, zip_of, tar_of])
def test_a_table_and_its_images_become_a_dataset_that_runs(mlbench, batches, pack):
    write(
        Path("pictures"), pack({f"top/{name}": each for name, each in reversed(PICTURES.items())})
    )
    write(Path("my pets.csv"), TABLE.replace("/", "\\"))
    printed = mlbench("features", "my pets.csv", "--images=pictures", "--batch-size=5").stdout
    assert (printed, batches) == ("my-pets:dinov2-small\n", [5, 5, 2])
    data = load_dataset("my-pets:dinov2-small")
    assert data.X_train.tolist() == COLOURS.tolist()
    assert (data.label_names, data.Y_train[:2].tolist()) == (("any", "red"), [[1, 0], [1, 1]])
    (record, _) = json.loads(
        mlbench("run", "-m", "prior", "-d", data.name, "--folds=2", "--format=json").stdout
    )
    assert record["dataset"] == data.name
    assert "extracted" in mlbench("datasets").stdout


def test_tags_with_an_unusual_separator_need_the_flag(mlbench, batches):
    tags = ["a", "b", "c", "a#b", "a#c", "b#c"] * 2
    rows = [f"{name},{own}" for name, own in zip(PICTURES, tags, strict=True)]
    write(Path("d"), {**PICTURES, "t.csv": "\n".join(["image,tags", *rows])})
    assert "--tag-separator '#'" in mlbench("features", "d/t.csv", status=2).stderr
    mlbench("features", "d/t.csv", "--tag-separator=#")
    assert load_dataset("t:dinov2-small").Y_train.sum(axis=0).tolist() == [6, 6, 6]


def test_a_split_column_is_kept(mlbench, batches):
    rows = [f"{'Test' if at < 3 else 'train'},{row}" for at, row in enumerate(ROWS)]
    write(Path("d"), {**PICTURES, "t.csv": "\n".join(["Split,Path,Labels", *rows])})
    mlbench("features", "d/t.csv", "--name=a:b")
    assert load_dataset("a:b").X_test.tolist() == COLOURS[:3].tolist()


def test_a_title_is_skipped_and_a_short_row_is_refused_with_its_line(mlbench, batches):
    write(Path("d"), {**PICTURES, "t.csv": f"Our photographs\n\n{TABLE}"})
    mlbench("features", "d/t.csv")
    assert load_dataset("t:dinov2-small").X_train.tolist() == COLOURS.tolist()
    write(Path("d/t.csv"), f"{TABLE}\n0/0.png\n{ROWS[0]}")
    assert "t.csv, line 14" in mlbench("features", "d/t.csv", status=2).stderr


def test_it_goes_on_after_an_interruption_and_sees_an_edit(mlbench, batches):
    write(Path("d"), {**PICTURES, "t.csv": TABLE})
    batches.append(None)
    mlbench("features", "d/t.csv", "--batch-size=4", status=130)
    batches.clear()
    write(Path("d/0/0.png"), saved(Image.new("RGB", (2, 2), (1, 2, 3))))
    mlbench("features", "d/t.csv", "--batch-size=4")
    assert batches == [1, 4]
    assert load_dataset("t:dinov2-small").X_train.tolist() == [[1, 2, 3], *COLOURS[1:].tolist()]
    assert not list(Path("data/.unfinished").iterdir())


def test_missing_and_broken_images_are_named_and_can_be_left_out(mlbench, batches):
    write(
        Path("d"),
        {**PICTURES, "t.csv": TABLE + "\ngone.png,any", "1/1.png": PICTURES["1/1.png"][:50]},
    )
    assert "gone.png (it is missing)" in mlbench("features", "d/t.csv", status=2).stderr
    assert batches == []
    write(Path("d/gone.png"), "<html>")
    message = mlbench("features", "d/t.csv", status=2).stderr
    assert "2 images: 1/1.png (image file is truncated" in message
    assert "gone.png (it is not an image" in mlbench("features", "d/t.csv", "--skip-broken").stderr
    assert batches == [11]
    assert load_dataset("t:dinov2-small").X_train.tolist() == np.delete(COLOURS, 1, 0).tolist()


def test_a_missing_image_is_not_replaced_by_its_namesake(mlbench, batches):
    write(Path("d"), {**PICTURES, "dogs/x.png": b"", "t.csv": TABLE + "\ncats/x.png,any"})
    assert "cats/x.png (it is missing)" in mlbench("features", "d/t.csv", status=2).stderr


def test_a_name_that_fits_two_files_is_refused(mlbench, batches):
    write(Path("d"), {"a/x.png": b"", "b/x.png": b"", "t.csv": "x.png,tag"})
    assert "could be a/x.png or b/x.png" in mlbench("features", "d/t.csv", status=2).stderr


def test_a_lear_datasets_images_are_fetched(mlbench, batches, server, monkeypatch):
    flat = {f"ESP/images/{Path(name).name}": content for name, content in PICTURES.items()}
    thumbnails = {name.replace("images", "thumbnails"): b"" for name in flat}
    server.files |= {
        "i.tgz": tar_of(thumbnails | flat, "gz"),
        "a.tar": tar_of(lear_files(COLOURS > 99, 8)),
    }
    archive, images = (RemoteFile(name, f"{server.url}/{name}") for name in ("a.tar", "i.tgz"))
    shape = {"train": 8, "test": 4, "labels": 3}
    entry = replace(registry()["espgame"], files={"archive": archive}, images=images, shape=shape)
    monkeypatch.setitem(registry(), "espgame", entry)
    mlbench("features", "espgame", "--model=timm/vgg16.tv_in1k")
    assert load_dataset("espgame:vgg16").X_test.tolist() == COLOURS[8:].tolist()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("corel5k", "photographs are not distributed"),
        ("corel5k/ --images d", "This is not LEAR's corel5k: it has 8 training images"),
        ("d/t.csv --model dinov2", "Did you mean 'dinov2-"),
        ("d/t.csv --name ../a:b", "cannot name the result"),
        ("d/t.csv --images d/t.csv", "takes a folder, or a zip or tar"),
        ("d/t.csv --images corel5k", "cannot use 12 images.*Check --images"),
    ],
)
def test_a_mistake_is_explained(mlbench, batches, arguments, message):
    write(Path(), {"d": {**PICTURES, "t.csv": TABLE}, "corel5k": lear_files(COLOURS > 99, 8)})
    assert re.search(message, mlbench("features", *arguments.split(), status=2).stderr)


def test_without_the_extra_it_says_what_to_install(mlbench, monkeypatch):
    monkeypatch.setattr("mlbench.solvers.pretrained.hub.find_spec", lambda name: None)
    assert "pip install '.[images]'" in mlbench("features", "corel5k", status=2).stderr


@pytest.mark.parametrize(
    ("content", "colour"),
    [
        (saved(Image.new("L", (5, 7), 90), "JPEG"), (90, 90, 90)),
        (saved(Image.new("CMYK", (5, 7), (0, 255, 255, 0)), "JPEG"), (255, 0, 0)),
        (saved(Image.new("I;16", (5, 7), 90 * 257)), (90, 90, 90)),
        (saved(Image.new("RGBA", (5, 7), (9, 9, 9, 0))), (255, 255, 255)),
        (saved(Image.new("RGB", (5, 7), (0, 0, 255)).convert("P"), "GIF"), (0, 0, 255)),
    ],
    ids=["grey", "cmyk", "16-bit", "transparent", "palette"],
)
def test_every_mode_becomes_rgb(content, colour):
    np.testing.assert_allclose(decode(content, 4), np.full((4, 4, 3), colour), atol=2)


def test_a_rotated_photograph_is_turned_upright():
    upright = Image.fromarray(np.random.default_rng(0).integers(0, 256, (6, 9, 3), np.uint8))
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = saved(upright.rotate(90, expand=True), exif=exif)
    np.testing.assert_array_equal(decode(sideways, 4), decode(saved(upright), 4))
