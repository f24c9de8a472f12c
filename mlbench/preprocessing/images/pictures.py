"""A dataset's pictures: reading their list and tags, finding their files, and decoding them."""

import io
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from mlbench._utils.arrays import Array, to_dense
from mlbench._utils.errors import InputError
from mlbench._utils.grouping import group_by
from mlbench._utils.limits import MAX_FILE_BYTES, require_within
from mlbench._utils.wording import option
from mlbench.data.files import archives
from mlbench.data.files.sources import Source
from mlbench.data.readers.formats.lear import Annotations, Lear, is_dictionary
from mlbench.data.readers.options import Reading
from mlbench.data.readers.paths import files_at, open_all
from mlbench.data.readers.recognition import read_table, recognise
from mlbench.data.readers.tables.columns import clean_name
from mlbench.data.readers.tables.tags import split_tags, tag_matrices
from mlbench.notes.note import Note

if TYPE_CHECKING:
    import pandas as pd

MAX_PIXELS = 80_000_000
# Pillow knows others, but some of those start an outside program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")

# The headings that a table of images may give its columns, and the words for its halves.
_HEADINGS = {
    "image": {"image", "images", "path", "file", "filename", "image_path", "image_name", "photo"},
    "tags": {"tags", "tag", "labels", "label", "keywords"},
    "split": {"split", "set", "half"},
}
_HALVES = {"train": 0, "training": 0, "test": 1, "testing": 1}


class BrokenImageError(Exception):
    """An image cannot be decoded. The message says why."""


def is_picture(name: str) -> bool:
    """Return whether a file's name ends as an image's does."""
    return name.lower().endswith(_SUFFIXES)


def read_listing(path: Path, tag_separator: str | None = None) -> tuple[Annotations, list[Note]]:
    """Read a LEAR dataset's lists, or a table of images and tags. Also give the reader's notes."""
    if path.is_file():
        source = Source.of_file(path)
        if recognise(source) != "archive":
            return _read_table(source, tag_separator), source.notes
    sources = open_all(files_at(path))
    if not any(is_dictionary(source.name) for source in sources):
        raise InputError(f"{path}: give a LEAR dataset, or a CSV file of image paths and tags.")
    if tag_separator is not None:
        raise InputError(
            f"{path}: a LEAR dataset takes no {option('tag-separator')}. Leave it out."
        )
    return Lear(str(path), sources).annotations(), []


def _read_table(source: Source, tag_separator: str | None) -> Annotations:
    cells = read_table(source, Reading(header=False)).frame.astype(object)
    table = _with_roles(source, cells.map(clean_name))
    lines = table.index.tolist()
    all_tags = split_tags(source, table["tags"].tolist(), lines, tag_separator)
    splits = table["split"].str.lower() if "split" in table else ["train"] * len(table)

    images: list[list[str]] = [[], []]
    tags: list[list[list[str]]] = [[], []]
    for line, image, row_tags, split in zip(lines, table["image"], all_tags, splits, strict=True):
        if split not in _HALVES:
            raise InputError(f"{source}, line {line}: the split is '{split}'. Write train or test.")
        if not image:
            raise InputError(f"{source}, line {line}: no image is named. Name one, or remove it.")
        images[_HALVES[split]].append(image)
        tags[_HALVES[split]].append(row_tags)

    labels, label_names = tag_matrices(source, [half for half in tags if half])
    if not label_names:
        raise InputError(f"{source}: no image has a tag. Fill in the column of tags.")
    return Annotations([half for half in images if half], list(map(to_dense, labels)), label_names)


def _with_roles(source: Source, cells: "pd.DataFrame") -> "pd.DataFrame":
    """Return the rows below any header, with the columns `image`, `tags` and perhaps `split`."""
    first_row = cells.iloc[0].tolist()
    if len(first_row) == 2 and is_picture(first_row[0]):
        return cells.set_axis(["image", "tags"], axis=1)

    positions = {}
    for position, heading in enumerate(first_row):
        for role, headings in _HEADINGS.items():
            if heading.lower().replace(" ", "_") in headings:
                positions[role] = position
    is_header = positions.keys() >= {"image", "tags"} and not any(map(is_picture, first_row))
    if not is_header or len(cells) < 2:
        raise InputError(
            f"{source}, line {cells.index[0]}: expected a header with the columns image and tags, "
            "and perhaps split, and then a row for each image."
        )
    return cells.iloc[1:, list(positions.values())].set_axis(list(positions), axis=1)


