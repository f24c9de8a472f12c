"""mlbench fetch"""

import click

from mlbench.cli.options import mirror_option


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@mirror_option
def fetch(names: tuple[str, ...], mirror: str | None) -> None:
    """Download and verify datasets.

    NAME is a dataset or a suite; the default is the suite `mulan`, and `full` has 50 datasets.
    Files go to $MLBENCH_DATA, or to the platform's cache folder.
    """
    from mlbench.api.datasets import fetch_datasets, require_no_failed_fetch
    from mlbench.data.storage import data_folder

    wanted, failed = fetch_datasets(names or ["mulan"], mirror)
    n_ready = len(wanted) - len(failed)
    click.echo(f"{n_ready} of {len(wanted)} datasets are ready in {data_folder()}")
    require_no_failed_fetch(failed)
