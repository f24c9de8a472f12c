"""From a list of tagged images to a stored dataset, in a way that survives an interruption."""

import hashlib
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import source_sha256
from mlbench._utils.wording import counted, first_few
from mlbench.data.catalogue.registry import registry
from mlbench.data.readers.formats.lear import Annotations, shape_mismatch
from mlbench.data.storage import data_folder, features_path, save_features
from mlbench.preprocessing.images.networks import Network
from mlbench.preprocessing.images.pictures import BrokenImageError, Pictures, decode
from mlbench.solvers.pretrained.cache import VectorCache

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
        cache = self._cache(network)
        contents = self.pictures.read(dict.fromkeys(self.files.values()))
        features, broken_files = _extract(contents, network, cache, batch_size, advance)
        left_out = self._images_to_leave_out(broken_files)

        halves = []
        for images, Y in zip(self.listing.images, self.listing.labels, strict=True):
            rows = [row for row, image in enumerate(images) if image not in left_out]
            X = np.array([features[self.files[images[row]]] for row in rows])
            halves.append((X, Y[rows]))
        origin = {"model": model, "fingerprint": network.fingerprint, "left_out": list(left_out)}
        save_features(features_path(self.name), halves, self.listing.label_names, origin)
        cache.discard()
        return left_out

    def _cache(self, network: Network) -> VectorCache:
        """Features by the hash of their picture, so that an edited one is never taken as done."""
        key = f"{self.name} {network.fingerprint} {source_sha256('preprocessing/images')}"
        file_name = f"{hashlib.sha256(key.encode()).hexdigest()}.sqlite"
        return VectorCache(data_folder() / ".unfinished" / file_name, np.float32)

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


def _extract(
    files: Iterable[tuple[str, bytes]],
    network: Network,
    cache: VectorCache,
    batch_size: int,
    advance: Callable[[int], None],
) -> tuple[dict[str, Array], dict[str, str]]:
    """Take files' names and contents. Return each one's features, or why it is broken."""
    files = iter(files)
    features, broken = {}, {}
    with ThreadPoolExecutor() as threads:
        while batch := list(islice(files, batch_size)):
            hashes = {name: hashlib.sha256(content).hexdigest() for name, content in batch}
            keys = list(hashes.values())
            done = cache.read(keys)
            new = {hashes[name]: content for name, content in batch if hashes[name] not in done}
            pictures, causes = _decode_all(new, network.side, threads)
            if pictures:
                started = time.perf_counter()
                encoded = network.encode(np.array(list(pictures.values())))
                seconds = (time.perf_counter() - started) / len(pictures)
                cache.add(list(pictures), encoded, [seconds] * len(pictures))
                done = cache.read(keys)
            for name, digest in hashes.items():
                if digest in causes:
                    broken[name] = causes[digest]
                else:
                    features[name] = done[digest].vector
            advance(len(batch))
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
