"""transformers, as the authority on what a model folder means."""

from copy import deepcopy

import torch
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig, MistralConfig, Qwen2Config, Qwen3Config

COMMON = {"vocab_size": 256, "bos_token_id": 1, "eos_token_id": 2}
GPT2 = COMMON | {"n_positions": 32, "n_embd": 32, "n_layer": 2, "n_head": 4}
LLAMA = COMMON | {
    "max_position_embeddings": 32,
    "hidden_size": 32,
    "intermediate_size": 43,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "rope_parameters": {"rope_type": "default", "rope_theta": 50.0},
}
CONFIGS = {
    "gpt2": GPT2Config(**GPT2),
    "gpt2-untied": GPT2Config(**GPT2, tie_word_embeddings=False, n_inner=40, layer_norm_epsilon=1e-2),
    "llama": LlamaConfig(**LLAMA, tie_word_embeddings=True),
    "llama-untied": LlamaConfig(**LLAMA, head_dim=6, attention_bias=True, mlp_bias=True, rms_norm_eps=1e-2),
}


def scaled(rope_type, **fields):
    """Heads of 16 with this theta have pairs that are slowed, pairs that are blended, and pairs that are left alone."""
    rope = {"rope_type": rope_type, "rope_theta": 50.0, "factor": 4.0, **fields}
    return LLAMA | {"max_position_embeddings": 256, "head_dim": 16, "rope_parameters": rope}


ORIGINAL = {"original_max_position_embeddings": 64}
WINDOW = {"use_sliding_window": True, "sliding_window": 5}
# The padding token is one that the corpus has.
VARIATIONS = {
    "llama3": LlamaConfig(**scaled("llama3", **ORIGINAL, low_freq_factor=1.0, high_freq_factor=4.0)),
    "mistral": MistralConfig(**scaled("linear"), sliding_window=5),
    "qwen2": Qwen2Config(**LLAMA, **WINDOW, max_window_layers=1, tie_word_embeddings=True, pad_token_id=ord(",")),
    "qwen3": Qwen3Config(
        **scaled("yarn", **ORIGINAL), **WINDOW, layer_types=["sliding_attention", "full_attention"], rms_norm_eps=1e-2
    ),
    "qwen3-biased": Qwen3Config(**LLAMA, head_dim=6, attention_bias=True, tie_word_embeddings=True),
}


def build(name):
    """A small model, far from its initial values, at which a swapped norm or a lost bias would not show."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(deepcopy((CONFIGS | VARIATIONS)[name])).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(0.2 * torch.randn_like(parameter))
    return model


def load(folder):
    model, problems = AutoModelForCausalLM.from_pretrained(folder, output_loading_info=True)
    assert not any(problems.values()), problems
    return model


def logit_error(model, tokens, logits):
    """The largest difference from the model's own logits, relative to the largest of those."""
    with torch.no_grad():
        expected = model(torch.tensor([tokens])).logits[0]
    error = ((logits - expected).abs().max() / expected.abs().max()).item()
    print(f"relative logit error: {error:.1e}")
    return error
