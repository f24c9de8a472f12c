"""A loaded encoder of text, which reads a long text in windows and short ones many at a time."""

import logging
import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from mlbench._utils.arrays import Array
from mlbench._utils.errors import InputError
from mlbench._utils.files.writing import write_file
from mlbench.solvers.pretrained import devices, hub
from mlbench.solvers.pretrained.folders import require_safe
from mlbench.solvers.threads import blocks, thread_count

# Attention costs the square of a window's length, so a model that takes more gets no more.
_LONGEST_WINDOW = 512
# A window may be cut within a word, whose pieces can then be a few tokens more.
_SPARE_TOKENS = 4
# A processor is quickest on batches that stay in its cache, and a GPU on large ones.
_BATCH_TOKENS, _BATCH_TOKENS_ON_GPU = 1024, 16_384
# A tokeniser's output takes hundreds of bytes a token, so it is not held for all the rows.
_TOKENISED_AT_ONCE = 1024
# The names under which models list the prompt for such texts as ours, from the most apt.
_PROMPTS = "classification", "document", "passage"


def require_text_extra() -> None:
    """Refuse to go on unless the libraries for text encoders are installed."""
    hub.require_extra("text", ("torch", "sentence_transformers"), "Pretrained encoders")


@dataclass(frozen=True)
class Windows:
    """Pieces of some texts. Each has its number of tokens, and the position of its owner."""

    texts: list[str]
    lengths: Array
    owners: Array


