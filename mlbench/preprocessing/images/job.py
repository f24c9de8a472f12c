"""The steps from a list of tagged images to a stored dataset."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mlbench._utils.errors import InputError
from mlbench._utils.wording import counted
from mlbench.data.catalogue.registry import registry
from mlbench.data.image_features import path_of, save_features
from mlbench.data.readers.formats.lear import Annotations, shape_mismatch
from mlbench.preprocessing.images.extraction import Checkpoints, extract
from mlbench.preprocessing.images.networks import Network
from mlbench.preprocessing.images.pictures import Pictures

_NAMED_AT_MOST = 20


@dataclass(frozen=True)
class Job:
    """An extraction, made by `plan`. `files` maps each image that was found to its file."""

    name: str
    listing: Annotations
    pictures: Pictures
    files: dict[str, str]
    skip_broken: bool

    @classmethod
    def plan(cls, name: str, listing: Annotations, images: Path, skip_broken: bool) -> "Job":
        """Find every image now, so that a missing one costs no time."""
        entry = registry().get(name.partition(":")[0])
        if entry and "archive" in entry.files and (cause := shape_mismatch(listing, entry.shape)):
            raise InputError(f"This is not LEAR's {entry.name}: {cause}. Give another --name.")
        pictures = Pictures(images)
        files = pictures.find(image for half in listing.images for image in half)
        job = cls(name, listing, pictures, files, skip_broken)
        job._faults({})
        return job

    def run(
        self, network: Network, model: str, batch_size: int, advance: Callable[[int], None]
    ) -> list[str]:
        """Extract and store the features. Return a line on each image that was left out."""
        checkpoints = Checkpoints(self.name, network)
        contents = self.pictures.read(dict.fromkeys(self.files.values()))
        features, broken = extract(contents, network, checkpoints, batch_size, advance)
        faults, halves = self._faults(broken), []
        for images, Y in zip(self.listing.images, self.listing.labels, strict=True):
            kept = [at for at, image in enumerate(images) if image not in faults]
            halves.append((np.array([features[self.files[images[at]]] for at in kept]), Y[kept]))
        origin = {"model": model, "fingerprint": network.fingerprint, "left_out": list(faults)}
        save_features(path_of(self.name), halves, self.listing.label_names, origin)
        checkpoints.discard()
        return [f"Left out {image}: {cause}." for image, cause in faults.items()]

    def _faults(self, broken: Mapping[str, str]) -> dict[str, str]:
        faults = {
            image: broken[self.files[image]] if image in self.files else "it is missing"
            for half in self.listing.images
            for image in half
            if image not in self.files or self.files[image] in broken
        }
        hopeless = any(faults.keys() >= set(half) for half in self.listing.images)
        if faults and (hopeless or not self.skip_broken):
            named = [f"{image} ({cause})" for image, cause in faults.items()][:_NAMED_AT_MOST]
            remedy = "Check --images." if hopeless else "Mend them, or give --skip-broken."
            if len(faults) > len(named):
                named.append("...")
            if broken:
                remedy += " The work on the others is kept."
            raise InputError(
                f"{self.pictures.path}: cannot use {counted(len(faults), 'image')}: "
                f"{'; '.join(named)}. {remedy}"
            )
        return faults
