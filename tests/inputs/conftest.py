import shutil
from pathlib import Path

import pytest

from mlbench.solvers.pretrained.network import TextNetwork
from tests.encoders import save_tiny_encoder


@pytest.fixture(scope="session")
def saved_encoders(tmp_path_factory):
    """Two folders that differ only in their weights."""
    folder = tmp_path_factory.mktemp("encoders")
    return [save_tiny_encoder(folder / f"seed{seed}", seed) for seed in (0, 1)]


@pytest.fixture
def tiny(saved_encoders, isolated):
    """Put an encoder in the folder `tiny`, within the working one."""
    return Path(shutil.copytree(saved_encoders[0], "tiny"))


@pytest.fixture
def encoded(tiny, monkeypatch):
    """Each ticket that goes through the network in this process, as often as it does."""
    texts, embed = [], TextNetwork.embed

    def counting(network, batch):
        texts.extend(text for text in batch if text.islower())  # not the trial at loading
        return embed(network, batch)

    monkeypatch.setattr(TextNetwork, "embed", counting)
    return texts
