"""Making a dataset from photographs, with a pretrained network."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from rich.progress import MofNCompleteColumn

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.files.writing import expand_home, require_writable
from mlbench.api.datasets import fetch_with_bar
from mlbench.api.messages import tell, tell_notes
from mlbench.api.progress import progress_bar
from mlbench.data.catalogue.download import local_path
from mlbench.data.catalogue.registry import registry
from mlbench.data.readers.paths import name_of
from mlbench.data.storage import features_path
from mlbench.notes.data import images_left_out
from mlbench.preprocessing.images import networks
from mlbench.preprocessing.images.extraction import Job
from mlbench.preprocessing.images.pictures import read_listing


def extract_features(
    dataset: str,
    *,
    images: Path | None,
    model: str,
    name: str | None,
    batch_size: int,
    device: str,
    skip_broken: bool,
    tag_separator: str | None,
    mirror: str | None,
) -> str:
    """Do the work of `mlbench features`, which documents the options. Return the result's name."""
    networks.require_extra()
    model_name = networks.short_name(model)
    dataset_name, tags_path, images = _locate(dataset, images, mirror)
    if not name:
        name = f"{_as_name(dataset_name)}:{_as_name(model_name)}"
    elif ":" not in name:
        name = f"{name}:{model_name}"
    target = features_path(name)

    # Whatever can be wrong with the files is found before the slow loading of the network.
    listing, notes = read_listing(tags_path, tag_separator or None)
    tell_notes(notes)
    job = Job.plan(name, listing, images, skip_broken)
    require_writable(target.parent)
    network = networks.load_network(model, device)

    n_files = len(set(job.files.values()))
    tell(f"{name}: {n_files} images, on the device {network.device}")
    with _progress(name, n_files) as advance:
        left_out = job.run(network, model_name, batch_size, advance)
    if left_out:
        tell_notes([images_left_out(left_out)])
    tell(f"Stored {target}")
    return name


def _locate(dataset: str, images: Path | None, mirror: str | None) -> tuple[str, Path, Path]:
    """Return the dataset's name, the path of its tags and that of its images."""
    lear = {name: entry for name, entry in registry().items() if entry.is_lear}
    if dataset not in lear:
        path = expand_home(dataset)
        if not path.exists():
            raise unknown_name("image dataset", dataset, [*lear, "the path of a CSV file"])
        return name_of(path), path, images or (path if path.is_dir() else path.parent)

    entry = lear[dataset]
    if images is None:
        if entry.images is None:
            raise InputError(
                f"{dataset}'s photographs are not distributed. Give their folder or archive with "
                "--images."
            )
        fetch_with_bar(entry, mirror, images=True)
        images = local_path(entry, entry.images)
    fetch_with_bar(entry, mirror)
    return dataset, local_path(entry, entry.files["archive"]), images


def _as_name(text: str) -> str:
    return re.sub(r"[^\w.-]+", "-", text).strip(".-")


@contextmanager
def _progress(name: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that moves a bar on; or in a log, that writes a line at each tenth."""
    done = 0
    with progress_bar(MofNCompleteColumn()) as bar:
        task = bar.add_task(name, total=total)

        def advance(count: int) -> None:
            nonlocal done
            tenths_before = 10 * done // total
            done += count
            bar.advance(task, count)
            if bar.disable and 10 * done // total > tenths_before:
                tell(f"[{done}/{total}] images")

        yield advance
