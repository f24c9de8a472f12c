"""Getting a pretrained model's files, from Hugging Face or a folder, and telling them apart."""

import hashlib
import json
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import expand_home, file_sha256

# A repository is NAME or OWNER/NAME, and each part starts with a letter, a digit or an underscore.
_REPOSITORY = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")


class PretrainedError(InputError):
    """A pretrained network cannot be had or run here. A model that needs it may well be sound."""


def require_extra(extra: str, modules: Sequence[str], purpose: str) -> None:
    """Refuse to go on unless an extra's modules are installed. `purpose` is a plural noun."""
    lacking = [name for name in modules if not find_spec(name)]
    if lacking:
        raise PretrainedError(
            f"{purpose} need {', '.join(lacking)}. Install mlbench with its {extra} extra: "
            f"in its folder, run pip install '.[{extra}]'."
        )


def folder_named(name: str) -> Path | None:
    """Return the folder that a name means, or None for a repository. A wrong path is refused."""
    path = expand_home(name)
    if os.path.isdir(path):  # noqa: PTH112 (Path's own method fails on a very long name)
        return path
    if os.path.isfile(path):  # noqa: PTH113
        raise PretrainedError(f"{name} is a file. Give the folder that holds the whole model.")
    if not _REPOSITORY.fullmatch(name) or ("/" in name and path.parent.is_dir()):
        raise PretrainedError(
            f"There is no folder {name}. Check the path, or give a model's name on Hugging Face."
        )
    return None


def download(repository: str, remedy: str, **options: Any) -> Path:
    """Return the folder of a repository's files. `options` are those of `snapshot_download`.

    If Hugging Face does not answer, an earlier download will do.
    """
    from huggingface_hub import snapshot_download, utils

    with explaining(f"Cannot get {repository} from Hugging Face", remedy), ExitStack() as after:
        earlier = downloaded(repository, **options)
        try:
            _ask_for(repository, options.get("revision"))
        except Exception:
            if earlier:
                return earlier
            raise
        # Otherwise every command would show a bar for files that are here already.
        if earlier and not utils.are_progress_bars_disabled():
            utils.disable_progress_bars()
            after.callback(utils.enable_progress_bars)
        return Path(snapshot_download(repository, **options))


def downloaded(repository: str, **options: Any) -> Path | None:
    """Return the folder of an earlier `download`, if there is one, and use no network."""
    from huggingface_hub import snapshot_download

    with suppress(OSError, ValueError):
        return Path(snapshot_download(repository, local_files_only=True, **options))
    return None


def _ask_for(repository: str, revision: str | None) -> None:
    """Fail soon if it cannot be had. `snapshot_download` waits for ever for a silent server."""
    from huggingface_hub import constants, errors, model_info

    try:
        model_info(repository, revision=revision, timeout=constants.HF_HUB_ETAG_TIMEOUT)
    except errors.RepositoryNotFoundError:
        raise ValueError("there is no such model, or it needs a token") from None
    except errors.OfflineModeIsEnabled:
        raise ValueError("it was never downloaded, and HF_HUB_OFFLINE is set") from None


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


def require_all_weights(absent: Iterable[str], uses_pooler: bool = False) -> None:
    """Refuse a network whose files lack these weights, which Transformers fills at random."""
    needed = sorted(name for name in absent if uses_pooler or "pooler" not in name)
    if needed:
        raise ValueError(f"its weights lack {needed[0]}")


def json_in(path: Path) -> Any:
    """Read a file of a model's configuration. One that is absent says nothing."""
    return json.loads(path.read_bytes()) if path.exists() else {}


@contextmanager
def explaining(failure: str, remedy: str) -> Iterator[None]:
    """Turn any error within the block into one message, with its cause between the two texts."""
    try:
        yield
    except PretrainedError:
        raise
    except Exception as error:  # these libraries share no kind of error
        cause = next(filter(None, str(error).splitlines()), type(error).__name__)
        raise PretrainedError(f"{failure} ({cause[:200].rstrip('.')}). {remedy}") from None