class Pictures:
    """The image files in a folder, with its subfolders, or in an archive."""

    def __init__(self, path: Path) -> None:
        if not path.exists():
            raise InputError(f"{path}: there is no such folder or archive of images.")
        if not path.is_dir() and not archives.is_archive(Source.of_file(path)):
            raise InputError(f"{path}: --images takes a folder, or a zip or tar archive.")
        self.path = path

    def find(self, listed: Iterable[str]) -> dict[str, str]:
        """Map each listed name that is there to its file.

        A name may lack its suffix and its leading folders. If no name at all matches so, the
        files were laid out in another way, and base names that are listed once do.
        """
        listed = list(dict.fromkeys(listed))
        by_ending = defaultdict(list)
        for file in filter(is_picture, self._names()):
            for ending in _endings(file):
                by_ending[ending].append(file)

        found = {}
        for name in listed:
            # Path's own test raises on a name that is too long.
            if self.path.is_dir() and os.path.isfile(self.path / name):  # noqa: PTH113
                found[name] = name
            elif _key(name) in by_ending:
                found[name] = self._choose(name, by_ending[_key(name)])
        if found:
            return found

        for base, names in group_by(listed, lambda name: _endings(name)[-1]).items():
            if len(names) == 1 and base in by_ending:
                found[names[0]] = self._choose(names[0], by_ending[base])
        return found

    def read(self, files: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Yield these files' names and contents, in whatever order is quickest."""
        if not self.path.is_dir():
            for member in archives.walk(Source.of_file(self.path)):
                if member.name in files:
                    yield member.name, member.read()
            return
        for file in files:
            require_within(file, "its size", (self.path / file).stat().st_size, MAX_FILE_BYTES)
            yield file, (self.path / file).read_bytes()

    def _names(self) -> Iterator[str]:
        if not self.path.is_dir():
            return (member.name for member in archives.walk(Source.of_file(self.path)))
        names = (path.relative_to(self.path).as_posix() for path in sorted(self.path.rglob("*")))
        return (name for name in names if not archives.is_hidden(name))

    def _choose(self, name: str, files: list[str]) -> str:
        """Pick the file that a listed name means, of those whose paths end with it."""
        exact = [file for file in files if _key(name) in _endings(file)[:2]]
        # Collections keep thumbnails of the same names beside their folder of images.
        full_size = [file for file in files if "images" in PurePosixPath(file).parts]
        best = exact or full_size or files
        if len(best) > 1:
            raise InputError(
                f"{self.path}: '{name}' could be {best[0]} or {best[1]}. List it with its folder "
                "and its suffix."
            )
        return best[0]


def _key(name: str) -> str:
    """Spell a path in one way, whatever its case, its slashes and its form in Unicode."""
    folded = unicodedata.normalize("NFC", name).casefold()
    return PurePosixPath(folded.replace("\\", "/")).as_posix()


def _endings(file: str) -> list[str]:
    """List the path with ever fewer leading folders, each with its suffix and then without."""
    parts = _key(file).split("/")
    endings = []
    for start in range(len(parts)):
        ending = "/".join(parts[start:])
        endings += [ending, ending.rpartition(".")[0] if is_picture(ending) else ending]
    return endings


def decode(content: bytes, side: int) -> Array:
    """Return the whole picture, upright and squeezed to side × side × 3 bytes of RGB.

    Nothing is cropped, since a tag may name something at the edge.
    """
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise BrokenImageError(f"it has over {MAX_PIXELS // 10**6} million pixels")
            # A JPEG is then decoded at a fraction of its size, which is far quicker.
            opened.draft(None, (2 * side, 2 * side))
            image = _as_rgb(ImageOps.exif_transpose(opened))
            return np.asarray(image.resize((side, side), Image.Resampling.BICUBIC))
    except UnidentifiedImageError:
        raise BrokenImageError("it is not an image of a known format") from None
    except Exception as error:  # Pillow's decoders raise many kinds
        raise BrokenImageError(str(error) or type(error).__name__) from None


def _as_rgb(image: Image.Image) -> Image.Image:
    if image.mode.startswith("I"):
        # Pillow would clip 16-bit grey, and not scale it.
        image = Image.fromarray((np.asarray(image) // 257).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image.convert("RGB")
