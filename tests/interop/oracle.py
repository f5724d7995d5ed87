"""transformers, as the authority on what a model folder means."""

import torch
from transformers import AutoModelForCausalLM, GPT2Config, LlamaConfig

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


def build(name):
    """A small model, far from its initial values, at which a swapped norm or a lost bias would not show."""
    torch.manual_seed(0)
    model = AutoModelForCausalLM.from_config(CONFIGS[name]).eval()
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
