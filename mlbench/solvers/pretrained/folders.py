"""A text encoder's folder: which of its files decide the vectors, and whether it is safe to load.

sentence-transformers chains modules, each of which has a folder. `modules.json` lists them, and a
folder without one is a single module of Transformers. A router is a module that lists further ones.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path, PureWindowsPath
from typing import Any

from mlbench.solvers.pretrained import hub
from mlbench.solvers.pretrained.hub import PretrainedError

_SHARD_LISTS = "*.safetensors.index*.json"
_SETTINGS = "config.json", "sentence_*_config.json", "adapter_config.json"
# The files of a module on which the vectors depend. Runs and models hold the hash, so the order
# must stay.
_HASHED = (
    "*.safetensors",
    "config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_*_config.json",
    "tokenizer.json",
    "*tokenizer_config.json",
    _SHARD_LISTS,
    "added_tokens.json",
    "chat_template.*",
    "*processor_config.json",
    "router_config.json",
    "cnn_config.json",
    "lstm_config.json",
    "wordembedding_config.json",
)
_VOCABULARIES = "vocab.*", "merges.txt", "*.model", "*.codes"
# These settings have the libraries load files that are neither checked nor hashed, or fetch code.
_BARRED_SETTINGS = (
    "allow_all_kernels",
    "base_model_name_or_path",
    "gguf_file",
    "kernel_config",
    "tokenizer_name_or_path",
    "transformers_weights",
    "use_kernels",
)


def require_safe(folder: Path, name: str) -> None:
    """Refuse a model that needs a pickle, code of its own, or anything outside its folder."""
    with _reading(name):
        for place in _module_folders(folder, name):
            shards = _shards_in(place)
            for shard in shards:
                _require_inside(shard, name)
            has_safetensors = bool(shards) or (place / "model.safetensors").is_file()
            has_only_pickles = any(place.glob("pytorch_model*")) and not has_safetensors
            if has_only_pickles or not all(shard.endswith(".safetensors") for shard in shards):
                raise _lack_of_safetensors(name)
            for pattern in _SETTINGS:
                for path in place.glob(pattern):
                    json.loads(path.read_bytes(), object_hook=lambda part: _checked(part, name))
        if not weight_files(folder, name):
            raise _lack_of_safetensors(name)


def weight_files(folder: Path, name: str) -> list[Path]:
    """List the files of all its modules' weights."""
    places = _module_folders(folder, name)
    return [path for place in places for path in place.glob("*.safetensors")]


def hash_of(folder: Path, name: str) -> str:
    """Hash the files that decide the vectors. A model card, say, may change or be absent."""
    files = []
    with _reading(name):
        for place in _module_folders(folder, name):
            patterns = list(_HASHED)
            if not (place / "tokenizer.json").exists():  # which supersedes the older files
                patterns += _VOCABULARIES
            if _redefines_special_tokens(place):
                patterns.append("special_tokens_map.json")
            for pattern in patterns:
                files += sorted(place.glob(pattern))
            files += [place / shard for shard in _shards_in(place) if "/" in shard]
        return hub.fingerprint(files)


def _module_folders(folder: Path, name: str) -> list[Path]:
    """List the model's own folder, and then those of its modules."""
    modules = hub.json_in(folder / "modules.json")
    kinds = [(module["path"], module["type"]) for module in modules]
    return list(dict.fromkeys([folder, *_folders_of(kinds, folder, name)]))


def _folders_of(modules: list[tuple[str, str]], parent: Path, name: str) -> Iterator[Path]:
    """Take each module's path and class. Yield its folder, and those of a router's modules."""
    for path, kind in modules:
        _require_inside(path, name)
        if not kind.startswith("sentence_transformers."):
            raise PretrainedError(
                f"{name}: it needs the class {kind}, and a model's own code is never run. Choose "
                "another encoder."
            )
        place = parent / path
        yield place
        if kind.endswith((".Router", ".Asym")):
            routes = hub.json_in(place / "router_config.json") or hub.json_in(place / "config.json")
            yield from _folders_of(list(routes["types"].items()), place, name)


def _shards_in(place: Path) -> list[str]:
    """List the files among which a large module's weights are divided."""
    shards: set[str] = set()
    for path in place.glob(_SHARD_LISTS):
        shards.update(hub.json_in(path)["weight_map"].values())
    return sorted(shards)


def _redefines_special_tokens(place: Path) -> bool:
    """Most copies of this older file only repeat the tokeniser's configuration."""

    def spelling(token: Any) -> Any:
        return token.get("content") if isinstance(token, dict) else token

    configured = hub.json_in(place / "tokenizer_config.json")
    tokens = hub.json_in(place / "special_tokens_map.json")
    return any(spelling(token) != spelling(configured.get(role)) for role, token in tokens.items())


def _checked(settings: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    for key, value in settings.items():
        # An implementation of the form OWNER/NAME is compiled code on Hugging Face.
        names_a_kernel = "_implementation" in key and "/" in str(value)
        if names_a_kernel or (key in _BARRED_SETTINGS and value):
            raise PretrainedError(
                f"{name}: its setting '{key}' asks for other files or for code, which are never "
                "loaded. Save the whole model with sentence-transformers, and give that folder."
            )
    return settings


def _require_inside(path: str, name: str) -> None:
    parsed = PureWindowsPath(path)  # it knows both kinds of slash, and drives
    if parsed.anchor or ".." in parsed.parts:
        raise PretrainedError(
            f"{name}: it refers to '{path}', which is outside its folder. Save the whole model "
            "with sentence-transformers, and give that folder."
        )


def _lack_of_safetensors(name: str) -> PretrainedError:
    return PretrainedError(
        f"{name}: it has no weights in safetensors. Those in other formats are pickles, which "
        "are never opened. Save the model with sentence-transformers, and give that folder."
    )


def _reading(name: str) -> Any:
    return hub.explaining(f"Cannot read the files of {name}", "Copy or save the model again.")
