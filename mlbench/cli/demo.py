"""mlbench demo"""

from pathlib import Path

import click

from mlbench.cli.compare import show_printout
from mlbench.cli.options import PATH, format_option, interrupted_by_sigterm

_METHODS = ["lrml", "ml-trace", "ml-fro", "ml-none", "cplst"]
_COMPARISON = {
    "metrics": ["micro-f1", "auc", "top-3"],
    "pool": "generated",
    "tables": "scores",
    "cd_diagram": True,
    "figure_format": ["svg", "png"],
}


@click.command()
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    default="mlbench-demo",
    show_default=True,
    help="Where to store the records and diagrams.",
)
@format_option
def demo(out: Path, output_format: str) -> None:
    """Train and compare five methods on generated data, with no download."""
    from mlbench.api.messages import tell
    from mlbench.api.printout import PrintoutOptions, make_printout
    from mlbench.api.run import require_no_failures, run
    from mlbench.data.builtin import BUILTIN

    tell(f"Tuning {', '.join(_METHODS)} on {len(BUILTIN)} generated datasets.")
    with interrupted_by_sigterm():
        results = run(_METHODS, list(BUILTIN), out=out, in_process=True)
    options = PrintoutOptions.of(**_COMPARISON, format=output_format)
    show_printout(make_printout([out], options), output_format)
    require_no_failures(results.records)
    tell("For real data: mlbench fetch; mlbench run --method norms; mlbench compare --cd-diagram")
