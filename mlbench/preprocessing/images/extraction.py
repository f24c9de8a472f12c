"""From a list of tagged images to a stored dataset, in a way that survives an interruption."""

import hashlib
import secrets
import shutil
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import source_sha256, write_atomically
from mlbench._utils.wording import counted, first_few
from mlbench.data.catalogue.registry import registry
from mlbench.data.readers.formats.lear import Annotations, shape_mismatch
from mlbench.data.storage import DAMAGED_NPZ, data_folder, features_path, save_features
from mlbench.preprocessing.images.networks import Network
from mlbench.preprocessing.images.pictures import BrokenImageError, Pictures, decode

_SAVE_EVERY_SECONDS = 5
_MOST_IMAGES_NAMED = 10


@dataclass(frozen=True)
class Job:
    """An extraction, made by `plan`. `files` maps each image that was found to its file."""

    name: str
    listing: Annotations
    pictures: Pictures
    files: dict[str, str]
    skip_broken: bool

    @classmethod
    def plan(cls, name: str, listing: Annotations, images: Path, skip_broken: bool) -> "Job":
        """Find every image now, so that a missing one costs no time."""
        entry = registry().get(name.partition(":")[0])
        if entry and entry.is_lear:
            mismatch = shape_mismatch(listing, entry.shape)
            if mismatch:
                raise InputError(
                    f"This is not LEAR's {entry.name}: {mismatch}. Give another --name."
                )
        pictures = Pictures(images)
        job = cls(name, listing, pictures, pictures.find(chain(*listing.images)), skip_broken)
        job._images_to_leave_out(broken_files={})
        return job

    def run(
        self, network: Network, model: str, batch_size: int, advance: Callable[[int], None]
    ) -> dict[str, str]:
        """Extract and store the features. Return the cause for each image that was left out.

        `advance` is told the number of files in each batch that is done.
        """
        checkpoints = Checkpoints(self.name, network)
        contents = self.pictures.read(dict.fromkeys(self.files.values()))
        features, broken_files = _extract(contents, network, checkpoints, batch_size, advance)
        left_out = self._images_to_leave_out(broken_files)

        halves = []
        for images, Y in zip(self.listing.images, self.listing.labels, strict=True):
            rows = [row for row, image in enumerate(images) if image not in left_out]
            X = np.array([features[self.files[images[row]]] for row in rows])
            halves.append((X, Y[rows]))
        origin = {"model": model, "fingerprint": network.fingerprint, "left_out": list(left_out)}
        save_features(features_path(self.name), halves, self.listing.label_names, origin)
        checkpoints.discard()
        return left_out

    def _images_to_leave_out(self, broken_files: Mapping[str, str]) -> dict[str, str]:
        """Give the cause for each missing or broken image, or refuse to go on without them."""
        causes = {}
        for image in chain(*self.listing.images):
            if image not in self.files:
                causes[image] = "it is missing"
            elif self.files[image] in broken_files:
                causes[image] = broken_files[self.files[image]]
        empties_a_half = any(causes.keys() >= set(half) for half in self.listing.images)
        if not causes or (self.skip_broken and not empties_a_half):
            return causes

        named = [f"{image} ({cause})" for image, cause in causes.items()]
        remedy = "Check --images." if empties_a_half else "Mend them, or give --skip-broken."
        if broken_files:
            remedy += " The work on the others is kept."
        raise InputError(
            f"{self.pictures.path}: cannot use {counted(len(causes), 'image')}: "
            f"{first_few(named, _MOST_IMAGES_NAMED)}. {remedy}"
        )


class Checkpoints:
    """Features by the hash of their picture, so that an edited picture is never taken as done."""

    def __init__(self, name: str, network: Network) -> None:
        key = f"{name} {network.fingerprint} {source_sha256('preprocessing/images')}"
        self._folder = data_folder() / ".unfinished" / hashlib.sha256(key.encode()).hexdigest()
        self.features: dict[str, Array] = {}
        self._unsaved: list[str] = []
        self._saved_at = time.monotonic()
        for path in self._folder.glob("*.npz"):
            with suppress(*DAMAGED_NPZ), path.open("rb") as stream, np.load(stream) as stored:
                self.features.update(zip(stored["hashes"].tolist(), stored["X"], strict=True))

    def add(self, hashes: list[str], features: Array) -> None:
        """Keep the features of a batch, and save them every few seconds."""
        self.features.update(zip(hashes, features, strict=True))
        self._unsaved += hashes
        if time.monotonic() - self._saved_at > _SAVE_EVERY_SECONDS:
            self.save()

    def save(self) -> None:
        """Write the features that are not yet on disk."""
        if self._unsaved:
            with write_atomically(self._folder / f"{secrets.token_hex(8)}.npz") as stream:
                X = [self.features[digest] for digest in self._unsaved]
                np.savez(stream, hashes=self._unsaved, X=X)
        self._unsaved, self._saved_at = [], time.monotonic()

    def discard(self) -> None:
        """Remove the saved features, once the dataset is stored."""
        shutil.rmtree(self._folder, ignore_errors=True)


def _extract(
    files: Iterable[tuple[str, bytes]],
    network: Network,
    checkpoints: Checkpoints,
    batch_size: int,
    advance: Callable[[int], None],
) -> tuple[dict[str, Array], dict[str, str]]:
    """Take files' names and contents. Return each one's features, or why it is broken."""
    files = iter(files)
    hash_of_file: dict[str, str] = {}
    cause_by_hash: dict[str, str] = {}
    try:
        with ThreadPoolExecutor() as threads:
            while batch := list(islice(files, batch_size)):
                new_contents = {}
                for name, content in batch:
                    hash_of_file[name] = hashlib.sha256(content).hexdigest()
                    if hash_of_file[name] not in checkpoints.features:
                        new_contents[hash_of_file[name]] = content
                pictures, causes = _decode_all(new_contents, network.side, threads)
                cause_by_hash |= causes
                if pictures:
                    encoded = network.encode(np.array(list(pictures.values())))
                    checkpoints.add(list(pictures), encoded)
                advance(len(batch))
    finally:
        checkpoints.save()

    features, broken = {}, {}
    for name, digest in hash_of_file.items():
        if digest in cause_by_hash:
            broken[name] = cause_by_hash[digest]
        else:
            features[name] = checkpoints.features[digest]
    return features, broken


def _decode_all(
    contents: Mapping[str, bytes], side: int, threads: ThreadPoolExecutor
) -> tuple[dict[str, Array], dict[str, str]]:
    """Return the pictures that can be decoded, and the causes for the others, by the same keys."""
    futures = {key: threads.submit(decode, content, side) for key, content in contents.items()}
    pictures, causes = {}, {}
    for key, future in futures.items():
        try:
            pictures[key] = future.result()
        except BrokenImageError as error:
            causes[key] = str(error)
    return pictures, causes
