"""Small transformers models, made on the spot."""

import tokenizers
import torch
import transformers


def byte_tokenizer():
    alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE({byte: index for index, byte in enumerate(alphabet)}, []))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    return transformers.PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def small_gpt2(**changes):
    sizes = {"vocab_size": 257, "n_positions": 64, "n_embd": 16, "n_layer": 2, "n_head": 2} | changes
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(bos_token_id=256, eos_token_id=256, **sizes))


def write_model_folder(folder, **changes):
    small_gpt2(**changes).save_pretrained(folder)
    byte_tokenizer().save_pretrained(folder)


@torch.no_grad()
def logits(model):
    return model.eval()(torch.arange(3, 11)[None]).logits
