"""Fail if a score has moved although no revision rose. Run it from the repository's root.

Finished runs are reused until their method's or the protocol's revision rises, so a score must
never move without that. The committed baseline cannot show a small move, since another machine's
BLAS moves scores too. But its history shows when each score got its present revisions. The code of
that commit is run here, in this environment, and the working tree must give the same scores.
Accepting a new baseline changes nothing, because the earliest such commit counts.

The committed scores then serve to notice what that cannot: a drop that new libraries cause.
"""

import io
import math
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import click

from mlbench._utils.grouping import group_by
from mlbench.analysis.gate.baseline import baseline_runs
from mlbench.analysis.gate.tolerances import Tolerances, raised_revisions
from mlbench.analysis.gate.verdict import judge_runs
from mlbench.reports.tables.formats import as_text
from mlbench.reports.tables.gate import verdict_table
from mlbench.runs.records.record import Record
from mlbench.runs.records.store import load_records

# Move this up to a later commit that passed, if older code no longer runs with today's libraries,
# or to save the time of running several commits.
FIRST_COMMIT = "bbdfc39"
EXPERIMENT = "results/gate.yaml"
BASELINE = "results/baseline"
ROUNDING = 1e-9
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# All that is meant to determine a score, ending in the metric's name.
ScoreKey = tuple[object, ...]


@click.command(help=__doc__)
@click.option("--method", "-m", "methods", multiple=True, help="Only these. Repeats.")
@click.option("--dataset", "-d", "datasets", multiple=True, help="Only these. Repeats.")
@click.option("--first", default=FIRST_COMMIT, help="The earliest commit to compare with.")
@click.option("--jobs", default=-1, help="Runs at a time. With 0, no worker is started.")
def main(methods: Sequence[str], datasets: Sequence[str], first: str, jobs: int) -> None:
    commits = baseline_commits(first)
    runs = run_gate(Path.cwd(), methods, datasets, jobs)
    baseline = read_runs(Path(BASELINE))
    if moved := moved_scores(runs, commits, jobs):
        raise click.ClickException(
            "\n".join(["Scores moved, and no revision rose:", *moved])
            + "\nIf that is meant, raise `revision` in each estimator whose scores moved, or "
            "REVISION in mlbench/training/protocol.py, and accept a new baseline."
        )
    require_current_baseline(runs, baseline)
    require_no_drop(runs, baseline)


def baseline_commits(first: str) -> list[str]:
    """List the first commit and those that have changed the baseline since, oldest first."""
    later = git("rev-list", "--reverse", "--topo-order", f"{first}..HEAD", "--", BASELINE)
    return [first, *later.decode().split()]


def moved_scores(runs: Sequence[Record], commits: Sequence[str], jobs: int) -> list[str]:
    """Compare each score with that of the earliest commit whose baseline has its revisions."""
    pending = scores_by_key(runs)
    moved = []
    for commit in commits:
        with tempfile.TemporaryDirectory() as folder:
            tree = Path(folder)
            export(commit, tree, BASELINE)
            listed = pending.keys() & scores_by_key(read_runs(tree / BASELINE)).keys()
            if not listed:
                continue
            export(commit, tree)
            wanted = [pending[key] for key in listed]
            methods, datasets = {run.method for run in wanted}, {run.dataset for run in wanted}
            then = scores_by_key(run_gate(tree, sorted(methods), sorted(datasets), jobs))
        # If that commit's code disagreed with its baseline on a revision, a later commit serves.
        compared = {key: run for key, run in pending.items() if key in then}
        click.echo(f"Compared {len(compared)} scores with those of commit {commit[:7]}.")
        moved += [f"  since {commit[:7]}, {line}" for line in differences(then, compared)]
        pending = {key: run for key, run in pending.items() if key not in then}
    if pending:
        click.echo(f"{len(pending)} scores are new, or of new revisions.")
    return moved


def differences(then: dict[ScoreKey, Record], now: dict[ScoreKey, Record]) -> Iterator[str]:
    """Describe each run whose scores are not what they were."""
    moved = (key for key in now if not is_same(value_of(then, key), value_of(now, key)))
    for label, (key, *others) in group_by(moved, lambda key: now[key].label).items():
        more = f", and {len(others)} more" if others else ""
        yield f"{label}: {key[-1]} was {value_of(then, key)}, and is {value_of(now, key)}{more}"


