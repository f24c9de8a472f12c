"""Pretrained networks that turn pictures into features. This needs the `images` extra."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home, file_sha256
from mlbench.preprocessing.images.encoders import load_encoder

MODELS = {
    "vgg16": "timm/vgg16.tv_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "dinov2-small": "facebook/dinov2-small",
    "dinov2-base": "facebook/dinov2-base",
    "dinov2-large": "facebook/dinov2-large",
}
_WEIGHTS = "model.safetensors"
_FILES = ["config.json", "preprocessor_config.json", "processor_config.json", _WEIGHTS]


@dataclass(frozen=True)
class Network:
    """A model whose `encode` maps pictures (n × side × side × 3 bytes) to n × d features.

    `fingerprint` is a hash of the weights and the configuration.
    """

    side: int
    fingerprint: str
    device: str
    encode: Callable[[Array], Array]


def require_extra() -> None:
    """Refuse to go on unless the libraries for image features are installed."""
    if lacking := [name for name in ("torch", "timm", "transformers") if not find_spec(name)]:
        raise InputError(
            f"Image features need {', '.join(lacking)}. Install mlbench with its images extra: "
            "in its folder, run pip install '.[images]'."
        )


def short_name(model: str) -> str:
    """Return the part of a model's name by which its features are known."""
    aliases = {repository: name for name, repository in MODELS.items()}
    if model not in MODELS and expand_home(model).is_dir():
        return expand_home(model).resolve().name
    if model not in MODELS and "/" not in model:
        raise unknown_name("model", model, [*MODELS, "OWNER/NAME", "a folder"])
    return aliases.get(model, model.rpartition("/")[2])


def load_network(model: str, device: str = "auto") -> Network:
    """Load one of MODELS, another model on Hugging Face, or a folder that holds one."""
    require_extra()
    import torch

    if device == "auto":
        on_mac = "mps" if torch.backends.mps.is_available() else "cpu"
        device = "cuda" if torch.cuda.is_available() else on_mac
    with _explaining(f"Cannot use the device '{device}'", "Try --device cpu."):
        torch.zeros(1, device=device)
    folder = folder_of(model)
    with _explaining(f"Cannot load {model} as an image model", "Choose another with --model."):
        module, embed, side, mean, deviation = load_encoder(folder)
        module.eval().to(device)
        mean, deviation = (255 * torch.tensor(each, device=device) for each in (mean, deviation))

        def forward(pictures: Any) -> Array:
            with torch.inference_mode():
                pixels = (torch.as_tensor(pictures, device=device) - mean) / deviation
                return embed(pixels.permute(0, 3, 1, 2)).float().cpu().numpy()

        _require_sound(forward, side)

    def encode(pictures: Array) -> Array:
        with _explaining(f"{model} failed on a batch", "Try a smaller --batch-size."):
            return forward(pictures)

    hashes = "".join(file_sha256(folder / name) for name in _FILES if (folder / name).exists())
    return Network(side, hashlib.sha256(hashes.encode()).hexdigest(), device, encode)


def _require_sound(forward: Callable[[Array], Array], side: int) -> None:
    """Try a picture twice, since some models mask or sample even when they are not training."""
    picture = np.random.default_rng(0).integers(256, size=(1, side, side, 3), dtype=np.uint8)
    first, second = forward(picture), forward(picture)
    if first.ndim != 2:
        raise ValueError(f"it gives a picture an array of shape {first.shape[1:]}, not a vector")
    if not np.isfinite(first).all():
        raise ValueError("its features are not finite")
    # A GPU may add in another order each time.
    if np.linalg.norm(first - second) > 1e-3 * np.linalg.norm(first):
        raise ValueError("its features are random: they differ between two passes over a picture")


def folder_of(model: str) -> Path:
    """Return the folder that holds a model's files, downloading them if need be."""
    folder = expand_home(model)
    if model in MODELS or not folder.is_dir():
        from huggingface_hub import snapshot_download

        repository = MODELS.get(model, model)
        remedy = "Check the name and the network, or give --model a folder that holds it."
        with _explaining(f"Cannot get {repository} from Hugging Face", remedy):
            folder = Path(snapshot_download(repository, allow_patterns=_FILES))
    if not (folder / _WEIGHTS).is_file():
        raise InputError(
            f"{model}: it has no {_WEIGHTS}. Weights in other formats are pickles, which are never "
            "opened. Save the model with safetensors, in one file of that name."
        )
    return folder


@contextmanager
def _explaining(failure: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # these libraries share no kind of error
        cause = next(filter(None, str(error).splitlines()), type(error).__name__)
        raise InputError(f"{failure} ({cause[:200].rstrip('.')}). {remedy}") from None