class TextNetwork:
    """A model of sentence-transformers, with its own pooling and prompt, on the best device.

    `name` is for messages. Unless it is `for_training`, its weights are in the device's quickest
    precision.
    """

    def __init__(self, folder: Path, name: str, for_training: bool = False) -> None:
        require_text_extra()
        require_safe(folder, name)
        import torch
        from sentence_transformers import SentenceTransformer

        hub.silence_transformers()
        logging.getLogger("sentence_transformers").setLevel(logging.ERROR)
        self.name = name
        self.device = devices.usable_device(
            "auto", "To do without it, set CUDA_VISIBLE_DEVICES to -1."
        )
        self.uses_bfloat16 = devices.has_quick_bfloat16(self.device)
        dtype = torch.bfloat16 if self.uses_bfloat16 and not for_training else torch.float32
        options: dict[str, Any] = {"use_safetensors": True, "weights_only": True}
        if for_training and self.device == "cpu":  # the fused kind is slow to differentiate there
            options["attn_implementation"] = "eager"

        remedy = "It must be whole, and load in sentence-transformers without code of its own."
        with hub.explaining(f"Cannot load {name} as a text encoder", remedy):
            self.module = SentenceTransformer(
                str(folder),
                device="cpu",
                local_files_only=True,
                trust_remote_code=False,
                model_kwargs=options,
            )
            _require_whole(self.module)
            _convert(self.module.eval(), dtype)
            self.prompt = _prompt_of(self.module)
            self.width = self.embed(["A first text."]).shape[1]

    @classmethod
    def from_files(cls, files: Mapping[str, Array], name: str) -> "TextNetwork":
        """Load what `to_files` gave."""
        # Some systems cannot delete weights that are still mapped into memory.
        with tempfile.TemporaryDirectory(prefix="mlbench-", ignore_cleanup_errors=True) as place:
            folder = Path(place).resolve()
            contents = {(folder / path).resolve(): content for path, content in files.items()}
            for path, content in contents.items():
                if folder not in path.parents or not contents.keys().isdisjoint(path.parents):
                    raise ValueError(f"'{path.name}' is no file within the encoder's folder")
                write_file(path, content.tobytes())
            return cls(folder, name)

    def to_files(self) -> dict[str, Array]:
        """Round the weights to bfloat16, and return the bytes of each of the model's files."""
        import torch

        devices.release_gpu()
        _convert(self.module, torch.bfloat16)
        with tempfile.TemporaryDirectory(prefix="mlbench-") as place:
            self.module.save(place, create_model_card=False)
            paths = sorted(path for path in Path(place).rglob("*") if path.is_file())
            return {
                path.relative_to(place).as_posix(): np.fromfile(path, np.uint8) for path in paths
            }

    @devices.explaining_full_gpu()
    def embed(self, texts: Sequence[str]) -> Array:
        """Return each text's vector, of unit length: the mean of its windows', by their lengths."""
        import torch

        limit_threads()
        devices.place(self.module, self.device)
        with torch.inference_mode():
            vectors = self.pooled(self.windows(texts)).cpu().numpy()
        if not np.isfinite(vectors).all():
            raise InputError(f"{self.name} gave NaN or infinite values. Choose another encoder.")
        return vectors

    def windows(self, texts: Sequence[str]) -> Windows:
        """Cut each text that is too long for the model into the fewest windows of like length."""
        # Half of a surrogate pair, which JSON can hold, is no text to a tokeniser.
        texts = [text.encode(errors="replace").decode() for text in texts]
        pieces, lengths, owners = [], [], []
        for owner, starts in enumerate(self._starts_of_tokens(texts)):
            n_windows = 1
            if len(starts) > self._room:
                n_windows = math.ceil(len(starts) / max(self._room - _SPARE_TOKENS, 1))
            firsts = [len(starts) * window // n_windows for window in range(n_windows)]
            cuts = [0, *(starts[token] for token in firsts[1:]), len(texts[owner])]
            pieces += [texts[owner][start:end] for start, end in pairwise(cuts)]
            lengths += [self._overhead + b - a for a, b in pairwise([*firsts, len(starts)])]
            owners += [owner] * n_windows
        return Windows(pieces, np.array(lengths).clip(1), np.array(owners))

    def pooled(self, windows: Windows) -> Any:
        """Return a tensor with a unit vector for each owner. The owners are numbered from 0."""
        import torch

        batches = list(self._batches(windows.lengths))
        vectors = torch.cat([self._forward([windows.texts[at] for at in part]) for part in batches])
        order = np.concatenate(batches)
        weights = torch.as_tensor(windows.lengths[order, None], device=self.device)
        owners = torch.as_tensor(windows.owners[order], device=self.device)
        sums = vectors.new_zeros(windows.owners.max() + 1, vectors.shape[1])
        return torch.nn.functional.normalize(sums.index_add(0, owners, weights * vectors))

    def _forward(self, texts: list[str]) -> Any:
        from sentence_transformers.util import batch_to_device

        features = batch_to_device(self.module.preprocess(texts, self.prompt), self.device)
        return self.module(features)["sentence_embedding"][:, : self.module.truncate_dim].float()

    def _batches(self, lengths: Array) -> Iterator[Array]:
        """Group windows of like length, so that little of a batch is padding."""
        most_tokens = _BATCH_TOKENS * thread_count()
        if self.device != "cpu":
            most_tokens = _BATCH_TOKENS_ON_GPU
        waiting = np.argsort(-lengths, kind="stable")
        while len(waiting):
            count = max(most_tokens // lengths[waiting[0]], 1)
            yield waiting[:count]
            waiting = waiting[count:]

    def _starts_of_tokens(self, texts: list[str]) -> Iterator[list[int]]:
        """Yield where each token of each text starts. Some tokenisers cannot tell."""
        if not getattr(self.module.tokenizer, "is_fast", False):
            # Few languages need more than a token for every three characters.
            yield from (list(range(0, len(text), 3)) for text in texts)
            return
        for part in blocks(len(texts), _TOKENISED_AT_ONCE):
            found = self.module.tokenizer(
                texts[part], add_special_tokens=False, return_offsets_mapping=True, verbose=False
            )
            for offsets in found["offset_mapping"]:
                yield [start for start, _ in offsets]

    @cached_property
    def _overhead(self) -> int:
        """The tokens that every window has: the prompt's, and those that mark its ends."""
        return int(self.module.preprocess([""], self.prompt)["input_ids"].numel())

    @cached_property
    def _room(self) -> float:
        """The most tokens of a text in one window. A table of words' vectors takes any number."""
        longest = math.inf if self.module.transformers_model is None else _LONGEST_WINDOW
        return float(min(self.module.max_seq_length or math.inf, longest)) - self._overhead


def limit_threads() -> None:
    """Hold PyTorch to the threads that the rest of a run may use."""
    import torch

    torch.set_num_threads(thread_count())


def _require_whole(module: Any) -> None:
    """Refuse a model that lacks weights or words. Transformers makes up both, and says nothing."""
    from sentence_transformers.sentence_transformer.modules import Transformer

    for part in module.modules():
        if not isinstance(part, Transformer):
            continue
        # sentence-transformers drops the report of the loading, but what was loaded has this mark.
        weights = part.model.named_parameters()
        absent = [name for name, tensor in weights if not hasattr(tensor, "_is_hf_initialized")]
        hub.require_all_weights(absent, uses_pooler="pooler" in str(part.modality_config))
        if part.tokenizer is None or len(part.tokenizer) <= len(part.tokenizer.all_special_ids):
            raise ValueError("it lacks the files of its tokeniser")


def _convert(module: Any, dtype: Any) -> None:
    """Change the weights' type. Rotary positions keep theirs, as rounding would shift them."""
    exact = {name: buffer for name, buffer in module.named_buffers() if "inv_freq" in name}
    module.to(dtype)
    for name, buffer in exact.items():
        owner, _, attribute = name.rpartition(".")
        setattr(module.get_submodule(owner), attribute, buffer)


def _prompt_of(module: Any) -> str | None:
    """Return the model's prompt for classification, or else its default, or that for documents."""
    by_name = {name.lower(): prompt for name, prompt in module.prompts.items()}
    names = [_PROMPTS[0], (module.default_prompt_name or "").lower(), *_PROMPTS[1:]]
    return next((by_name[name] for name in names if by_name.get(name)), None)
