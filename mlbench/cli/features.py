"""mlbench features"""

from pathlib import Path
from typing import Any

import click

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
def features(dataset: str, **options: Any) -> None:
    """Make a dataset from photographs, with a pretrained network.

    Takes a LEAR dataset, or a CSV file with the columns image and tags, and perhaps split. Prints
    the name that `mlbench run --dataset` then takes. After an interruption, the same command goes
    on where it stopped.
    """
    from mlbench.api.features import extract_features

    click.echo(extract_features(dataset, **options))