def require_current_baseline(runs: Sequence[Record], baseline: Sequence[Record]) -> None:
    """A score that never entered the baseline would have no commit to be compared with."""
    accepted = scores_by_key(baseline)
    if lacking := [run for key, run in scores_by_key(runs).items() if key not in accepted]:
        methods = ", ".join(dict.fromkeys(run.method for run in lacking))
        raise click.ClickException(
            f"{BASELINE} lacks the present revisions, data or metrics of {methods}. Accept them:\n"
            f"  mlbench run {EXPERIMENT} --jobs -1 --out NEW_FOLDER\n"
            f"  mlbench check NEW_FOLDER --baseline {BASELINE} --update"
        )


def require_no_drop(runs: Sequence[Record], baseline: Sequence[Record]) -> None:
    """Check against the committed scores, as if the baseline's own code had made the runs.

    It has just been shown to give the same scores here, so a changed choice is a broken tie.
    """
    by_slot = {old.slot: old for old in baseline}
    olds = [by_slot[run.slot] for run in runs]
    proven = []
    for run, old in zip(runs, olds, strict=True):
        searched = {name: run.parameters[name] for name in run.searched}
        proven.append(replace(run, code=old.code, parameters=old.parameters | searched))
    verdict = judge_runs(proven, olds, [], Tolerances([], []))
    click.echo(as_text([verdict_table(verdict)]))
    if verdict.exit_status:
        raise click.ClickException(f"The runs do not keep the scores of {BASELINE}.")


def scores_by_key(runs: Iterable[Record]) -> dict[ScoreKey, Record]:
    """A run's status counts as a score, so that a run cannot escape by being skipped."""
    return {
        (run.slot, run.dataset_hash, tuple(sorted(raised_revisions(run).items())), name): run
        for run in runs
        for name in ("status", *run.metrics)
    }


def value_of(scores: dict[ScoreKey, Record], key: ScoreKey) -> object:
    run = scores[key]
    return run.status if key[-1] == "status" else run.metrics[str(key[-1])]


def is_same(old: object, new: object) -> bool:
    if isinstance(old, int | float) and isinstance(new, int | float):
        return math.isclose(old, new, rel_tol=0, abs_tol=ROUNDING)
    return old == new


def run_gate(
    tree: Path, methods: Iterable[str], datasets: Iterable[str], jobs: int
) -> list[Record]:
    """Run a tree's own experiment with its own code, into an empty folder."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "mlbench", "run", EXPERIMENT, f"--out={out}"]
        command += [f"--jobs={jobs}", "--timeout=10m"] if jobs else ["--in-process"]
        command += [f"--method={name}" for name in methods]
        command += [f"--dataset={name}" for name in datasets]
        environment = os.environ | ONE_THREAD | {"PYTHONPATH": str(tree)}
        if data := environment.get("MLBENCH_DATA"):
            environment["MLBENCH_DATA"] = str(Path(data).expanduser().absolute())
        done = subprocess.run(command, cwd=tree, env=environment, capture_output=True, text=True)
        if done.returncode:
            raise click.ClickException(f"The runs in {tree} failed:\n{done.stderr[-4000:]}")
        return read_runs(Path(out))


def read_runs(folder: Path) -> list[Record]:
    records, damaged = load_records([folder])
    if damaged:
        raise click.ClickException(damaged[0])
    return baseline_runs(records)


def export(commit: str, folder: Path, *paths: str) -> None:
    with tarfile.open(fileobj=io.BytesIO(git("archive", commit, *paths))) as archive:
        archive.extractall(folder, filter="data")


def git(*arguments: str) -> bytes:
    done = subprocess.run(["git", *arguments], capture_output=True)
    if done.returncode:
        raise click.ClickException(
            f"git {arguments[0]} failed: {done.stderr.decode().strip()}\nThis check needs the "
            "repository's history. In a shallow clone, run `git fetch --unshallow`."
        )
    return done.stdout


if __name__ == "__main__":
    main()
