"""Real networks. These need the images extra, and one needs Hugging Face."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_sample_images

from mlbench import InputError, load_dataset
from mlbench.preprocessing.images.networks import load_network
from tests.writers import write

PHOTOGRAPHS = [Image.fromarray(photo) for photo in load_sample_images().images]
SQUARES = np.array([photo.resize((224, 224), Image.Resampling.BICUBIC) for photo in PHOTOGRAPHS])


@pytest.fixture
def torch():
    for name in ("timm", "transformers"):
        pytest.importorskip(name, reason="needs the images extra")
    return pytest.importorskip("torch")


@pytest.fixture
def hub(torch):
    if not os.environ.get("MLBENCH_TEST_MODELS"):
        pytest.skip("downloads a model from Hugging Face: set MLBENCH_TEST_MODELS=1")


def normalised(torch):
    pixels = (SQUARES / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    return torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2)


def test_dinov2_gives_its_class_token_and_mean_patch(hub, torch, mlbench):
    from transformers import AutoModel

    for name, photograph in zip(("temple", "flower"), PHOTOGRAPHS, strict=True):
        photograph.save(f"{name}.png")
        photograph.convert("CMYK").save(f"{name}.jpg")
    write(Path("t.csv"), "temple.png,a\nflower.png,b\ntemple.jpg,a\nflower.jpg,b")
    mlbench("features", "t.csv", "--model=dinov2-small")
    X = load_dataset("t:dinov2-small").X_train
    with torch.no_grad():
        hidden = AutoModel.from_pretrained("facebook/dinov2-small")(normalised(torch))[0].numpy()
    np.testing.assert_allclose(X[:2], np.c_[hidden[:, 0], hidden[:, 1:].mean(axis=1)], atol=1e-3)
    likeness = np.corrcoef(X)
    assert min(likeness[0, 2], likeness[1, 3]) > 0.9 > 0.5 > likeness[0, 1]


def test_vgg16_gives_the_4096_values_before_its_classifier(torch):
    """With random weights, from a folder."""
    import timm
    from timm.models._hub import save_for_hf

    torch.manual_seed(0)
    model = timm.create_model("vgg16.tv_in1k").eval()
    Path("vgg").mkdir()
    save_for_hf(model, "vgg", safe_serialization=True)
    inputs = []
    model.get_classifier().register_forward_pre_hook(lambda _, given: inputs.append(given[0]))
    with torch.no_grad():
        model(normalised(torch))
    found, expected = load_network("vgg", "cpu").encode(SQUARES), inputs[0].numpy()
    assert found.shape == (2, 4096)
    np.testing.assert_allclose(found, expected, atol=1e-4 * expected.max())


@pytest.mark.parametrize(
    ("files", "device", "message"),
    [
        ({"config.json": "{}", "pytorch_model.bin": ""}, "cpu", "pickles, which are never opened"),
        ({"config.json": "{", "model.safetensors": ""}, "cpu", "Cannot load m as an image model"),
        ({"config.json": "{}"}, "gpu", "Cannot use the device 'gpu'"),
    ],
)
def test_a_model_that_cannot_be_used_is_explained(torch, files, device, message):
    with pytest.raises(InputError, match=message):
        load_network(str(write(Path("m"), files)), device)


TINY = {
    "hidden_size": 16,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
VISION = TINY | {"image_size": 32, "patch_size": 8}
NORMALISATION = {"image_mean": [0.4, 0.5, 0.6], "image_std": [0.2, 0.3, 0.25]}
SMALL = np.array([photo.resize((32, 32)) for photo in PHOTOGRAPHS])


@pytest.fixture
def tiny(torch):
    """Save a small model with random weights in the folder m, and return it with its input."""
    import transformers

    def save(name, inputs=NORMALISATION, **settings):
        torch.manual_seed(0)
        kind = getattr(transformers, name)
        model = kind(kind.config_class(**settings)).eval().requires_grad_(False)
        model.save_pretrained("m")
        Path("m/preprocessor_config.json").write_text(json.dumps(inputs))
        pixels = (SMALL / 255 - NORMALISATION["image_mean"]) / NORMALISATION["image_std"]
        return model, torch.tensor(pixels, dtype=torch.float32).permute(0, 3, 1, 2)

    return save


def test_vit_mae_sees_every_patch_and_repeats_exactly(tiny):
    decoder = {f"decoder_{key}": value for key, value in TINY.items()}
    model, pixels = tiny("ViTMAEForPreTraining", **VISION, **decoder, mask_ratio=0.75)
    network = load_network("m", "cpu")
    found = network.encode(SMALL)
    np.testing.assert_array_equal(found, network.encode(SMALL))
    # The mean does not depend on the order in which the model shuffles the patches.
    model.config.mask_ratio = 0.0
    hidden = model.vit(pixels).last_hidden_state.numpy()
    assert hidden.shape[1] == 1 + 16
    np.testing.assert_allclose(found, np.c_[hidden[:, 0], hidden[:, 1:].mean(axis=1)], atol=1e-5)


@pytest.mark.parametrize("name", ["CLIPModel", "SiglipModel"])
def test_a_model_of_images_and_text_gives_what_it_compares_with_text(tiny, torch, mlbench, name):
    model, pixels = tiny(name, vision_config=VISION, text_config=TINY)
    Path("m/preprocessor_config.json").unlink()
    Path("m/processor_config.json").write_text(json.dumps({"image_processor": NORMALISATION}))
    for at, picture in enumerate(SMALL):
        Image.fromarray(picture).save(f"{at}.png")
    write(Path("t.csv"), "0.png,a\n1.png,b")
    mlbench("features", "t.csv", "--model=m", "--device=cpu")
    X = load_dataset("t:m").X_train
    expected = model(input_ids=torch.tensor([[1, 2]]), pixel_values=pixels).image_embeds
    np.testing.assert_allclose(X / np.linalg.norm(X, axis=1, keepdims=True), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        (
            "SwinModel",
            {
                "image_size": 32,
                "embed_dim": 8,
                "depths": [1, 1],
                "num_heads": [1, 2],
                "window_size": 2,
            },
        ),
        ("ResNetModel", {"embedding_size": 8, "hidden_sizes": [8, 16], "depths": [1, 1]}),
    ],
)
def test_a_model_with_no_class_token_gives_its_own_average(tiny, name, settings):
    model, pixels = tiny(name, **settings)
    expected = model(pixels).pooler_output.flatten(1)
    np.testing.assert_allclose(load_network("m", "cpu").encode(SMALL), expected, atol=1e-5)


def test_pixels_are_left_alone_if_the_model_says_so(tiny, torch):
    model, _ = tiny("ViTModel", NORMALISATION | {"do_normalize": False}, **VISION)
    hidden = model(torch.tensor(SMALL / 255).float().permute(0, 3, 1, 2))[0].numpy()
    expected = np.c_[hidden[:, 0], hidden[:, 1:].mean(axis=1)]
    np.testing.assert_allclose(load_network("m", "cpu").encode(SMALL), expected, atol=1e-5)


def test_any_model_that_is_random_is_refused(tiny, torch, monkeypatch):
    tiny("ViTModel", **VISION, hidden_dropout_prob=0.1)
    monkeypatch.setattr(torch.nn.Dropout, "forward", lambda self, x: torch.dropout(x, self.p, True))
    with pytest.raises(InputError, match="its features are random"):
        load_network("m", "cpu")


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({}, "gives image_mean and image_std"),
        (NORMALISATION | {"image_std": [0] * 3}, "not finite"),
    ],
)
def test_a_model_with_no_sound_normalisation_is_refused(tiny, inputs, message):
    tiny("ViTModel", inputs, **VISION)
    with pytest.raises(InputError, match=message):
        load_network("m", "cpu")
