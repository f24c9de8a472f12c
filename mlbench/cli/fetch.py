"""mlbench fetch"""

import click

from mlbench._utils.wording import first_few
from mlbench.cli.options import mirror_option


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@mirror_option
def fetch(names: tuple[str, ...], mirror: str | None) -> None:
    """Download and verify datasets.

    NAME is a dataset or a suite; the default is the suite `mulan`, and `full` has 50 datasets.
    Files go to $MLBENCH_DATA, or to the platform's cache folder.
    """
    from mlbench.api.datasets import fetch_datasets

    fetched = fetch_datasets(names or ["mulan"], mirror)
    n_wanted = len(fetched.ready) + len(fetched.failed)
    click.echo(f"{len(fetched.ready)} of {n_wanted} datasets are ready in {fetched.folder}")
    if fetched.failed:
        raise click.ClickException(f"Could not fetch {first_few(fetched.failed)}.")
