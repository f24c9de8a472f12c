"""What a user can say about how a file is read."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields

from mlbench.errors import InputError, unknown_name
from mlbench.wording import option


@dataclass(frozen=True)
class Reading:
    """The options of `load_dataset`, which describes them. `labels` is text, or some names."""

    labels: str | tuple[str, ...] | None = None
    drop: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None

    @classmethod
    def of(
        cls,
        labels: int | str | Sequence[str] | None,
        drop: str | Sequence[str],
        header: bool | None,
        decimal: str | None,
    ) -> "Reading":
        """Take the forms that Python and YAML allow."""
        dropped = _listed(() if drop is None else drop)
        return cls(
            None if labels is None else _listed(labels) or str(labels),
            (str(drop),) if dropped is None else dropped,
            header,
            decimal,
        )

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise unknown_name("decimal mark", str(self.decimal), ["point", "comma"])

    @property
    def tag_column(self) -> str | None:
        """The name of the column of tags, if the labels are given as one."""
        is_tags = isinstance(self.labels, str) and self.labels.lower().startswith("tags:")
        return str(self.labels)[len("tags:") :] if is_tags else None

    def refuse_all_but(self, where: object, kind: str, *allowed: str) -> None:
        """Refuse any other option that was given, since it would do nothing."""
        for each in fields(self):
            if each.name not in allowed and getattr(self, each.name) != each.default:
                raise InputError(
                    f"{where}: {option(each.name)} does not apply to {kind}. Leave it out."
                )


def _listed(value: object) -> tuple[str, ...] | None:
    """Return the names in any collection of them, or None for a single value."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return None
    return tuple(map(str, value))
