"""A program that follows a release's manual still works. No promise is ever rewritten."""

import hashlib
import json
import sys
from pathlib import Path

import pytest

import mlbench as package
from mlbench.data.names import expand_names
from tests.examples import run_examples
from tests.releases import promises

HERE = Path(__file__).parent
RELEASES = {path.stem: json.loads(path.read_bytes()) for path in sorted(HERE.glob("*.json"))}
EXAMPLES = [(version, page) for version in RELEASES for page in RELEASES[version]["examples"]]
# These pages of 0.2.0 have the reader save their code as a module, which their commands then name.
MODULES = {("0.2.0", "estimators"): "recipes", ("0.2.0", "own-methods"): "centroids"}
# Users' runs and baselines rest on these. If a hash changes, mend the code and not the hash.
DATASETS = [line.split() for line in (HERE / "datasets.txt").read_text().splitlines()[1:]]
N_GENERATED = 8


@pytest.fixture(params=RELEASES)
def release(request):
    return RELEASES[request.param]


def lost(then, now):
    """Name the owners that are gone, and the names that the others have lost."""
    missing = {}
    for owner, names in then.items():
        if owner not in now:
            missing[owner] = "all of it"
        elif gone := set(names) - set(now[owner]):
            missing[owner] = gone
    return missing


@pytest.mark.slow
@pytest.mark.parametrize(("version", "page"), EXAMPLES)
def test_a_released_pages_examples_still_run(mlbench, request, version, page):
    if page in ("commands", "tagger"):
        request.getfixturevalue("real_data")
    blocks = RELEASES[version]["examples"][page]
    if module := MODULES.get((version, page)):
        code = [text for language, text in blocks if language == "python"]
        Path(f"{module}.py").write_text("\n".join(code), encoding="utf-8")
        request.addfinalizer(lambda: sys.modules.pop(module, None))
    run_examples(blocks, mlbench)  # it asserts that each command succeeds


def test_commands_keep_their_flags(release):
    assert lost(release["flags"], promises.flags()) == {}


def test_functions_keep_their_keywords(release):
    assert lost(release["keywords"], promises.keywords()) == {}


@pytest.mark.slow
def test_objects_keep_their_attributes(release):
    assert lost(release["attributes"], promises.attributes()) == {}


@pytest.mark.slow
def test_json_keeps_its_keys(release):
    assert lost(release["json_keys"], promises.json_keys()) == {}


def test_stored_samples_are_never_rewritten(release):
    assert release["samples"].items() <= promises.samples().items()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("pinned", DATASETS, ids=lambda pinned: pinned[0])
def test_a_dataset_keeps_its_content(request, pinned):
    if pinned not in DATASETS[:N_GENERATED]:
        request.getfixturevalue("real_data")
    data = package.load_dataset(pinned[0])
    names = json.dumps([data.feature_names, data.label_names, data.n_attributes])
    names_hash = hashlib.sha256(names.encode()).hexdigest()[:16]
    assert [data.name, data.content_hash, names_hash, type(data.X_train).__name__] == pinned


def test_every_dataset_is_pinned():
    suites = ["builtin", "full", "extreme", "hierarchical", "text"]
    assert [pinned[0] for pinned in DATASETS] == expand_names(suites)
