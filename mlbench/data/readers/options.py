"""What a user can say about how a file is read."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from mlbench._utils.errors import InputError, unknown_name
from mlbench._utils.wording import option

DATE_ORDERS = ("day-first", "month-first")
# Those that every table of named columns takes, in a file or a DataFrame.
TABLE_OPTIONS = ("labels", "drop", "decimal", "text", "group", "time", "tag_separator", "dates")
# Those that every format takes, since they only allow something.
PERMISSIONS = ("keep_unknown", "keep")


@dataclass(frozen=True)
class Reading:
    """The options of `load_dataset`, which describes them. `labels` is text, or some names."""

    labels: str | tuple[str, ...] | None = None
    drop: tuple[str, ...] = ()
    header: bool | None = None
    decimal: str | None = None
    text: tuple[str, ...] = ()
    group: str | None = None
    time: str | None = None
    tag_separator: str | None = None
    dates: str | None = None
    keep_unknown: bool = False
    keep: tuple[str, ...] = ()
    independent: bool = False

    @classmethod
    def of(cls, **given: Any) -> "Reading":
        """Take the forms that Python and YAML allow. None stands for an option not given."""
        options = {name: value for name, value in given.items() if value is not None}
        if "labels" in options:
            options["labels"] = _listed(options["labels"]) or str(options["labels"])
        for name in options.keys() & {"drop", "text", "keep"}:
            listed = _listed(options[name])
            options[name] = (str(options[name]),) if listed is None else listed
        for name in options.keys() & {"group", "time", "tag_separator"}:
            options[name] = str(options[name])
        return cls(**options)

    @classmethod
    def among(cls, settings: Mapping[str, Any]) -> "Reading":
        """Take the options of reading from settings that have others too."""
        return cls.of(**{each.name: settings.get(each.name) for each in fields(cls)})

    def __post_init__(self) -> None:
        if self.decimal not in (None, "point", "comma"):
            raise unknown_name("decimal mark", str(self.decimal), ["point", "comma"])
        if self.dates not in (None, *DATE_ORDERS):
            raise unknown_name("order of dates", str(self.dates), DATE_ORDERS)
        for name in ("keep_unknown", "independent"):
            if getattr(self, name) not in (True, False):
                raise InputError(f"{name} must be True or False, not {getattr(self, name)!r}.")
        if self.tag_separator == "":
            raise InputError(f"{option('tag-separator')} is empty. Give what parts the tags.")

    def given(self) -> dict[str, Any]:
        """Return the options that are not at their defaults, by name."""
        values = ((each, getattr(self, each.name)) for each in fields(self))
        return {each.name: value for each, value in values if value != each.default}

    @property
    def tag_column(self) -> str | None:
        """The name of the column of tags, if the labels are given as one."""
        is_tags = isinstance(self.labels, str) and self.labels.lower().startswith("tags:")
        return str(self.labels)[len("tags:") :] if is_tags else None

    def refuse_all_but(self, where: object, kind: str, *allowed: str) -> None:
        """Refuse any other option that was given, since it would do nothing."""
        for name in self.given():
            if name not in (*allowed, "independent"):  # the rows of any dataset may be so
                spelt = option(name.replace("_", "-"))
                raise InputError(f"{where}: {spelt} does not apply to {kind}. Leave it out.")


def about_unknown() -> str:
    """Say what can be done about a label that is missing."""
    return (
        f"Fill it in or remove the row, or give {option('keep-unknown', True)} to leave such "
        "labels out of training and scoring."
    )


def _listed(value: object) -> tuple[str, ...] | None:
    """Return the names in any collection of them, or None for a single value."""
    if isinstance(value, str) or not isinstance(value, Iterable):
        return None
    return tuple(map(str, value))
