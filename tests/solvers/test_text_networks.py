"""Each kind of model that sentence-transformers loads, in a tiny form."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

from mlbench import FineTune, InputError
from mlbench.solvers.pretrained import devices
from mlbench.solvers.pretrained.encoder import Encoder
from mlbench.solvers.pretrained.network import TextNetwork
from tests.encoders import save_tiny_encoder, tickets

pytestmark = pytest.mark.slow
TEXTS = ["", "card", *tickets(30)["body"]]
KINDS = "plain", "cls", "dense", "prompt", "truncated", "static", "router", "rotary"


@pytest.fixture(scope="module")
def tiny(tmp_path_factory):
    return save_tiny_encoder(tmp_path_factory.mktemp("encoders") / "tiny")


@pytest.fixture
def copy(tiny):
    return Path(shutil.copytree(tiny, "copy"))


@pytest.fixture
def exact(monkeypatch):
    monkeypatch.setattr(devices, "has_quick_bfloat16", lambda device: False)


def save(kind, tiny):
    """Write a model of this kind, and return its folder."""
    import torch
    from sentence_transformers import SentenceTransformer
    from sentence_transformers.sentence_transformer import modules
    from transformers import AutoTokenizer, LlamaConfig, LlamaModel

    plain = tiny.with_name("tiny-transformer")
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(plain)
    if kind == "plain":
        return plain
    if kind == "rotary":
        sizes = {"hidden_size": 32, "intermediate_size": 32, "num_attention_heads": 2}
        config = LlamaConfig(vocab_size=len(tokenizer), num_hidden_layers=1, **sizes)
        LlamaModel(config).save_pretrained(kind)
        tokenizer.save_pretrained(kind)
        return Path(kind)

    pooling = modules.Pooling(32, "cls" if kind == "cls" else "mean", include_prompt=False)
    parts, options = [modules.Transformer(str(plain)), pooling], {}
    static = modules.StaticEmbedding(tokenizer, embedding_dim=32)
    if kind == "dense":
        parts += [modules.Dense(32, 8), modules.Normalize()]
    elif kind == "prompt":
        options = {"prompts": {"own": "query about "}, "default_prompt_name": "own"}
    elif kind == "truncated":
        options = {"truncate_dim": 8}
    elif kind == "static":
        parts = [static]
    elif kind == "router":
        parts = [modules.Router.for_query_document([static], parts)]
    SentenceTransformer(modules=parts, device="cpu", **options).save(kind, create_model_card=False)
    return Path(kind)


def reference(folder, texts, **options):
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(folder), device="cpu", local_files_only=True).float()
    return model.encode(texts, normalize_embeddings=True, **options)


def unpacked(files, folder):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        content.tofile(folder / name)
    return folder


@pytest.mark.parametrize("kind", KINDS)
def test_it_encodes_as_sentence_transformers_does_frozen_and_fine_tuned(tiny, kind, monkeypatch):
    folder = save(kind, tiny)
    frozen = reference(folder, TEXTS)
    for is_quick, tolerance in ((True, 0.02), (False, 1e-5)):
        monkeypatch.setattr(devices, "has_quick_bfloat16", lambda device, answer=is_quick: answer)
        assert TextNetwork(folder, kind).embed(TEXTS) == pytest.approx(frozen, abs=tolerance)

    Y = [["card" in text, "loan" in text] for text in TEXTS]
    tagger = FineTune(str(folder), epochs=2, learning_rate=0.01).fit(TEXTS, Y)
    tuned = reference(unpacked(tagger.files_, Path("tuned")), TEXTS)
    assert np.abs(tuned - frozen).max() > 0.001
    expected = tuned @ tagger.coef_.T + tagger.intercept_
    assert tagger.decision_function(TEXTS) == pytest.approx(expected, abs=1e-4)
    assert Encoder.find(str(folder)).n_trained_weights() >= 0


def test_the_prompt_for_classification_comes_before_the_others(tiny, exact):
    prompts = {"document": "passage ", "Classification": "query "}
    folder = save_tiny_encoder(Path("prompted"), prompts=prompts)
    expected = reference(folder, TEXTS, prompt="query ")
    assert TextNetwork(folder, "it").embed(TEXTS) == pytest.approx(expected, abs=1e-5)


def test_a_table_of_words_reads_a_long_text_at_once(tiny, exact):
    folder, long = save("static", tiny), [" ".join(TEXTS * 9)]
    assert TextNetwork(folder, "it").embed(long) == pytest.approx(reference(folder, long), abs=1e-5)


def test_rotary_positions_are_not_rounded(tiny, monkeypatch):
    monkeypatch.setattr(devices, "has_quick_bfloat16", lambda device: True)
    model = TextNetwork(save("rotary", tiny), "it").module.transformers_model
    types = model.norm.weight.dtype, model.rotary_emb.inv_freq.dtype
    assert list(map(str, types)) == ["torch.bfloat16", "torch.float32"]


def drop_weights(folder, part):
    from safetensors.numpy import load, save_file

    path = folder / "model.safetensors"
    weights = load(path.read_bytes())
    save_file({name: each for name, each in weights.items() if part not in name}, path)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("part", ["attention.self.key.weight", "embeddings.LayerNorm.bias"])
def test_a_model_that_lacks_weights_is_refused(copy, part):
    drop_weights(copy, part)
    with pytest.raises(InputError, match=f"its weights lack .*{part}"):
        TextNetwork(copy, "it")


def test_only_a_pooler_that_is_not_used_may_be_absent(tiny, copy):
    drop_weights(copy, "pooler")
    assert (TextNetwork(copy, "it").embed(TEXTS) == TextNetwork(tiny, "it").embed(TEXTS)).all()
    output = {"text": {"method": "forward", "method_output_name": "pooler_output"}}
    edit(copy / "sentence_bert_config.json", modality_config=output)
    with pytest.raises(InputError, match="its weights lack pooler"):
        TextNetwork(copy, "it")


def test_a_model_that_lacks_its_tokeniser_is_refused(copy):
    (copy / "tokenizer.json").unlink()
    with pytest.raises(InputError, match="Cannot load it as a text encoder"):
        TextNetwork(copy, "it")


def test_the_code_that_a_configuration_names_is_never_run(copy):
    (copy / "own.py").write_text("open('ran', 'w').close()")
    own = {"AutoConfig": "own.Config", "AutoModel": "own.Model"}
    edit(copy / "config.json", auto_map=own)
    edit(copy / "tokenizer_config.json", auto_map={"AutoTokenizer": ["own.Words", None]})
    edit(copy / "sentence_bert_config.json", model_args={"trust_remote_code": True})
    TextNetwork(copy, "it")  # Transformers has a BERT of its own
    edit(copy / "config.json", model_type="own")
    with pytest.raises(InputError, match="without code of its own"):
        TextNetwork(copy, "it")
    assert not Path("ran").exists()
