"""Which of the paper's datasets are at hand, and how to get the others."""

from dataclasses import dataclass, field

from mlbench.data.catalogue.registry import suites
from mlbench.data.image_features import stored_features
from mlbench.data.loading import needs_fetching

IMAGES = ("corel5k", "espgame", "iaprtc12")
TEXTS = ("bibtex", "delicious")
# The paper's network comes first.
_PREFERRED = ("vgg16", "dinov2-small")


@dataclass(frozen=True)
class AtHand:
    """Datasets by the names that load them. `missing` says of the paper's others how to get them.

    `main` stands where the paper uses corel5k alone, and `suite` is for the claims about ranks.
    """

    images: list[str]
    texts: list[str]
    suite: list[str]
    main: str | None
    missing: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @property
    def paper(self) -> list[str]:
        return [*self.images, *self.texts]


QUICK = AtHand(
    images=["digits-few"],
    texts=["rank2-tall"],
    suite=["digits-few", "rank2-tall"],
    main="digits-few",
    notes=[
        "This is the quick version, on generated data. It says nothing about the paper's datasets."
    ],
)


def on_this_machine() -> AtHand:
    """Nothing is downloaded."""
    suite = suites()["leaderboard"]
    fetched = [name for name in (*suite, *IMAGES) if not needs_fetching(name)]
    found = among([*stored_features(), *fetched])
    if lacking := len(suite) - len(found.suite):
        found.notes.append(
            f"{lacking} of the leaderboard's {len(suite)} datasets are missing. To get them: "
            "mlbench fetch leaderboard"
        )
    return found


def among(names: list[str]) -> AtHand:
    images, missing, notes = [], {}, []
    for dataset in IMAGES:
        preferred = [f"{dataset}:{network}" for network in _PREFERRED]
        others = sorted(name for name in names if name.startswith(f"{dataset}:"))
        found = next((name for name in (*preferred, *others, dataset) if name in names), None)
        if found is None:
            photographs = " --images PHOTOGRAPHS" if dataset == "corel5k" else ""
            missing[dataset] = f"mlbench features {dataset}{photographs} --model vgg16"
            continue
        images.append(found)
        if found != preferred[0]:
            features = found.partition(":")[2] or "LEAR's hand-crafted"
            notes.append(
                f"{dataset} has {features} features here; the paper's came from a VGG network."
            )
    missing |= {name: f"mlbench fetch {name}" for name in TEXTS if name not in names}
    suite = [name for name in suites()["leaderboard"] if name in names]
    main = next((name for name in images if name.startswith("corel5k")), None)
    return AtHand(images, [name for name in TEXTS if name in names], suite, main, missing, notes)
