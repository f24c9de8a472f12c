"""What a method sees of a dataset: which columns, and through which encoder."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from mlbench._utils.errors import InputError
from mlbench.estimator.text_rows import MIX
from mlbench.solvers.pretrained.encoder import RECOMMENDED, Encoder

# Every method takes these settings, unless its estimator has a parameter of the same name.
INPUT_SETTINGS = "columns", "encoder", MIX


@dataclass(frozen=True)
class Inputs:
    """The settings that shape a method's features. Those left out have their usual meaning.

    Attributes
    ----------
    columns : tuple of str
        The only columns that it sees, sorted.
    encoder : str or None
        The name or the folder of a pretrained encoder, through which it also sees the text.
    mix : float or None
        The share of the text's weight that the encoder's vectors get, if it is not to be tuned.
    """

    columns: tuple[str, ...] = ()
    encoder: str | None = None
    mix: float | None = None

    @classmethod
    def parse(cls, texts: Mapping[str, str]) -> "Inputs":
        """Read the settings' values as they were typed."""
        for key, text in texts.items():
            if "|" in text and key != "columns":
                raise InputError(f"give '{key}' one value, and each other to a separate method.")
        columns = [name.strip() for name in texts.get("columns", "").split("+")]
        if "columns" in texts and not all(columns):
            raise InputError("give the columns as columns=A+B.")
        mix = _parse_mix(texts[MIX]) if texts.get(MIX, "tune") != "tune" else None
        return cls(tuple(sorted(filter(None, set(columns)))), texts.get("encoder"), mix)

    def spelt(self) -> dict[str, str]:
        """Write the settings that were given, each in its one spelling."""
        mix = "" if self.mix is None else f"{self.mix:g}"
        texts = {"columns": "+".join(self.columns), "encoder": self.encoder or "", MIX: mix}
        return {key: text for key, text in texts.items() if text}

    # Cached, so that the weights are looked for once, and a worker knows which ones were meant.
    @cached_property
    def found_encoder(self) -> Encoder | None:
        """The encoder, which is downloaded if need be."""
        return None if self.encoder is None else Encoder.find(self.encoder)


def lack_of_encoder(what: str) -> InputError:
    """Say that a method or a setting cannot do without an encoder."""
    return InputError(f"{what} needs an encoder. Add one, as in encoder={RECOMMENDED}.")


def _parse_mix(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return abs(float(text))  # not -0.0
    except ValueError:
        pass
    raise InputError(f"mix must be from 0, for TF-IDF alone, to 1, but it is {text}.")
