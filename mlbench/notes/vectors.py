"""Notes on columns of vectors."""

from mlbench._utils.wording import counted, first_few, option
from mlbench.notes.note import note


@note("read-as-vectors")
def read_as_vectors(file: str, column: str, width: int) -> str:
    return f"{file}: '{column}' holds vectors, and was read as {counted(width, 'numeric feature')}."


@note("places-leak")
def places_leak(places: list[str]) -> str:
    return (
        f"The labels follow what looks like a row's number or time in a vector: {first_few(places)}"
        ". Take it out of the vectors, and give it a column of its own. If it is a measurement, "
        f"give {option('keep', places[0], quote=True)}."
    )
