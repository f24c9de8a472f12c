"""Store samples of the newest model format: python -m tests.stored_samples METHOD...

Each is a record with its predictions and model, trained on the table in tests/stored/1. A method
that has a sample in this version keeps it.
"""

import sys
import warnings
from pathlib import Path

import mlbench
from mlbench._utils.files.writing import safe_file_name
from mlbench.methods.spec import parse_methods
from mlbench.training.model_format import FORMAT_VERSION

STORED = Path(__file__).with_name("stored")


def sample_dataset():
    with warnings.catch_warnings(action="ignore"):
        return mlbench.load_dataset(
            STORED / "1/train.csv", test=STORED / "1/test.csv", labels="x,y"
        )


def store(texts):
    out = STORED / str(FORMAT_VERSION) / "runs"
    for text in texts:
        for spec in parse_methods([text]):
            if not any(out.glob(f"*/{safe_file_name(spec.name)}.*.model")):
                methods = {spec.name: spec.specification}
                mlbench.run(
                    methods, sample_dataset(), out=out, save_models=True, save_predictions=True
                )
    for location in out.glob(".*.location"):
        location.unlink()


if __name__ == "__main__":
    store(sys.argv[1:])
