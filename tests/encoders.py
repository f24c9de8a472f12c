"""A tiny encoder with random weights, and texts to try it on, so that tests need no download."""

import numpy as np
import pandas as pd
import pytest

TOPICS = {
    "card": ["card", "pin", "stolen", "contactless"],
    "loan": ["loan", "interest", "borrow", "mortgage"],
    "travel": ["abroad", "flight", "currency", "hotel"],
}
FILLERS = ["please", "my", "the", "help", "today", "about", "need", "with", "query", "passage"]
WINDOW = 24


def require_text_extra():
    pytest.importorskip("sentence_transformers", reason="needs the extra `text`")


def save_tiny_encoder(folder, seed=0, pooling="mean", prompts=None):
    """Write a one-layer BERT as sentence-transformers saves it, and return its folder."""
    require_text_extra()
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer.modules import Pooling, Transformer
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *FILLERS]
    words += [word for topic in TOPICS.values() for word in topic]
    config = BertConfig(
        vocab_size=len(words),
        hidden_size=32,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=32,
        max_position_embeddings=WINDOW,
    )
    torch.manual_seed(seed)
    plain = folder.with_name(f"{folder.name}-transformer")
    BertModel(config).save_pretrained(plain)
    BertTokenizer(vocab={word: at for at, word in enumerate(words)}).save_pretrained(plain)
    modules = [Transformer(str(plain), max_seq_length=WINDOW), Pooling(32, pooling)]
    model = SentenceTransformer(modules=modules, prompts=prompts, device="cpu")
    model.save(str(folder), create_model_card=False)
    return folder


def tickets(n_rows=150, seed=0):
    """Make a table whose `body` gives its `tags` away, and whose `age` says nothing."""
    random = np.random.default_rng(seed)
    rows = []
    for _ in range(n_rows):
        tags = sorted(random.choice(list(TOPICS), random.integers(1, 3), replace=False))
        words = [*random.choice(FILLERS, 5), *(random.choice(TOPICS[tag]) for tag in tags)]
        rows.append((" ".join(random.permutation(words)), random.normal(40, 9), ";".join(tags)))
    return pd.DataFrame(rows, columns=["body", "age", "tags"])
