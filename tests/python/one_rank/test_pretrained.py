"""cairn.load_weights, cairn.from_pretrained, and the folders that a transformers model exports."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from hub_models import byte_tokenizer, logits, small_gpt2, write_model_folder
from runs import assert_same, config, manifest, save, small_model

import cairn


def export(dir="run", **options):
    return config(dir, plugin="hf_export", options=options)


def all_files():
    return set(Path().rglob("*"))


@pytest.mark.parametrize(
    "settings",
    [config(), config(plugin="ddp_full"), export(), export(compression="planes", max_shard_size="20 kB")],
    ids=["zero_sharded", "ddp_full", "zstd", "planes in shards"],
)
def test_any_checkpoint_opens_as_the_model_with_no_unpacked_copy(settings):
    model = small_gpt2()
    model.generation_config.max_length = 33
    save(model, settings=settings)
    files = all_files()
    loaded = cairn.from_pretrained("run/state")
    assert type(loaded) is transformers.GPT2LMHeadModel
    assert loaded.lm_head.weight is loaded.transformer.wte.weight
    assert loaded.generation_config.max_length == 33
    assert_same(logits(loaded), logits(model))
    assert all_files() == files


def test_a_named_file_opens_with_the_config_beside_it_and_a_part_chooses_its_weights():
    model = small_gpt2()
    model.config.architectures = ["GPT2LMHeadModel"]
    model.config.save_pretrained("model")
    torch.save(model.state_dict(), "model/pytorch_model.bin")
    assert_same(logits(cairn.from_pretrained("model/pytorch_model.bin")), logits(model))

    ema = {"weight": torch.rand(3)}
    torch.save({"model": model.state_dict(), "ema": ema}, "ckpt.pt")
    assert_same(cairn.load_weights("ckpt.pt#ema"), ema)


def test_a_delta_opens_through_its_base():
    write_model_folder("base")
    model = transformers.AutoModelForCausalLM.from_pretrained("base")
    model.transformer.ln_f.bias.data += 1
    save(model, settings=export(delta="base_model", base_model="base"))
    assert manifest()["summary"]["needs"]
    assert_same(logits(cairn.from_pretrained(Path("run/state/latest"))), logits(model))


def test_a_folder_that_transformers_wrote_opens_and_options_reach_the_model():
    write_model_folder("base")
    theirs = transformers.AutoModelForCausalLM.from_pretrained("base", dtype=torch.bfloat16)
    ours = cairn.from_pretrained("base", dtype=torch.bfloat16, resid_pdrop=0.5)
    assert_same(ours.state_dict(), theirs.state_dict())
    assert ours.config.resid_pdrop == 0.5


def test_a_model_with_buffers_and_tied_biases_exports_a_folder_that_transformers_loads():
    sizes = {"hidden_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2, "intermediate_size": 8}
    model = transformers.BertForMaskedLM(transformers.BertConfig(vocab_size=30, **sizes))
    torch.nn.init.normal_(model.cls.predictions.bias)
    save(model, settings=export(compression="none"))
    for loaded in (
        transformers.AutoModelForMaskedLM.from_pretrained("run/state/latest"),
        cairn.from_pretrained("run/state"),
    ):
        assert_same(logits(loaded), logits(model))


@pytest.mark.parametrize("load", [transformers.AutoModelForCausalLM.from_pretrained, cairn.from_pretrained])
def test_an_export_has_the_tokenizer_that_the_model_came_with(load):
    write_model_folder("base")
    save(torch.compile(load("base")), settings=export(compression="none"))
    tokenizer = transformers.AutoTokenizer.from_pretrained("run/state/latest")
    assert tokenizer("Cairn").input_ids == byte_tokenizer()("Cairn").input_ids


def test_a_tokenizer_that_is_given_or_loaded_takes_the_place_of_that_one():
    write_model_folder("base")
    tokenizer = byte_tokenizer()
    tokenizer.add_tokens(["Cairn"])
    save(cairn.from_pretrained("base"), tokenizer=tokenizer, settings=export(compression="none"))
    with cairn.Checkpointer(export("second", compression="none")) as checkpoints:
        checkpoints.track("default", cairn.from_pretrained("base"))
        checkpoints.resume()
        checkpoints.load_weights("run/state")
    for folder in ("run/state/latest", "second/state/latest"):
        assert transformers.AutoTokenizer.from_pretrained(folder)("Cairn").input_ids == [256]


def test_the_config_is_that_of_the_resume_and_a_missing_tokenizer_is_warned_of(caplog):
    model = small_gpt2()
    with cairn.Checkpointer(export()) as checkpoints:
        checkpoints.track("default", model)
        model.resize_token_embeddings(300, mean_resizing=False)
        checkpoints.resume()
        checkpoints.end_step()
    assert_same(logits(cairn.from_pretrained("run/state")), logits(model))
    assert "the exports of 'default' will have no tokenizer" in caplog.text


def test_one_of_several_models_is_chosen_by_name():
    actor = small_model()
    with cairn.Checkpointer(config()) as checkpoints:
        checkpoints.track("actor", actor)
        checkpoints.track("critic", small_model())
        checkpoints.resume()
    with pytest.raises(cairn.UsageError, match="has the models actor, critic. Choose one with model="):
        cairn.load_weights("run/state")
    with pytest.raises(cairn.UsageError, match="Did you mean 'actor'"):
        cairn.load_weights("run/state", model="actr")
    assert_same(cairn.load_weights("run/state", model="actor"), dict(actor.state_dict()))
    with pytest.raises(cairn.UsageError, match=r"has no config.json.*cairn.load_weights\(\)"):
        cairn.from_pretrained("run/state", model="actor")


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        ({"architectures": ["pipeline"]}, cairn.UsageError, "names pipeline, which is no model in transformers"),
        ({"architectures": None}, cairn.UsageError, "names no class"),
        ({"n_layer": 3}, cairn.MismatchError, "lacks 12 of the weights of GPT2LMHeadModel, such as transformer.h.2"),
    ],
)
def test_a_config_that_does_not_fit_never_gives_random_weights(change, error, message):
    write_model_folder("base")
    file = Path("base/config.json")
    file.write_text(json.dumps(json.loads(file.read_text()) | change))
    with pytest.raises(error, match=message):
        cairn.from_pretrained("base")
