"""An export in any form becomes a complete model folder, with the weights that were trained."""

import oracle
import pytest
import torch
from safetensors.torch import load_file
from transformers import AutoModel, AutoTokenizer, BertConfig, pipeline

TOKENS = list(b"81 stones, 100 s")
FORMS = {
    "none": "compression='none'",
    "zstd": "compression='zstd'",
    "planes": "compression='planes'",
    "from-base": "delta='base_model'",
    "from-last": "delta='last_full'",
}
SHARDINGS = {"whole": "5GB", "sharded": "30KB"}


@pytest.mark.parametrize("name", oracle.CONFIGS)
def test_every_form_unpacks_to_the_logits_of_the_checkpoint(cairn, name):
    oracle.build(name).save_pretrained(cairn.folder / "base")
    streams = [
        f"checkpoint.{form}-{sharding}={{plugin='hf_export', every={{steps=2}}, "
        f"options={{{options}, max_shard_size='{size}'}}}}"
        for form, options in FORMS.items()
        for sharding, size in SHARDINGS.items()
    ]
    cairn.train("model.from=base", "train.strategy=zero3", *streams, ranks=2)
    logits = cairn.logits("base", "run/state", TOKENS)

    for sharding in SHARDINGS:
        plain = cairn.folder / f"run/none-{sharding}/step-3"
        assert (plain / "model.safetensors.index.json").exists() == (sharding == "sharded")
        assert oracle.logit_error(oracle.load(plain), TOKENS, logits) < 1e-4
        for form in FORMS.keys() - {"none"}:
            cairn.run("unpack", f"run/{form}-{sharding}", "unpacked", "--overwrite")
            assert cairn.contents("unpacked") == cairn.contents(plain), form
    assert torch.equal(cairn.logits("base", "run/from-last-sharded", TOKENS), logits)


@pytest.mark.parametrize("architecture", ["gpt2", "llama", "qwen3"])
def test_a_byte_level_model_generates_text_in_a_pipeline(cairn, architecture):
    cairn.train(f"model={{architecture='{architecture}', layers=1, hidden_size=32, max_positions=32}}")
    export = cairn.folder / "run/export/step-3"
    tokenizer = AutoTokenizer.from_pretrained(export)
    text = "".join(map(chr, range(0x800))) + "  石 🪨 .\n"
    ids = tokenizer(text, verbose=False).input_ids
    assert ids == list(text.encode())
    assert tokenizer.decode(ids) == text

    (result,) = pipeline("text-generation", export)("81 stones")
    assert result["generated_text"].startswith("81 stones")
    assert len(result["generated_text"]) > len("81 stones")


@pytest.mark.parametrize("compression", ["zstd", "planes"])
def test_convert_compresses_a_folder_of_any_architecture(cairn, compression):
    config = BertConfig(vocab_size=99, hidden_size=32, num_hidden_layers=2, num_attention_heads=2, intermediate_size=37)
    AutoModel.from_config(config).to(torch.bfloat16).save_pretrained(cairn.folder / "bert")
    cairn.run("convert", "bert", "packed", "--plugin=hf_export", f"--option=compression={compression}")
    cairn.run("unpack", "packed", "unpacked")

    original, unpacked = (load_file(cairn.folder / name / "model.safetensors") for name in ("bert", "unpacked"))
    torch.testing.assert_close(unpacked, original, rtol=0, atol=0)
    assert AutoModel.from_pretrained(cairn.folder / "unpacked").dtype == torch.bfloat16
