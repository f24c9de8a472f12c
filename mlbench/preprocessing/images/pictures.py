"""Finding the listed images in a folder or an archive, and decoding them."""

import io
import os
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path, PurePosixPath

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.files import archives
from mlbench._utils.files.sources import Source
from mlbench._utils.limits import MAX_FILE_BYTES, require_within

MAX_PIXELS = 80_000_000
# Pillow knows others, but some of those start an outside program.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_SUFFIXES = (".jpg", ".jpeg", ".png", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")


class BrokenImageError(Exception):
    """An image cannot be decoded. The message says why."""


def is_picture(name: str) -> bool:
    """Return whether a file's name ends as an image's does."""
    return name.lower().endswith(_SUFFIXES)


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
        by_ending, by_base = defaultdict(list), defaultdict(list)
        for file in filter(is_picture, self._names()):
            for ending in _endings(file):
                by_ending[ending].append(file)
        for name in listed:
            by_base[_endings(name)[-1]].append(name)
        found = {}
        for name in listed:
            if self.path.is_dir() and os.path.isfile(self.path / name):  # noqa: PTH113
                found[name] = name
            elif files := by_ending.get(_key(name)):
                found[name] = self._only(name, files)
        return found or {
            names[0]: self._only(names[0], by_ending[base])
            for base, names in by_base.items()
            if len(names) == 1 and base in by_ending
        }

    def read(self, files: Collection[str]) -> Iterator[tuple[str, bytes]]:
        """Yield these files' names and contents, in whatever order is quickest."""
        if not self.path.is_dir():
            members = archives.walk(Source.of_file(self.path))
            yield from ((each.name, each.read()) for each in members if each.name in files)
            return
        for file in files:
            require_within(file, "its size", (self.path / file).stat().st_size, MAX_FILE_BYTES)
            yield file, (self.path / file).read_bytes()

    def _names(self) -> Iterator[str]:
        if not self.path.is_dir():
            return (member.name for member in archives.walk(Source.of_file(self.path)))
        names = (each.relative_to(self.path).as_posix() for each in sorted(self.path.rglob("*")))
        return (name for name in names if not archives.is_hidden(name))

    def _only(self, name: str, files: list[str]) -> str:
        # Collections keep thumbnails of the same names beside their folder of images.
        whole = [file for file in files if _key(name) in _endings(file)[:2]]
        main = [file for file in files if "images" in PurePosixPath(file).parts]
        if len(files := whole or main or files) > 1:
            raise InputError(
                f"{self.path}: '{name}' could be {files[0]} or {files[1]}. List it with its folder "
                "and its suffix."
            )
        return files[0]


def _key(name: str) -> str:
    return PurePosixPath(
        unicodedata.normalize("NFC", name).casefold().replace("\\", "/")
    ).as_posix()


def _endings(file: str) -> list[str]:
    """List the path with ever fewer leading folders, each with its suffix and then without."""
    parts = _key(file).split("/")
    endings = ["/".join(parts[at:]) for at in range(len(parts))]
    return [
        each
        for ending in endings
        for each in (ending, ending.rpartition(".")[0] if is_picture(ending) else ending)
    ]


def decode(content: bytes, side: int) -> Array:
    """Return the whole picture, upright and squeezed to side × side × 3 bytes of RGB.

    Nothing is cropped, since a tag may name something at the edge.
    """
    try:
        with Image.open(io.BytesIO(content), formats=_FORMATS) as opened:
            if opened.width * opened.height > MAX_PIXELS:
                raise BrokenImageError(f"it has over {MAX_PIXELS // 10**6} million pixels")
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
