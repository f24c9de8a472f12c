"""A method with its training rows: from typed columns to something that is ready to be fitted."""

from dataclasses import dataclass, replace
from functools import cached_property

from mlbench._utils.arrays import Array, sample_rows
from mlbench._utils.words import words_of
from mlbench.data.splits import Split
from mlbench.estimator.adapter import gets_mask
from mlbench.estimator.rows import TrainingRows
from mlbench.estimator.search import SCREENING_ROWS, Fold, Trainer
from mlbench.estimator.text_rows import needs_only_text
from mlbench.methods.spec import MethodSpec
from mlbench.preprocessing.pipeline import Preprocessing
from mlbench.preprocessing.scaling import choose_scaling
from mlbench.preprocessing.steps import Scaling
from mlbench.preprocessing.terms import CountedTexts
from mlbench.training.options import ProtocolOptions
from mlbench.training.splits import Part, inner_splits

# With many labels, no more rows than these are scored to tune a method or to describe its fit.
MOST_JUDGED_ROWS = 20_000
# Beyond so many characters of text, memory is dearer than time, so each fold counts its own terms.
_MOST_SHARED_CHARACTERS = 250_000_000


@dataclass(frozen=True)
class Job:
    """A method to train, with its rows and options, and the scaling that all its folds share."""

    spec: MethodSpec
    training: Part
    options: ProtocolOptions
    scaling: Scaling

    @classmethod
    def of(cls, spec: MethodSpec, training: Part, options: ProtocolOptions) -> "Job":
        """Choose the scaling from the training rows."""
        scale = training.scale if options.scale == "auto" else options.scale
        return cls(spec, training, options, choose_scaling(scale, training.features))

    def preprocess(self, part: Part) -> tuple[Preprocessing, Trainer]:
        """Fit the preprocessing to these rows alone, and prepare to fit the method to them."""
        return self._preprocess(part, self._counted_texts if part is self.training else None)

    @cached_property
    def _counted_texts(self) -> CountedTexts | None:
        """The training rows' texts, which are counted once for the final fit and all the folds."""
        texts = self.training.features.texts
        if texts is None or sum(map(len, texts.flat)) > _MOST_SHARED_CHARACTERS:
            return None
        return CountedTexts(texts)

    def _counted_texts_at(self, rows: Array) -> CountedTexts | None:
        return None if self._counted_texts is None else self._counted_texts.take(rows)

    def _preprocess(self, part: Part, texts: CountedTexts | None) -> tuple[Preprocessing, Trainer]:
        estimator = self.spec.method.build(self.spec.fixed)
        table, labels = part.features, part.labels
        reads_texts = getattr(estimator, "reads_label_texts", False)
        # A label that no training row has can be found only if its words are features.
        label_words = set(words_of(" ".join(labels.texts))) if reads_texts else set()
        many_labels = self.options.top_k is not None
        encoder, raw_text = self.spec.inputs.used_encoder, needs_only_text(estimator)
        preprocessing, X = Preprocessing.fitted(
            table, self.scaling, many_labels, label_words, encoder, raw_text, texts
        )
        has_words = reads_texts and (labels.texts or table.schema.texts)
        spellings = preprocessing.spellings(table.schema) if has_words else []

        # Its dense view is its own, so that a method cannot alter the labels that judge it.
        labels = replace(labels, unknown=labels.unknown if gets_mask(estimator) else None)
        rows = TrainingRows(X, labels, None, table.groups, table.times, table.copies, spellings)
        return preprocessing, self.spec.trainer(rows, self.options.seed)

    def fold(self, split: Split) -> Fold:
        """Preprocess a split of the training rows as if its held-out rows were test rows."""
        fitted, held_out = (self.training.take(positions) for positions in split)
        fitted_texts, held_out_texts = map(self._counted_texts_at, split)
        preprocessing, trainer = self._preprocess(fitted, fitted_texts)
        X_held_out = preprocessing.transform(held_out.features, held_out_texts)
        return Fold(trainer, X_held_out, held_out.labels, split)

    def inner_folds(self) -> list[Fold]:
        """Make the folds of the search. With many labels, a fit is so dear that there is one."""
        splits = inner_splits(self.training, self.options.seed, self.options.stratify)
        if self.options.top_k is not None and len(splits[0][1]) >= SCREENING_ROWS:
            fitted, held_out = splits[0]
            judged = sample_rows(len(held_out), MOST_JUDGED_ROWS, self.options.seed)
            splits = [(fitted, held_out[judged])]
        folds = [self.fold(split) for split in splits]
        self.forget_counts()
        return folds

    def forget_counts(self) -> None:
        """Free the counts of terms, so that the fits have their memory. A later fold recounts."""
        self.__dict__.pop("_counted_texts", None)
