"""What transformers, diffusers, peft and safetensors write goes through the commands, and loads in them again."""

import json

import oracle
import peft
import pytest
import torch
from diffusers import DDIMScheduler, DDPMPipeline, DDPMScheduler, DiffusionPipeline, LDMPipeline, UNet2DModel, VQModel
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

TOKENS = torch.tensor([list(b"81 stones, 100 s")])
PLAIN = ["--plugin=hf_export", "--option=compression=none"]


def names_in(folder):
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()} - {"cairn.json"}


def round_trip(cairn, source, *options):
    """By way of a resumable checkpoint and a compressed export."""
    cairn.run("convert", source, "state", "--plugin=zero_sharded")
    cairn.run("convert", "state", "packed", "--plugin=hf_export", "--option=compression=planes", *options)
    cairn.run("verify", "packed")
    cairn.run("unpack", "packed", "back")
    cairn.run("diff", source, "back", "--weights")
    return cairn.folder / "back"


@torch.no_grad()
def logits_of(model):
    return model(TOKENS).logits


def unet():
    torch.manual_seed(0)
    blocks = {"down_block_types": ["DownBlock2D"], "up_block_types": ["UpBlock2D"], "block_out_channels": [8]}
    return UNet2DModel(sample_size=4, layers_per_block=1, norm_num_groups=2, **blocks).eval()


@torch.no_grad()
def noise_of(model):
    return model(torch.linspace(-1, 1, 48).view(1, 3, 4, 4), 7).sample


def image_of(pipeline):
    return pipeline(generator=torch.Generator().manual_seed(0), num_inference_steps=2, output_type="np").images


def adapted():
    settings = peft.LoraConfig(r=2, target_modules=["q_proj"], init_lora_weights=False)
    return peft.get_peft_model(oracle.build("llama"), settings).eval()


def test_a_sharded_variant_is_one_that_transformers_loads(cairn):
    model = oracle.build("llama").half()
    model.save_pretrained(cairn.folder / "base", variant="fp16", max_shard_size="20KB")
    back = round_trip(cairn, "base", "--option=max_shard_size=30kB")
    assert "model.safetensors.index.fp16.json" in names_in(back) & names_in(cairn.folder / "base")
    expected = AutoModelForCausalLM.from_pretrained(cairn.folder / "base", variant="fp16")
    assert torch.equal(logits_of(AutoModelForCausalLM.from_pretrained(back, variant="fp16")), logits_of(expected))

    cairn.run("convert", "base", "wide", *PLAIN, "--option=dtype=fp32")
    assert torch.equal(logits_of(oracle.load(cairn.folder / "wide")), logits_of(expected.float()))


def test_a_sharded_variant_is_one_that_diffusers_loads(cairn):
    model = unet()
    model.save_pretrained(cairn.folder / "base", variant="ema", max_shard_size="20KB")
    back = round_trip(cairn, "base", "--option=max_shard_size=40kB")
    assert "diffusion_pytorch_model.safetensors.index.ema.json" in names_in(back)
    assert (back / "config.json").read_bytes() == (cairn.folder / "base/config.json").read_bytes()
    assert torch.equal(noise_of(UNet2DModel.from_pretrained(back, variant="ema")), noise_of(model))


@pytest.mark.parametrize("parts", [1, 2])
def test_a_pipeline_draws_the_same_image(cairn, parts):
    if parts == 1:
        pipeline = DDPMPipeline(unet(), DDPMScheduler())
    else:
        pipeline = LDMPipeline(VQModel(block_out_channels=[8], norm_num_groups=2).eval(), unet(), DDIMScheduler())
    pipeline.save_pretrained(cairn.folder / "base")
    back = round_trip(cairn, "base")
    assert names_in(back) == names_in(cairn.folder / "base")
    assert (image_of(DiffusionPipeline.from_pretrained(back)) == image_of(pipeline)).all()


@pytest.mark.parametrize("safe", [True, False], ids=["safetensors", "bin"])
def test_an_adapter_is_one_that_peft_loads(cairn, safe):
    model = adapted()
    model.save_pretrained(cairn.folder / "base", safe_serialization=safe)
    back = round_trip(cairn, "base", "--option=max_shard_size=100")
    assert names_in(back) == {"README.md", "adapter_config.json", "adapter_model.safetensors"}
    assert torch.equal(logits_of(peft.PeftModel.from_pretrained(oracle.build("llama"), back)), logits_of(model))
    assert not torch.equal(logits_of(oracle.build("llama")), logits_of(model))


def test_the_bin_file_of_diffusers_becomes_its_safetensors(cairn):
    model = unet()
    model.save_pretrained(cairn.folder / "base", safe_serialization=False)
    back = round_trip(cairn, "base")
    assert names_in(back) == {"config.json", "diffusion_pytorch_model.safetensors"}
    assert torch.equal(noise_of(UNet2DModel.from_pretrained(back)), noise_of(model))


def test_a_bin_file_with_a_tied_head_becomes_a_folder_with_the_same_logits(cairn):
    model = oracle.build("llama")
    model.config.save_pretrained(cairn.folder / "base")
    torch.save(model.state_dict(), cairn.folder / "base/pytorch_model.bin")
    loaded = oracle.load(round_trip(cairn, "base"))
    assert torch.equal(logits_of(loaded), logits_of(model))
    assert loaded.lm_head.weight is loaded.model.embed_tokens.weight


def test_a_bare_file_of_small_floats_keeps_its_bytes_and_dtypes(cairn):
    dtypes = [torch.float4_e2m1fn_x2, torch.float8_e8m0fnu, torch.float8_e4m3fn]
    tensors = {str(dtype): torch.arange(6, dtype=torch.uint8).view(2, 3).view(dtype) for dtype in dtypes}
    save_file(tensors, cairn.folder / "style.safetensors")
    back = round_trip(cairn, "style.safetensors")
    assert names_in(back) == {"style.safetensors"}
    loaded = load_file(back / "style.safetensors")
    for name, tensor in tensors.items():
        assert loaded[name].dtype == tensor.dtype
        assert torch.equal(loaded[name].view(torch.uint8), tensor.view(torch.uint8))


def test_the_trainer_takes_no_quantized_weights_whatever_the_config_says(cairn):
    base = cairn.folder / "base"
    oracle.build("llama").save_pretrained(base)
    tensors = load_file(base / "model.safetensors")
    name = "model.layers.0.mlp.up_proj.weight"
    quantized = {name: tensors[name].to(torch.float8_e4m3fn), f"{name}_scale_inv": torch.ones(1)}
    save_file(tensors | quantized, base / "model.safetensors")
    assert "is quantized" in cairn.log_of("train", "run.toml", "--set=model.from=base", status=2)

    config = json.loads((base / "config.json").read_text()) | {"quantization_config": {"quant_method": "fp8"}}
    (base / "config.json").write_text(json.dumps(config))
    cairn.run("convert", "base", "packed", "--plugin=hf_export")
    assert "is quantized" in cairn.log_of("train", "run.toml", "--set=model.from=packed", status=2)
