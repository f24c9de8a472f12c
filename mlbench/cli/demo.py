"""mlbench demo"""

from pathlib import Path

import click

from mlbench.cli.comparing import TESTS, Request, draw, print_comparisons
from mlbench.cli.executing import Execution, fail_if_any_failed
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
    from mlbench.cli.output import tell
    from mlbench.datasets.builtin import BUILTIN, make_builtin
    from mlbench.methods.spec import parse_methods
    from mlbench.runs.tasks import plan
    from mlbench.training.options import Options

    tell(f"Tuning {_METHODS.replace(',', ', ')} on {len(BUILTIN)} generated datasets.")
    methods = parse_methods([_METHODS])
    tasks = [task for name in BUILTIN for task in plan(make_builtin(name), methods, Options())]
    records = Execution(in_process=True).complete(tasks, out)
    request = Request(paths=(out,), metrics=("micro-f1", "auc", "top-3"), pool=("generated",))
    score_set, results = request.carry_out(TESTS[0])
    drawn = draw(score_set, results, ["cd_diagram"], out / "figures", ["svg", "png"])
    print_comparisons(score_set, results, drawn, output_format, ["scores"])
    fail_if_any_failed(records)
    tell("For real data: mlbench fetch; mlbench run --method norms; mlbench compare --cd-diagram")
