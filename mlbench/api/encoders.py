"""Before runs that use an encoder: encoding their texts, and saying how long training will take."""

from collections.abc import Sequence

from rich.progress import TaskProgressColumn

from mlbench._utils.arrays import sample_rows
from mlbench._utils.errors import TooLargeError
from mlbench._utils.grouping import group_by
from mlbench._utils.wording import counted, spell_seconds
from mlbench.api.messages import tell
from mlbench.api.progress import progress_bar
from mlbench.data.dataset import Dataset
from mlbench.estimator.base import MultiLabelClassifier
from mlbench.estimator.many_labels import require_scalable
from mlbench.estimator.text_rows import encoded_label_texts, needs_only_text
from mlbench.methods.fine_tune import TIMED_ROWS, FineTune
from mlbench.methods.stack import Stack
from mlbench.reports.text import printable
from mlbench.runs.options.entry import DatasetLoader
from mlbench.runs.options.models import Execution
from mlbench.runs.tasks import Task
from mlbench.solvers.pretrained.devices import release_gpu
from mlbench.solvers.pretrained.encoder import Encoder
from mlbench.training.conditions import rows_kept
from mlbench.training.splits import Part, every_row

# Shorter work needs no word.
_LONG_SECONDS = 30


def prepare_encoders(
    tasks: Sequence[Task], execution: Execution, data: Dataset | None = None, n_more_fits: int = 0
) -> None:
    """Do once, and in view, what all these runs need. An encoder that fails stops them all.

    `data` is the tasks' one dataset, if it is loaded. `n_more_fits` are made beside the tasks.
    """
    loader = DatasetLoader()
    for alike in group_by(tasks, lambda task: (task.data, task.method.name)).values():
        task = alike[0]
        method, encoder = task.method, task.method.inputs.used_encoder
        if encoder is None:
            continue
        rows = every_row(data or loader.load(task.data))
        rows = rows.with_columns(method.inputs.columns_in(rows.features.schema))
        estimator = method.method.build(method.fixed)
        n_train = _training_rows(task)
        if not _can_hold(estimator, (n_train, rows.labels.shape[1])):
            continue  # its runs will be skipped, so nothing is encoded or timed for them
        # A cluster's machines have caches of their own.
        if not needs_only_text(estimator) and not execution.scheduler:
            texts = rows.features.beside["texts"].ravel().tolist()
            texts += encoded_label_texts(estimator, rows.labels.texts)
            _encode(encoder, texts, task.data.name, execution.progress)

        if task.options.budget is not None:
            continue  # the run finds out for itself whether it has time to fine-tune
        seconds = _seconds_of_fine_tuning(estimator, encoder, rows, n_train, task)
        release_gpu()
        n_fits = len(alike) + n_more_fits
        if execution.progress and seconds * n_fits >= _LONG_SECONDS:
            tell(
                f"Fine-tuning for {method.name} on {task.data.name} would keep this machine busy "
                f"for {spell_seconds(seconds * n_fits)}, in {counted(n_fits, 'fit')}."
            )


def _can_hold(estimator: MultiLabelClassifier, shape: tuple[int, int]) -> bool:
    try:
        require_scalable(estimator, shape)
    except TooLargeError:
        return False
    return True


def _encode(encoder: Encoder, texts: list[str], dataset: str, shows_progress: bool) -> None:
    new = encoder.new_among(texts)
    if not new:
        return
    if not shows_progress:
        encoder.store(new)
        return
    what = f"Encoding {counted(len(new), 'text')} of {dataset} with {encoder.name}"
    with progress_bar(TaskProgressColumn()) as bar:
        if bar.disable:
            tell(f"{what}.")
        line = bar.add_task(printable(what), total=sum(map(len, new)))
        encoder.store(new, lambda characters: bar.advance(line, characters))


def _training_rows(task: Task) -> int:
    n_rows = task.data.n_train
    if task.folds is not None:
        n_rows = (n_rows + (task.data.n_test or 0)) * (task.folds - 1) // task.folds
    return rows_kept(n_rows, float(task.options.overrides().get("train_share", 1)))


def _seconds_of_fine_tuning(
    estimator: MultiLabelClassifier, encoder: Encoder, rows: Part, n_train: int, task: Task
) -> float:
    """Time a few steps of any fine-tuning that a fit has, and scale that up. No label is used."""
    texts = rows.features.beside["texts"]
    tuners = [each for each in (estimator, *estimator.get_members()) if isinstance(each, FineTune)]
    if isinstance(estimator, Stack) and task.options.top_k is None:
        like_training = texts[sample_rows(len(texts), n_train, 0)]
        if estimator.will_fine_tune(encoder, like_training):
            tuners.append(FineTune())
    sample = texts[sample_rows(len(texts), TIMED_ROWS, 0)]
    shape = n_train, rows.labels.shape[1]
    tuners = [tuner for tuner in tuners if _can_hold(tuner, shape)]
    return sum(tuner.estimate_seconds(encoder, sample, shape) for tuner in tuners)
