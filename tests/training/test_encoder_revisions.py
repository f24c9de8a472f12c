"""The scores of methods with an encoder stay as they are until a revision rises."""

import numpy as np
import pytest

from mlbench import load_dataset, train
from mlbench.solvers.pretrained import devices
from tests.encoders import require_text_extra, tickets
from tests.stored_samples import STORED

# Each method's revisions, and the scores that they give three new rows. In the stack, the last
# blend gives weight to both members.
PINNED = {
    "ml-fro:mix=0.75,C=1": (
        {"ml-fro": 3},
        [[0.4087, 0.5506, 0.5058], [0.3989, 0.5565, 0.4904], [0.4087, 0.5442, 0.4951]],
    ),
    "fine-tune:epochs=4": (
        {"fine-tune": 1},
        [[-0.1896, 0.1845, -0.0614], [-0.3057, 0.1701, -0.0300], [-0.4181, 0.2305, -0.0167]],
    ),
    "stack:second_model=mean,members=ml-fro:C=0.1+fine-tune:epochs=12": (
        {"stack": 3, "ml-fro": 3, "fine-tune": 1},
        [[0.2402, 0.6569, 0.6481], [0.2331, 0.8948, 0.4224], [0.2594, 0.5043, 0.5739]],
    ),
}
SHARED_REVISIONS = {"protocol": 2, "scaling": 2, "encoder": 1}
# Another machine may round a few vectors to half precision, or weights to bfloat16, the other way.
TOLERANCE = 1e-3


@pytest.mark.slow
@pytest.mark.parametrize("method", PINNED)
def test_no_score_moves_without_a_revision(method, monkeypatch):
    require_text_extra()
    monkeypatch.setattr(devices, "usable_device", lambda *_: "cpu")
    monkeypatch.setattr(devices, "has_quick_bfloat16", lambda _: False)
    table = tickets(100)
    table.loc[::7, "body"] = [" ".join([text] * 4) for text in table["body"][::7]]  # two windows
    data = load_dataset(table[:80], test=table[80:], text="body", labels="tags:tags")
    model = train(f"{method},encoder={STORED / '3/encoders/tiny'}", data, progress=False)

    revisions, expected = PINNED[method]
    scores = model.decision_function(table[-3:])
    remedy = f"After a revision rises, pin it here with {scores.round(4).tolist()}."
    assert model.runs[0]["revisions"] == SHARED_REVISIONS | revisions, remedy
    assert scores == pytest.approx(np.array(expected), abs=TOLERANCE), "Raise a revision."
