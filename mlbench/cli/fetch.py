"""mlbench fetch"""

import click

from mlbench._utils.errors import unknown_name
from mlbench.cli.options import mirror_option


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@mirror_option
def fetch(names: tuple[str, ...], mirror: str | None) -> None:
    """Download and verify datasets.

    NAME is a dataset or a suite; the default is the suite `mulan`, and `full` has 50 datasets.
    Files go to $MLBENCH_DATA, or to the platform's cache folder.
    """
    from mlbench.api.datasets import fetch_missing
    from mlbench.api.progress import tell
    from mlbench.data.builtin import BUILTIN
    from mlbench.data.cache import data_folder
    from mlbench.data.catalogue.registry import registry
    from mlbench.data.loading import entry_to_fetch, expand_names, is_path

    wanted = expand_names(names or ["mulan"], paths_first=False)
    for name in wanted:
        if name in BUILTIN:
            tell(f"{name}: generated, so there is nothing to fetch")
        elif is_path(name):
            raise unknown_name("dataset", name, registry())
        elif not entry_to_fetch(name):
            tell(f"{name}: on this machine, so there is nothing to fetch")
    failed = fetch_missing(wanted, mirror, tell_present=True)
    click.echo(
        f"{len(wanted) - len(failed)} of {len(wanted)} datasets are ready in {data_folder()}"
    )
    if failed:
        raise click.ClickException(f"Could not fetch {', '.join(failed)}.")
