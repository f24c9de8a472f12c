"""The recommended encoder itself, by its name."""

import os

import numpy as np
import pytest

import mlbench
from mlbench.solvers.pretrained.encoder import RECOMMENDED, Encoder
from tests.encoders import require_text_extra


@pytest.fixture(autouse=True)
def hub():
    require_text_extra()
    if not os.environ.get("MLBENCH_TEST_MODELS"):
        pytest.skip("downloads a model from Hugging Face: set MLBENCH_TEST_MODELS=1")


def test_its_vectors_are_those_of_sentence_transformers():
    from sentence_transformers import SentenceTransformer

    texts = ["My card was stolen.", "", "Wie hoch ist der Zins? 💶", "a long story " * 60]
    ours = Encoder.find(RECOMMENDED).vectors(texts).astype(float)
    theirs = SentenceTransformer(RECOMMENDED, device="cpu").encode(texts)
    assert (np.sum(ours * theirs, axis=1) > 0.999).all()


def test_it_helps_kernel_ridge_on_short_questions(real_data):
    methods = "kernel-ridge", f"kernel-ridge:encoder={RECOMMENDED}"
    plain, encoded = mlbench.run(methods, "nlupp-banking", in_process=True).records
    assert 0 < encoded.parameters["mix"] < 1
    assert encoded.metrics["micro-f1"] > plain.metrics["micro-f1"] + 0.01
