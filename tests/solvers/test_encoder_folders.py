"""What is read of an encoder's folder before any library loads it."""

import json
from pathlib import Path

import pytest

from mlbench import InputError
from mlbench.solvers.pretrained.folders import hash_of, require_safe
from tests.writers import write


def modules(**kinds):
    listed = [{"path": path, "type": f"sentence_transformers.{k}"} for path, k in kinds.items()]
    return json.dumps(listed)


def shards(*names):
    return {"model.safetensors.index.json": json.dumps({"weight_map": dict(enumerate(names))})}


FILES = {
    "modules.json": modules(dense="Dense", router="Router"),
    "config.json": "{}",
    "model.safetensors": "weights",
    "tokenizer.json": "{}",
    "tokenizer_config.json": '{"cls_token": "[CLS]"}',
    "dense/config.json": "{}",
    "dense/model.safetensors": "dense",
    "router/router_config.json": '{"types": {"query": "sentence_transformers.Dense"}}',
    "router/query/model.safetensors": "query",
}


def hash_with(changes):
    folder = Path(f"encoder{len(list(Path().iterdir()))}")
    return hash_of(write(folder, FILES | changes), "it")


@pytest.mark.parametrize(
    "changes",
    [
        {"model.safetensors": "other"},
        {"config.json": '{"hidden_act": "relu"}'},
        {"config_sentence_transformers.json": '{"prompts": {}}'},
        {"sentence_bert_config.json": '{"do_lower_case": true}'},
        {"tokenizer.json": "[]"},
        {"tokenizer_config.json": "{}"},
        {"added_tokens.json": '{"new": 9}'},
        {"special_tokens_map.json": '{"cls_token": "[SEP]"}'},
        {"chat_template.jinja": "{{ messages }}"},
        {"dense/config.json": '{"bias": false}'},
        {"dense/model.safetensors": "other"},
        {"router/query/model.safetensors": "other"},
        {"router/query/vocab.txt": "word"},
        shards("model.safetensors"),
    ],
    ids=lambda changes: next(iter(changes)),
)
def test_the_hash_covers_what_decides_the_vectors(changes):
    assert hash_with(changes) != hash_with({})


def test_the_hash_covers_nothing_else():
    others = {
        "README.md": "A card",
        "data_config.json": "{}",
        "pytorch_model.bin": "a copy",
        "vocab.txt": "superseded",
        "special_tokens_map.json": '{"cls_token": {"content": "[CLS]"}}',
        "checkpoint-1/model.safetensors": "earlier",
    }
    assert hash_with(others) == hash_with({})
    require_safe(write(Path("whole"), FILES | others), "it")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model.safetensors": None, "pytorch_model.bin": ""}, "pickles"),
        (
            {
                "dense/model.safetensors": None,
                "dense/other.safetensors": "",
                "dense/pytorch_model.bin": "",
            },
            "pickles",
        ),
        ({"router/query/model.safetensors": None, "router/query/pytorch_model.bin": ""}, "pickles"),
        (shards("a.safetensors", "b.bin"), "pickles"),
        (shards("../a.safetensors"), "outside its folder"),
        ({"modules.json": modules(**{"../dense": "Dense"})}, "outside its folder"),
        ({"modules.json": modules(**{"/dense": "Dense"})}, "outside its folder"),
        ({"modules.json": '[{"path": "", "type": "own.Module"}]'}, "own code is never run"),
        ({"router/router_config.json": '{"types": {"q": "own.Module"}}'}, "own code is never run"),
        ({"config.json": '{"transformers_weights": "adapter_model.bin"}'}, "transformers_weights"),
        ({"config.json": '{"_attn_implementation": "own/kernel"}'}, "_attn_implementation"),
        ({"sentence_bert_config.json": '{"model_args": {"gguf_file": "a"}}'}, "gguf_file"),
        ({"sentence_bert_config.json": '{"tokenizer_name_or_path": "a"}'}, "tokenizer_name_or"),
        ({"adapter_config.json": '{"base_model_name_or_path": "a"}'}, "base_model_name_or_path"),
        ({"modules.json": "[1"}, "Cannot read the files of it"),
        ({"modules.json": "[{}]"}, "Cannot read the files of it"),
        (dict.fromkeys(FILES) | {"notes.txt": ""}, "no weights"),
    ],
)
def test_a_model_that_needs_a_pickle_code_or_other_files_is_refused(changes, message):
    files = {name: content for name, content in (FILES | changes).items() if content is not None}
    with pytest.raises(InputError, match=message):
        require_safe(write(Path("encoder"), files), "it")
