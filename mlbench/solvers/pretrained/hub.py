"""Getting a pretrained model's files, from Hugging Face or a folder, and telling them apart."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import file_sha256


def require_extra(extra: str, modules: Sequence[str], purpose: str) -> None:
    """Refuse to go on unless an extra's modules are installed. `purpose` is a plural noun."""
    lacking = [name for name in modules if not find_spec(name)]
    if lacking:
        raise InputError(
            f"{purpose} need {', '.join(lacking)}. Install mlbench with its {extra} extra: "
            f"in its folder, run pip install '.[{extra}]'."
        )


def download(repository: str, remedy: str, **options: Any) -> Path:
    """Return the folder of a repository's files. `options` are those of `snapshot_download`."""
    from huggingface_hub import snapshot_download

    with explaining(f"Cannot get {repository} from Hugging Face", remedy):
        return Path(snapshot_download(repository, **options))


def fingerprint(files: Iterable[Path]) -> str:
    """Hash the contents of a model's files, in this order."""
    hashes = []
    for file in files:
        status = file.stat()
        hashes.append(_hash_of_version(file.resolve(), status.st_size, status.st_ctime_ns))
    return hashlib.sha256("".join(hashes).encode()).hexdigest()


@cache
def _hash_of_version(file: Path, size: int, changed: int) -> str:
    """Weights are large, so a process reads them again only if they have changed."""
    return file_sha256(file)


def silence_transformers() -> None:
    """Stop the library's own progress bars and advice, which are not addressed to our users."""
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()


@contextmanager
def explaining(failure: str, remedy: str) -> Iterator[None]:
    """Turn any error within the block into one message, with its cause between the two texts."""
    try:
        yield
    except Exception as error:  # these libraries share no kind of error
        cause = next(filter(None, str(error).splitlines()), type(error).__name__)
        raise InputError(f"{failure} ({cause[:200].rstrip('.')}). {remedy}") from None
