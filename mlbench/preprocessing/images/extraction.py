"""Running a network over many pictures, in batches, in a way that survives an interruption."""

import hashlib
import secrets
import shutil
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import islice
from zipfile import BadZipFile

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.files.writing import source_sha256, write_atomically
from mlbench.data.cache import data_folder
from mlbench.preprocessing.images.networks import Network
from mlbench.preprocessing.images.pictures import BrokenImageError, decode

_SAVE_EVERY_SECONDS = 5


class Checkpoints:
    """Features by the hash of their picture, so that an edited picture is never taken as done."""

    def __init__(self, name: str, network: Network) -> None:
        key = f"{name} {network.fingerprint} {source_sha256('preprocessing/images')}"
        self._folder = data_folder() / ".unfinished" / hashlib.sha256(key.encode()).hexdigest()
        self.features: dict[str, Array] = {}
        self._unsaved: list[str] = []
        self._saved_at = time.monotonic()
        for path in self._folder.glob("*.npz"):
            damage = OSError, ValueError, KeyError, EOFError, BadZipFile
            with suppress(*damage), path.open("rb") as stream, np.load(stream) as stored:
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
                np.savez(stream, hashes=self._unsaved, X=[self.features[h] for h in self._unsaved])
        self._unsaved, self._saved_at = [], time.monotonic()

    def discard(self) -> None:
        """Remove the saved features, once the dataset is stored."""
        shutil.rmtree(self._folder, ignore_errors=True)


def extract(
    files: Iterable[tuple[str, bytes]],
    network: Network,
    checkpoints: Checkpoints,
    batch_size: int,
    advance: Callable[[int], None] = lambda _: None,
) -> tuple[dict[str, Array], dict[str, str]]:
    """Return each file's features, and the cause for each that is broken."""
    files = iter(files)
    hashes: dict[str, str] = {}
    causes: dict[str, str] = {}

    def decoded(content: bytes) -> Array | str:
        try:
            return decode(content, network.side)
        except BrokenImageError as error:
            return str(error)

    try:
        with ThreadPoolExecutor() as threads:
            while batch := list(islice(files, batch_size)):
                hashes |= {name: hashlib.sha256(content).hexdigest() for name, content in batch}
                new = {hashes[n]: c for n, c in batch if hashes[n] not in checkpoints.features}
                results = dict(zip(new, threads.map(decoded, new.values()), strict=True))
                causes |= {key: each for key, each in results.items() if isinstance(each, str)}
                if whole := [key for key in results if key not in causes]:
                    pictures = np.array([results[key] for key in whole])
                    checkpoints.add(whole, network.encode(pictures))
                advance(len(batch))
    finally:
        checkpoints.save()
    features = {n: checkpoints.features[key] for n, key in hashes.items() if key not in causes}
    return features, {name: causes[key] for name, key in hashes.items() if key in causes}
