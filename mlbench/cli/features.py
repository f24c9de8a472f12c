"""mlbench features"""

import re
from pathlib import Path

import click

from mlbench._utils.errors import InputError, unknown_name
from mlbench.cli.options import mirror_option, tag_separator_option


@click.command()
@click.argument("dataset", metavar="NAME|PATH")
@click.option(
    "--images",
    type=click.Path(path_type=Path),
    help="The folder or archive of images.  [default: a CSV file's folder; or a download]",
)
@click.option(
    "--model",
    default="dinov2-small",
    show_default=True,
    help="vgg16, resnet50, dinov2-small|base|large, OWNER/NAME on Hugging Face, or a folder.",
)
@click.option("--name", metavar="DATASET:FEATURES", help="What to call the result.")
@click.option("--batch-size", type=click.IntRange(1, 4096), default=16, show_default=True)
@click.option("--device", default="auto", help="A PyTorch device.  [default: a GPU, if any]")
@click.option("--skip-broken", is_flag=True, help="Leave out images that are missing or broken.")
@tag_separator_option
@mirror_option
def features(
    dataset: str,
    images: Path | None,
    model: str,
    name: str | None,
    batch_size: int,
    device: str,
    skip_broken: bool,
    tag_separator: str | None,
    mirror: str | None,
) -> None:
    """Make a dataset from photographs, with a pretrained network.

    Takes a LEAR dataset, or a CSV file with the columns image and tags, and perhaps split. Prints
    the name that `mlbench run --dataset` then takes. After an interruption, the same command goes
    on where it stopped.
    """
    from rich.progress import MofNCompleteColumn

    from mlbench._utils.files.writing import require_writable
    from mlbench.api.progress import progress_bar, tell
    from mlbench.data.image_features import path_of
    from mlbench.preprocessing.images import networks
    from mlbench.preprocessing.images.job import Job
    from mlbench.preprocessing.images.listing import read_listing

    networks.require_extra()
    suffix = networks.short_name(model)
    stem, path, images = _locate(dataset, images, mirror)
    name = name or ":".join(re.sub(r"[^\w.-]+", "-", part).strip(".-") for part in (stem, suffix))
    name = name if ":" in name else f"{name}:{suffix}"
    target = path_of(name)
    listing, notes = read_listing(path, tag_separator or None)
    for note in notes:
        tell(f"Note: {note}")
    job = Job.plan(name, listing, images, skip_broken)
    require_writable(target.parent)
    network = networks.load_network(model, device)

    total, done = len(set(job.files.values())), 0
    tell(f"{name}: {total} images, on the device {network.device}")
    with progress_bar(MofNCompleteColumn()) as bar:
        task = bar.add_task(name, total=total)

        def advance(count: int) -> None:
            nonlocal done
            done += count
            bar.advance(task, count)
            if bar.disable and 10 * done // total > 10 * (done - count) // total:
                tell(f"[{done}/{total}] images")

        left_out = job.run(network, suffix, batch_size, advance)
    for line in left_out:
        tell(line)
    tell(f"Stored {target}")
    click.echo(name)


def _locate(dataset: str, images: Path | None, mirror: str | None) -> tuple[str, Path, Path]:
    """Return the dataset's name, the path of its tags and that of its images."""
    from mlbench._utils.files.writing import expand_home
    from mlbench.api.datasets import fetch_with_bar
    from mlbench.data.catalogue.download import local_path
    from mlbench.data.catalogue.registry import registry
    from mlbench.data.readers.paths import name_of

    lear = {name: entry for name, entry in registry().items() if "archive" in entry.files}
    path = expand_home(dataset)
    if dataset not in lear:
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
