"""Pretrained networks that turn pictures into features. This needs the `images` extra."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home
from mlbench.solvers.pretrained import hub
from mlbench.solvers.pretrained.devices import usable_device

MODELS = {
    "vgg16": "timm/vgg16.tv_in1k",
    "resnet50": "timm/resnet50.a1_in1k",
    "dinov2-small": "facebook/dinov2-small",
    "dinov2-base": "facebook/dinov2-base",
    "dinov2-large": "facebook/dinov2-large",
}
_WEIGHTS = "model.safetensors"
_FILES = ["config.json", "preprocessor_config.json", "processor_config.json", _WEIGHTS]
# The side of a picture, in pixels, for a model whose configuration does not settle it.
_SIDE = 224


class Encoder(NamedTuple):
    """`embed` maps a tensor of normalised pixels (n × 3 × side × side) to one of features."""

    module: Any
    embed: Callable[[Any], Any]
    side: int
    mean: Sequence[float]
    deviation: Sequence[float]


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
    hub.require_extra("images", ("torch", "timm", "transformers"), "Image features")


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

    device = usable_device(device, "Try --device cpu.")
    folder = folder_of(model)
    with hub.explaining(f"Cannot load {model} as an image model", "Choose another with --model."):
        encoder = load_encoder(folder)
        encoder.module.eval().to(device)
        # Pixels come as bytes, and the model's figures are for values from 0 to 1.
        mean = 255 * torch.tensor(encoder.mean, device=device)
        deviation = 255 * torch.tensor(encoder.deviation, device=device)

        def forward(pictures: Any) -> Array:
            with torch.inference_mode():
                pixels = (torch.as_tensor(pictures, device=device) - mean) / deviation
                return encoder.embed(pixels.permute(0, 3, 1, 2)).float().cpu().numpy()

        _require_sound(forward, encoder.side)

    def encode(pictures: Array) -> Array:
        with hub.explaining(f"{model} failed on a batch", "Try a smaller --batch-size."):
            return forward(pictures)

    fingerprint = hub.fingerprint(folder / name for name in _FILES if (folder / name).exists())
    return Network(encoder.side, fingerprint, device, encode)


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
    folder = None if model in MODELS else hub.folder_named(model)
    if folder is None:
        remedy = "Check the name and the network, or give --model a folder that holds it."
        folder = hub.download(MODELS.get(model, model), remedy, allow_patterns=_FILES)
    if not (folder / _WEIGHTS).is_file():
        raise InputError(
            f"{model}: it has no {_WEIGHTS}. Weights in other formats are pickles, which are never "
            "opened. Save the model with safetensors, in one file of that name."
        )
    return folder


def load_encoder(folder: Path) -> Encoder:
    """Load the model that timm or Transformers saved in a folder."""
    is_timm = "model_type" not in hub.json_in(folder / "config.json")
    return _from_timm(folder) if is_timm else _from_transformers(folder)


def _from_timm(folder: Path) -> Encoder:
    import timm

    # Without the classifier, the output is the last layer but one.
    module = timm.create_model(f"local-dir:{folder}", pretrained=True, num_classes=0)
    inputs: Any = module.pretrained_cfg
    return Encoder(module, module, inputs["input_size"][-1], inputs["mean"], inputs["std"])


def _from_transformers(folder: Path) -> Encoder:
    import torch
    import transformers

    hub.silence_transformers()
    module, report = transformers.AutoModel.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    hub.require_all_weights(report["missing_keys"])
    config = getattr(module.config, "vision_config", module.config)
    # DINOv2's configuration gives the large side of its last training, but it takes any.
    side = _SIDE if config.model_type.startswith("dinov2") else getattr(config, "image_size", _SIDE)

    def embed(pixels: Any) -> Any:
        if hasattr(module, "get_image_features"):
            return module.get_image_features(pixel_values=pixels).pooler_output
        options = {}
        if config.model_type == "vit_mae":
            # It would hide most patches and shuffle the rest, by the order of this noise.
            config.mask_ratio = 0.0
            order = torch.arange((side // config.patch_size) ** 2, device=pixels.device)
            options["noise"] = order.expand(len(pixels), -1)
        hidden = module(pixels, **options).last_hidden_state
        return _pooled(hidden, getattr(config, "num_register_tokens", 0))

    return Encoder(module.float(), embed, side, *_normalisation(folder))


def _pooled(hidden: Any, registers: int) -> Any:
    """Average a map or the patches, and put any class token before them."""
    import torch

    if hidden.ndim == 4:
        return hidden.mean(dim=(2, 3))
    tokens = hidden.shape[1] - registers
    if math.isqrt(tokens) ** 2 == tokens:  # the patches fill a square, and no token is left over
        return hidden[:, registers:].mean(dim=1)
    return torch.cat([hidden[:, 0], hidden[:, 1 + registers :].mean(dim=1)], dim=1)


def _normalisation(folder: Path) -> tuple[Sequence[float], Sequence[float]]:
    """Return each channel's mean and deviation. A processor of text too saves them with its own."""
    joint = hub.json_in(folder / "processor_config.json").get("image_processor")
    inputs = joint or hub.json_in(folder / "preprocessor_config.json")
    if inputs.get("do_normalize") is False:
        return [0.0] * 3, [1.0] * 3
    if not {"image_mean", "image_std"} <= inputs.keys():
        raise ValueError("it has no preprocessor_config.json that gives image_mean and image_std")
    return inputs["image_mean"], inputs["image_std"]
