"""Feature extraction. It needs the images extra, and downloads two models."""

import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_sample_images

from benchmarks.measure import Result, seconds, within
from mlbench.data.storage import features_path
from mlbench.preprocessing.images.extraction import Job
from mlbench.preprocessing.images.networks import folder_of, load_encoder, load_network
from mlbench.preprocessing.images.pictures import read_listing

IMAGES, BATCH = 128, 16
NAME = "benchmark:scratch"


def extraction() -> Iterator[Result]:
    """From 480 × 360 JPEG files to the stored dataset, beside passes over a ready tensor."""
    photographs = load_sample_images().images
    with tempfile.TemporaryDirectory() as folder:
        for at in range(IMAGES):
            crop = photographs[at % 2][at % 60 :, at:][:360, :480]
            Image.fromarray(np.ascontiguousarray(crop)).save(Path(folder, f"{at}.jpg"))
        Path(folder, "tags.csv").write_text("".join(f"{at}.jpg,tag\n" for at in range(IMAGES)))
        for model in ("dinov2-small", "resnet50"):
            yield _extraction(model, Path(folder))
    features_path(NAME).unlink()


def _extraction(model: str, folder: Path) -> Result:
    import torch

    network, module = load_network(model, "cpu"), load_encoder(folder_of(model)).module.eval()
    # In the memory layout that ours has, which is the quicker for a convolution.
    batch = torch.randn(BATCH, network.side, network.side, 3).permute(0, 3, 1, 2)

    def whole() -> None:
        job = Job.plan(NAME, read_listing(folder / "tags.csv")[0], folder, skip_broken=False)
        job.run(network, model, BATCH, lambda _: None)

    @torch.inference_mode()
    def bare() -> None:
        for _ in range(IMAGES // BATCH):
            module(batch)

    ours, theirs = np.median([[seconds(whole, 1), seconds(bare, 1)] for _ in range(3)], axis=0)
    return within(f"Features of {IMAGES} images, {model}", ours, "forward passes", theirs, 1.2)
