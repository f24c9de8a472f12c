"""How each kind of network is loaded, and which of its outputs are the features."""

import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

_SIDE = 224


class Encoder(NamedTuple):
    """`embed` maps a tensor of normalised pixels (n × 3 × side × side) to one of features."""

    module: Any
    embed: Callable[[Any], Any]
    side: int
    mean: Sequence[float]
    deviation: Sequence[float]


def load_encoder(folder: Path) -> Encoder:
    """Load the model that timm or Transformers saved in a folder."""
    is_timm = "model_type" not in _json_in(folder / "config.json")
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

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    module, report = transformers.AutoModel.from_pretrained(
        folder, use_safetensors=True, trust_remote_code=False, output_loading_info=True
    )
    if absent := sorted(name for name in report["missing_keys"] if "pooler" not in name):
        raise ValueError(f"its weights lack {absent[0]}")
    config = getattr(module.config, "vision_config", module.config)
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
    joint = _json_in(folder / "processor_config.json").get("image_processor")
    inputs = joint or _json_in(folder / "preprocessor_config.json")
    if inputs.get("do_normalize") is False:
        return [0.0] * 3, [1.0] * 3
    if not {"image_mean", "image_std"} <= inputs.keys():
        raise ValueError("it has no preprocessor_config.json that gives image_mean and image_std")
    return inputs["image_mean"], inputs["image_std"]


def _json_in(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes()) if path.exists() else {}
