"""python -m benchmarks [NAME]...: print a Markdown table, and exit 1 if a target is missed."""

import os
import platform
import sys
from functools import partial

import click

from benchmarks import (
    budgets,
    comparing,
    encoders,
    ensembles,
    everyday,
    fine_tuning,
    grids,
    hierarchies,
    images,
    label_tree,
    million_rows,
    peers,
    predicting,
    readers,
    single_fits,
    stack_encoder_tib_sid,
    stack_tib_sid,
    text,
    training,
    whole_runs,
)
from mlbench.runs.records.identity import library_versions

BENCHMARKS = {
    "trace-path": training.trace_path,
    "ridge-search": training.ridge_search,
    "tuned-lrml": whole_runs.tuned_lrml,
    "metrics": everyday.metrics,
    "loading": everyday.loading,
    "start-up": everyday.start_up,
    "many-records": comparing.many_records,
    "diagram": comparing.diagram,
    "jobs": grids.jobs,
    "resume": grids.resume,
    "many-rows": grids.many_rows,
    "many-datasets": grids.many_datasets,
    "libsvm": readers.libsvm,
    "readers": readers.scaling,
    "other-tools": readers.other_tools,
    "evaluating": readers.evaluating,
    "evaluating-wide": readers.evaluating_wide,
    "text": text.one_fit,
    "text-search": text.in_a_search,
    "encoding": encoders.encoding,
    "encoding-once": encoders.second_method,
    "trainer": partial(fine_tuning.beside_peer, "Trainer"),
    "setfit": partial(fine_tuning.beside_peer, "SetFit"),
    "encoder-stack": encoders.stack,
    "predicting": predicting.speed,
    "streaming": predicting.memory,
    "extraction": images.extraction,
    "logistic": single_fits.logistic,
    "masked": single_fits.masked,
    "hinge": single_fits.hinge,
    "forest": single_fits.forest,
    "adml": single_fits.adml,
    "wide": single_fits.wide,
    "imdb": whole_runs.imdb,
    "peer-fits": partial(peers.beside_peers, "fit"),
    "peer-searches": partial(peers.beside_peers, "search"),
    "autogluon": ensembles.beside_autogluon,
    "boosters": ensembles.beside_boosters,
    "budgets": budgets.kept_budgets,
    "train-growth": budgets.train_growth,
    "label-tree": single_fits.label_tree,
    "extreme-peers": label_tree.beside_peers,
    "extreme-stack": stack_tib_sid.stack_tib_sid,
    "extreme-encoder": stack_encoder_tib_sid.with_and_without,
    "hierarchies": hierarchies.beside_c_hmcnn,
    "million-rows": partial(million_rows.million_rows, "label-tree"),
    "million-rows-stack": partial(million_rows.million_rows, "stack"),
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice(list(BENCHMARKS)))
def main(names: tuple[str, ...]) -> None:
    """Measure mlbench beside its peers. Run nothing else meanwhile."""
    versions = ", ".join(f"{name} {version}" for name, version in library_versions().items())
    click.echo(f"{os.cpu_count()} cores, {platform.machine()}; {versions}\n")
    click.echo("| Work | mlbench | Peer | Ratio | Target | Met |\n|---|---|---|---|---|---|")
    all_met = True
    for name in names or BENCHMARKS:
        for result in BENCHMARKS[name]():
            cells = (result.work, result.ours, result.peer, result.ratio, result.target)
            click.echo(f"| {' | '.join(cells)} | {'yes' if result.met else 'no'} |")
            all_met &= result.met
    sys.exit(not all_met)


main()
