"""What a method sees of a dataset: which columns, and through which encoder."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError, unknown_name
from mlbench.data.readers.tables.columns import bare, name_finder
from mlbench.data.schema import Schema
from mlbench.estimator.text_rows import MIX, needs_only_text
from mlbench.solvers.pretrained.encoder import RECOMMENDED, Encoder, needs_download

# Every method takes these settings.
INPUT_SETTINGS = "columns", "encoder", MIX
# With this in front, they cannot be taken for an estimator's own parameters of the same names.
INPUT_PREFIX = "input-"
# A name in single quotes may hold the marks that otherwise separate names, values and settings.
QUOTED = r"'.+?'(?=\s*(?:[,+]|$))"

_ENCODER_ENTRY = re.compile(r"<encoder (.+)>", re.DOTALL)


@dataclass(frozen=True)
class Inputs:
    """The settings that shape a method's features. Those left out have their usual meaning.

    Attributes
    ----------
    columns : tuple of str
        The only columns that it sees, as the user named them, sorted.
    encoder : str or None
        The name or the folder of a pretrained encoder, through which it also sees the text. It is
        safe to share, so a folder that is far from the working one has a private name.
    mix : float or None
        The share of the text's weight that the encoder's vectors get, if it is not to be tuned.
    source : str or None
        The name or the path by which this machine loads the encoder.
    """

    columns: tuple[str, ...] = ()
    encoder: str | None = None
    mix: float | None = None
    source: str | None = field(default=None, compare=False)

    @classmethod
    def parse(cls, texts: Mapping[str, str]) -> "Inputs":
        """Read the settings' values as they were typed."""
        for key, text in texts.items():
            if "|" in re.sub(QUOTED, "", text):
                raise InputError(
                    f"'{key}' takes no candidates. Give each value to a separate method, as an "
                    "experiment file's sweep does."
                )
        columns = _parse_columns(texts["columns"]) if "columns" in texts else ()
        mix = _parse_mix(texts[MIX]) if texts.get(MIX, "tune") != "tune" else None
        if "encoder" not in texts:
            return cls(columns, mix=mix)
        source = _unquoted(texts["encoder"])
        from mlbench.data.places import shareable_name  # slow to import

        return cls(columns, shareable_name(source), mix, source)

    def spelt(self) -> dict[str, str]:
        """Write the settings that were given, each in its one spelling."""
        texts = {}
        if self.columns:
            texts["columns"] = "+".join(map(quoted, self.columns))
        if self.encoder:
            from mlbench.data.places import without_digest  # slow to import

            texts["encoder"] = quoted(without_digest(self.encoder))
        if self.mix is not None:
            texts[MIX] = str(self.mix).removesuffix(".0")
        return texts

    def looking_in(self, folder: Path) -> "Inputs":
        """Prefer an encoder's folder that lies in this one, as beside an experiment file."""
        if self.source is None or not (folder / self.source).is_dir():
            return self
        return replace(self, source=str(folder / self.source))

    def columns_in(self, schema: Schema) -> list[str]:
        """Return the exact names of the chosen columns. If none were chosen, the list is empty.

        A name may be in another case. It may also stand for a whole vector, or for all the columns
        of a nested object, as `user` does for `user.age`.
        """
        if not self.columns:
            return []
        present = [*schema.texts, *schema.names]
        written = [*schema.texts, *schema.as_written(schema.names)]
        known = [*present, *written]
        find = name_finder(known)
        names = []
        for wanted in self.columns:
            position = find(wanted)
            if position is not None:
                names += schema.with_places([known[position]])
                continue
            nested = [name for name in present if bare(name).startswith(f"{bare(wanted)}.")]
            if not nested:
                raise unknown_name("feature column", wanted, written, most=20)
            names += nested
        return names

    def needs_download(self) -> bool:
        """Tell whether it has an encoder that has yet to be fetched."""
        return self.encoder is not None and needs_download(self.source or self.encoder)

    # Cached, so that the weights are looked for once, and a worker knows which ones were meant.
    @cached_property
    def found_encoder(self) -> Encoder | None:
        """The encoder, which is downloaded if need be."""
        return None if self.encoder is None else Encoder.find(self.source or self.encoder)

    @property
    def used_encoder(self) -> Encoder | None:
        """The encoder, unless its vectors were given no weight."""
        return None if self.mix == 0 else self.found_encoder

    def hashes(self) -> dict[str, str]:
        """Return the entry that any encoder has in a record's `code`."""
        found = self.found_encoder
        return {f"<encoder {self.encoder}>": found.sha256} if found else {}


def encoder_named(entry: str) -> str | None:
    """Return the encoder's name if this key of a record's `code` stands for an encoder."""
    match = _ENCODER_ENTRY.fullmatch(entry)
    return match[1] if match else None


def input_keys(estimator: Any) -> dict[str, str]:
    """Say what each of the settings is called for this estimator, whose own keep their names."""
    own = set(estimator.get_params())
    if needs_only_text(estimator):  # its `encoder` is the very same setting
        own.discard("encoder")
    return {name: INPUT_PREFIX + name if name in own else name for name in INPUT_SETTINGS}


def lack_of_encoder(what: str) -> InputError:
    """Say that a method or a setting cannot do without an encoder."""
    return InputError(f"{what} needs an encoder. Add one, as in encoder={RECOMMENDED}.")


def quoted(name: str) -> str:
    """Put a column's or an encoder's name in quotes, if it would otherwise be cut up."""
    return f"'{name}'" if set(name) & set("+,|") or name.startswith("'") else name


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(QUOTED, text) else text


def _parse_columns(text: str) -> tuple[str, ...]:
    written = re.findall(rf"(?:^|\+)\s*({QUOTED}|[^+]*)", text)
    names = {_unquoted(name.strip()) for name in written}
    if "" in names:
        raise InputError(
            "give the columns as columns=A+B. Put a name that holds a plus in single quotes."
        )
    return tuple(sorted(names))


def _parse_mix(text: str) -> float:
    try:
        if 0 <= float(text) <= 1:
            return abs(float(text))  # not -0.0
    except ValueError:
        pass
    raise InputError(f"mix must be from 0, for TF-IDF alone, to 1, but it is {text}.")
