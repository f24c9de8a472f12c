"""mlbench demo"""

from pathlib import Path

import click

from mlbench.cli.comparing import Request, of_comparisons
from mlbench.cli.drawing import Figures
from mlbench.cli.executing import fail_if_any_failed, interrupted_by_sigterm
from mlbench.cli.options import format_option

_METHODS = "lrml,ml-trace,ml-fro,ml-none,cplst"


@click.command()
@click.option(
    "--out",
    type=click.Path(path_type=Path, file_okay=False),
    default="mlbench-demo",
    show_default=True,
    help="Where to store the records and diagrams.",
)
@format_option
def demo(out: Path, output_format: str) -> None:
    """Train and compare five methods on generated data, with no download."""
    from mlbench.api.progress import tell
    from mlbench.api.run import run
    from mlbench.data.builtin import BUILTIN
    from mlbench.reports.figures.gallery import drawings

    tell(f"Tuning {_METHODS.replace(',', ', ')} on {len(BUILTIN)} generated datasets.")
    with interrupted_by_sigterm():
        records = run(_METHODS, list(BUILTIN), out=out, in_process=True).records
    request = Request(paths=(out,), metrics=("micro-f1", "auc", "top-3"), pool=("generated",))
    comparisons = request.compare()
    drawn = Figures(figure_formats=("svg", "png")).save(drawings(comparisons, ["cd_diagram"]), out)
    of_comparisons(comparisons, ["scores"]).show(drawn, output_format)
    fail_if_any_failed(records)
    tell("For real data: mlbench fetch; mlbench run --method norms; mlbench compare --cd-diagram")
