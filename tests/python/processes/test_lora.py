"""A LoRA fine-tune with PEFT, whose checkpoints share the frozen weights."""

from pathlib import Path

import pytest
import torch
import transformers
from runs import assert_same, config, program, steps_in

import cairn

STEPS = 10


def fine_tune(base, settings, seed):
    """Gives the losses of the steps that it has trained, and the weights and the optimizer's state at the end."""
    peft = pytest.importorskip("peft")
    torch.manual_seed(seed)
    adapters = peft.LoraConfig(r=8, lora_dropout=0.1, target_modules=["c_attn"], fan_in_fan_out=True)
    model = peft.get_peft_model(transformers.AutoModelForCausalLM.from_pretrained(base), adapters).train()
    optimizer = torch.optim.AdamW([weight for weight in model.parameters() if weight.requires_grad], lr=1e-3)
    losses = []
    with cairn.Checkpointer(settings) as checkpoints:
        checkpoints.track("default", model, optimizer)
        for _ in range(checkpoints.resume().step, STEPS):
            tokens = torch.randint(model.config.vocab_size, (1, 4))
            loss = model(tokens, labels=tokens).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            checkpoints.end_step()
            losses.append(loss.item())
    return losses, (model.state_dict(), optimizer.state_dict()["state"])


def disk_space(folder):
    """Counts a file once, however many names it has."""
    files = (path.stat() for path in Path(folder).rglob("*") if path.is_file())
    return sum({file.st_ino: 512 * file.st_blocks for file in files}.values())


@pytest.mark.hub
def test_ten_checkpoints_take_little_more_space_than_two_and_each_is_whole():
    from hub import download

    base = download("distilbert/distilgpt2", ["*.json", "merges.txt", "model.safetensors"])
    losses, state = fine_tune(base, config(every={"steps": 1}, keep={"last": STEPS}), seed=0)
    assert steps_in() == list(range(1, STEPS + 1))
    assert disk_space("run") < 2.5 * disk_space("run/state/step-1")
    for step in steps_in():
        program("verify", f"run/state/step-{step}")

    later_losses, resumed_state = fine_tune(base, {"resume": {"from": "run/state/step-7"}}, seed=1)
    assert later_losses == losses[7:]
    assert_same(resumed_state, state)


def test_the_manual_gets_an_adapter_folder_from_a_run():
    peft = pytest.importorskip("peft")

    def base():
        torch.manual_seed(0)
        settings = transformers.GPT2Config(vocab_size=8, n_embd=8, n_layer=1, n_head=1, bos_token_id=0, eos_token_id=0)
        return transformers.GPT2LMHeadModel(settings).eval()

    def adapted(seed):
        model = base()
        torch.manual_seed(seed)
        adapters = peft.LoraConfig(r=2, target_modules=["c_attn"], fan_in_fan_out=True, init_lora_weights=False)
        return peft.get_peft_model(model, adapters).eval()

    trained, model = adapted(1), adapted(2)
    with cairn.Checkpointer(config(every={"steps": 1})) as checkpoints:
        checkpoints.track("default", trained)
        checkpoints.resume()
        checkpoints.end_step()
    model.load_state_dict(cairn.load_weights("run/state"))
    model.save_pretrained("adapter")
    tokens = torch.tensor([[1, 2, 3]])
    assert torch.equal(peft.PeftModel.from_pretrained(base(), "adapter")(tokens).logits, trained(tokens).logits)
