"""A pretrained encoder of text, known by its name and the hash of its weights."""

import hashlib
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.files.writing import expand_home
from mlbench.solvers.pretrained import hub
from mlbench.solvers.pretrained.cache import Entry, VectorCache
from mlbench.solvers.pretrained.devices import release_gpu
from mlbench.solvers.pretrained.folders import hash_of, require_safe, weight_files
from mlbench.solvers.pretrained.hub import PretrainedError
from mlbench.solvers.pretrained.network import TextNetwork, require_text_extra

# It rises when a change moves the vectors, or the scores of the runs that use an encoder.
REVISION = 1
LIBRARIES = ("sentence-transformers", "torch", "transformers")
RECOMMENDED = "sentence-transformers/all-MiniLM-L6-v2"

# No pickle and no code is ever downloaded.
_DOWNLOADED = {
    "allow_patterns": ["*.json", "*.txt", "*.model", "*.codes", "*.jinja", "*.safetensors"],
    "ignore_patterns": ["onnx/*", "openvino/*"],
}
# Texts are encoded and stored in lots of about so many characters, which take a few seconds.
_CHARACTERS_IN_A_LOT = 200_000
# Half precision keeps a unit vector's direction to a cosine of 0.9999999.
_STORED_TYPE = np.float16


@dataclass(frozen=True)
class Encoder:
    """An encoder whose weights were found. It loads them only to encode a text that is new.

    Parameters
    ----------
    name : str
        A repository on Hugging Face or a folder, as the user wrote it. A saved model may have a
        folder's private name instead.
    sha256 : str
        The hash of its weights, its tokeniser and its configuration.
    commit : str or None
        The repository's commit, or None for a folder.
    """

    name: str
    sha256: str
    commit: str | None = None

    @classmethod
    def find(cls, name: str) -> "Encoder":
        """Look for a folder of this name, and otherwise download the model."""
        require_text_extra()
        folder, commit = hub.folder_named(name), None
        if folder is None:
            remedy = "Check the name and the network, or give a folder that holds it."
            folder = hub.download(_repository(name), remedy, **_DOWNLOADED)
            commit = folder.name
        require_safe(folder, name)
        return cls(name, hash_of(folder, name), commit)

    def folder(self, remedy: str = "Restore it, or train again.") -> Path:
        """Return a folder that has these very weights. The network is used only if none is here.

        `remedy` says what to do if they cannot be had.
        """
        from mlbench.data.places import path_named, without_digest  # slow to import

        require_text_extra()
        shown = without_digest(self.name)
        if self.commit is None:
            folder = path_named(expand_home(self.name).as_posix())
            if folder is None or not folder.is_dir():
                raise PretrainedError(f"The encoder's folder {shown} is not here. {remedy}")
        else:
            repository = _repository(self.name)
            earlier = hub.downloaded(repository, revision=self.commit, **_DOWNLOADED)
            if earlier is not None and hash_of(earlier, self.name) == self.sha256:
                return earlier
            folder = hub.download(repository, remedy, revision=self.commit, **_DOWNLOADED)
        found = hash_of(folder, shown)
        if found != self.sha256:
            raise PretrainedError(
                f"The encoder {shown} has other weights or settings than those that are "
                f"needed: their hash is {found[:12]}, and not {self.sha256[:12]}. {remedy}"
            )
        return folder

    def n_trained_weights(self) -> int:
        """Count its weights but for the largest table, that of the words, and load none."""
        from safetensors import safe_open

        sizes = []
        for path in weight_files(self.folder(), self.name):
            with safe_open(path, "numpy") as file:
                names = file.keys()
                sizes += [math.prod(file.get_slice(name).get_shape()) for name in names]
        return sum(sizes) - max(sizes)

    def encode(self, texts: Sequence[str]) -> Array:
        """Return the texts' unit vectors, n × d, and leave no trace of them on disk."""
        network = _loaded(self)
        vectors = np.zeros((len(texts), network.width), _STORED_TYPE)
        for lot in _lots(texts):
            vectors[lot] = network.embed([texts[at] for at in lot])
        return vectors

    def vectors(self, texts: Sequence[str]) -> Array:
        """Return the texts' unit vectors, n × d, through the cache on disk."""
        return np.array([entry.vector for entry in self._entries(texts)])

    def seconds(self, texts: Sequence[str]) -> float:
        """Return the time that encoding these texts took, whenever that was."""
        return sum(entry.seconds for entry in self._entries(list(set(texts))))

    def new_among(self, texts: Sequence[str]) -> list[str]:
        """List the distinct texts that the cache lacks."""
        by_key = {_key(text): text for text in texts}
        stored = self._cache.read(list(by_key))
        return [text for key, text in by_key.items() if key not in stored]

    def store(self, texts: Sequence[str], advance: Callable[[int], None] = lambda _: None) -> None:
        """Encode new texts into the cache. `advance` is told the characters of each lot."""
        from mlbench._utils.files.locks import wait_for_lock  # slow to import

        # Processes take turns, so that none repeats another's work, and one at most is on the GPU.
        with wait_for_lock(self._cache.path.with_suffix(".lock")):
            try:
                self._store(self.new_among(texts), advance)
            finally:  # the runs that follow need the network's memory
                _loaded.cache_clear()
                release_gpu()

    def _store(self, texts: Sequence[str], advance: Callable[[int], None]) -> None:
        for lot in _lots(texts):
            network, new = _loaded(self), [texts[at] for at in lot]
            started = time.perf_counter()
            vectors = network.embed(new)
            sizes = np.array([len(text) + 1 for text in new])
            seconds = (time.perf_counter() - started) * sizes / sizes.sum()
            self._cache.add([_key(text) for text in new], vectors, seconds.tolist())
            advance(sum(map(len, new)))

    def _entries(self, texts: Sequence[str]) -> list[Entry]:
        keys = [_key(text) for text in texts]
        stored = self._cache.read(keys)
        if not stored.keys() >= set(keys):
            self.store(texts)
            stored = self._cache.read(keys)
        return [stored[key] for key in keys]

    @property
    def _cache(self) -> VectorCache:
        from mlbench.data.storage import data_folder  # slow to import

        path = data_folder() / ".vectors" / f"{self.sha256}-{REVISION}.sqlite"
        return VectorCache(path, _STORED_TYPE)


def needs_download(name: str) -> bool:
    """Tell whether a name is that of a repository which this machine has never fetched."""
    require_text_extra()
    is_repository = hub.folder_named(name) is None
    return is_repository and hub.downloaded(_repository(name), **_DOWNLOADED) is None


@lru_cache(maxsize=4)
def _loaded(encoder: Encoder) -> TextNetwork:
    return TextNetwork(encoder.folder(), encoder.name)


def _repository(name: str) -> str:
    """As in sentence-transformers, its own models need no owner."""
    return name if "/" in name else f"sentence-transformers/{name}"


def _lots(texts: Sequence[str]) -> Iterator[list[int]]:
    """Deal the texts' positions into lots, with texts of like length together."""
    lot, size = [], 0
    for position in sorted(range(len(texts)), key=lambda at: -len(texts[at])):
        lot.append(position)
        size += len(texts[position]) + 1
        if size >= _CHARACTERS_IN_A_LOT:
            yield lot
            lot, size = [], 0
    if lot:
        yield lot


def _key(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogatepass")).hexdigest()[:32]
