"""The names of classes hold for every file of their dataset, however it is given."""

import json
from pathlib import Path

import pyarrow as pa
import pytest

from mlbench import load_dataset
from tests.writers import arrow, write

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

NAMES = ["ant", "bee", "cat"]
ROWS = pa.table({"x": [0.5, 1.25, 3.0, 0.75], "tags": [[0, 1], [2], [0], [1, 2]]})
FEATURES = {"tags": {"_type": "List", "feature": {"_type": "ClassLabel", "names": NAMES}}}
DECLARING = ROWS.replace_schema_metadata(
    {"huggingface": json.dumps({"info": {"features": FEATURES}})}
)


def readme(names, folders=()):
    """Describe a configuration for each folder, whose names start with the folder's."""
    header = {"dataset_info": []}
    for folder in folders or [""]:
        classes = {"class_label": {"names": [folder + name for name in names]}}
        features = [{"name": "tags", "sequence": classes}]
        header["dataset_info"].append({"config_name": folder, "features": features})
    if folders:
        header["configs"] = [{"config_name": f, "data_files": f"{f}/*"} for f in folders]
    return f"---\n{json.dumps(header)}\n---\n"


def names_at(path, **options):
    return list(load_dataset(path, labels="tags:tags", **options).label_names)


@pytest.mark.parametrize("path", ["d", "d/data", "d/data/train.arrow"])
def test_a_readme_serves_a_subfolder_or_one_file_and_is_read_again(path):
    for names in (NAMES, ["x", "y", "z"]):
        write(Path("d"), {"README.md": readme(names), "data/train.arrow": arrow(ROWS)})
        assert names_at(path) == names


def test_each_configuration_has_its_own_names_and_other_files_have_none():
    files = dict.fromkeys(["en/train.arrow", "fr/train.arrow", "mine/train.arrow"], arrow(ROWS))
    write(Path("d"), {"README.md": readme(NAMES, ["en", "fr"]), **files})
    assert names_at("d/en") == ["enant", "enbee", "encat"]
    assert names_at("d/fr/train.arrow") == ["frant", "frbee", "frcat"]
    assert names_at("d/mine") == ["0", "1", "2"]


@pytest.mark.parametrize("names", [("train", "test"), ("test", "train"), ("part-1", "part-0")])
def test_one_file_declares_them_for_the_others(names):
    write(Path("d"), {f"{names[0]}.arrow": arrow(DECLARING), f"{names[1]}.arrow": arrow(ROWS)})
    assert names_at("d") == NAMES
