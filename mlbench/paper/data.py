"""Which of the paper's datasets are at hand, and how to get the others."""

from dataclasses import dataclass, field

from mlbench.data.catalogue.registry import suites
from mlbench.data.names import needs_fetching
from mlbench.data.storage import stored_features
from mlbench.notes.note import Note
from mlbench.notes.paper import leaderboard_not_fetched, other_image_features, quick_reproduction

IMAGES = ("corel5k", "espgame", "iaprtc12")
TEXTS = ("bibtex", "delicious")
# The paper's network comes first.
_PREFERRED = ("vgg16", "dinov2-small")


@dataclass(frozen=True)
class Available:
    """The datasets that the artefacts can use, by the names that load them.

    `main` stands in where the paper uses corel5k alone, and `suite` is for the claims about ranks.
    `missing` maps each of the paper's other datasets to the command that gets it.
    """

    images: list[str]
    texts: list[str]
    suite: list[str]
    main: str | None
    missing: dict[str, str] = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)

    @property
    def paper(self) -> list[str]:
        return [*self.images, *self.texts]


QUICK = Available(
    images=["digits-few"],
    texts=["rank2-tall"],
    suite=["digits-few", "rank2-tall"],
    main="digits-few",
    notes=[quick_reproduction()],
)


def on_this_machine() -> Available:
    """List the datasets that are fetched, and the stored image features. Nothing is downloaded."""
    suite = suites()["leaderboard"]
    fetched = [name for name in (*suite, *IMAGES) if not needs_fetching(name)]
    available = available_among([*stored_features(), *fetched])
    n_missing = len(suite) - len(available.suite)
    if n_missing:
        available.notes.append(leaderboard_not_fetched(n_missing, len(suite)))
    return available


def available_among(names: list[str]) -> Available:
    """Choose the paper's datasets, and the leaderboard's, among these names."""
    images, missing, notes = [], {}, []
    for dataset in IMAGES:
        chosen = _best_features(dataset, names)
        if chosen is None:
            photographs = " --images PHOTOGRAPHS" if dataset == "corel5k" else ""
            missing[dataset] = f"mlbench features {dataset}{photographs} --model vgg16"
            continue
        images.append(chosen)
        network = chosen.partition(":")[2]
        if network != _PREFERRED[0]:
            notes.append(other_image_features(dataset, network or None))

    texts = [name for name in TEXTS if name in names]
    missing |= {name: f"mlbench fetch {name}" for name in TEXTS if name not in names}
    suite = [name for name in suites()["leaderboard"] if name in names]
    main = next((name for name in images if name.startswith("corel5k")), None)
    return Available(images, texts, suite, main, missing, notes)


def _best_features(dataset: str, names: list[str]) -> str | None:
    """Prefer the paper's network, then any other, and last the features that LEAR published."""
    preferred = [f"{dataset}:{network}" for network in _PREFERRED]
    others = sorted(name for name in names if name.startswith(f"{dataset}:"))
    for name in (*preferred, *others, dataset):
        if name in names:
            return name
    return None
