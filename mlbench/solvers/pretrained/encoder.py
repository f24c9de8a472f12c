"""A pretrained encoder of text, known by its name and the hash of its weights."""

import hashlib
import json
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.files.locks import wait_for_lock
from mlbench._utils.files.writing import expand_home
from mlbench.data.storage import data_folder
from mlbench.solvers.pretrained import hub
from mlbench.solvers.pretrained.cache import Entry, VectorCache
from mlbench.solvers.pretrained.network import TextNetwork, require_safetensors, require_text_extra

# It rises when a change moves the vectors, or the scores of the runs that use an encoder.
REVISION = 1
LIBRARIES = ("sentence-transformers", "torch", "transformers")
RECOMMENDED = "sentence-transformers/all-MiniLM-L6-v2"

# No pickle and no code is ever downloaded.
_DOWNLOADED = {
    "allow_patterns": ["*.json", "*.txt", "*.model", "*.jinja", "*.safetensors"],
    "ignore_patterns": ["onnx/*", "openvino/*"],
}
# The files of a model, or of one of its modules, on which its vectors depend.
_HASHED = (
    "*.safetensors",
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_*_config.json",
    "tokenizer.json",
    "tokenizer_config.json",
)
_VOCABULARIES = "vocab.*", "merges.txt", "*.model"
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
        A repository on Hugging Face or a folder, as the user wrote it.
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
        folder, commit = expand_home(name), None
        if not folder.is_dir():
            folder = _snapshot(name)
            commit = folder.name
        require_safetensors(folder, name)
        return cls(name, _hash_of(folder, name), commit)

    def folder(self) -> Path:
        """Return a folder that has these very weights. The network is used only if none is here."""
        require_text_extra()
        if self.commit is None:
            folder = expand_home(self.name)
            if not folder.is_dir():
                raise InputError(f"The encoder's folder {self.name} is not here. Copy it here.")
        else:
            with suppress(InputError):
                folder = _snapshot(self.name, revision=self.commit, local_files_only=True)
                if _hash_of(folder, self.name) == self.sha256:
                    return folder
            folder = _snapshot(self.name, revision=self.commit)
        found = _hash_of(folder, self.name)
        if found != self.sha256:
            raise InputError(
                f"The encoder {self.name} has other weights than it had in training: their hash "
                f"is {found[:12]}, and not {self.sha256[:12]}. Restore those, or train again."
            )
        return folder

    def n_trained_weights(self) -> int:
        """Count its weights but for the largest table, that of the words, and load none."""
        from safetensors import safe_open

        sizes = []
        for path in self.folder().rglob("*.safetensors"):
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
        # Processes take turns, so that none repeats another's work, and one at most is on the GPU.
        with wait_for_lock(self._cache.path.with_suffix(".lock")):
            texts = self.new_among(texts)
            for lot in _lots(texts):
                network, new = _loaded(self), [texts[at] for at in lot]
                started = time.perf_counter()
                vectors = network.embed(new)
                sizes = np.array([len(text) + 1 for text in new])
                seconds = (time.perf_counter() - started) * sizes / sizes.sum()
                self._cache.add([_key(text) for text in new], vectors, seconds.tolist())
                advance(sum(map(len, new)))
            _loaded.cache_clear()  # the runs that follow need its memory, a GPU's above all

    def _entries(self, texts: Sequence[str]) -> list[Entry]:
        keys = [_key(text) for text in texts]
        stored = self._cache.read(keys)
        if not stored.keys() >= set(keys):
            self.store(texts)
            stored = self._cache.read(keys)
        return [stored[key] for key in keys]

    @property
    def _cache(self) -> VectorCache:
        path = data_folder() / ".vectors" / f"{self.sha256}-{REVISION}.sqlite"
        return VectorCache(path, _STORED_TYPE)


@lru_cache(maxsize=4)
def _loaded(encoder: Encoder) -> TextNetwork:
    return TextNetwork(encoder.folder(), encoder.name)


def _snapshot(name: str, **options: object) -> Path:
    # As in sentence-transformers, its own models need no owner.
    repository = name if "/" in name else f"sentence-transformers/{name}"
    remedy = f"Check the name and the network, or give a folder that holds it. {name} is no folder."
    return hub.download(repository, remedy, **_DOWNLOADED, **options)


def _hash_of(folder: Path, name: str) -> str:
    """Hash the files that decide the vectors. A model card, say, may change or be absent."""
    places = [folder]
    if (folder / "modules.json").exists():
        with hub.explaining(f"Cannot read the modules.json of {name}", "Save the model again."):
            modules = json.loads((folder / "modules.json").read_bytes())
            places += [folder / module["path"] for module in modules if module["path"]]
    files = []
    for place in places:
        # Older files of the tokeniser are read only if the newer one is absent.
        patterns = _HASHED if (place / "tokenizer.json").exists() else (*_HASHED, *_VOCABULARIES)
        for pattern in patterns:
            files += sorted(place.glob(pattern) if place == folder else place.rglob(pattern))
    return hub.fingerprint(files)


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
