"""Saves and loads of a trained bf16 model with its optimizer, raw and with planes."""

import copy
import functools
from pydoc_data.topics import topics
from typing import Any

import torch
from buckets import Place, empty, stored_bytes
from costs import timed
from rounds import Samples, in_turns, record, record_cost

import cairn

RAW, PLANES = "Cairn, raw", "Cairn, planes"
COMPRESSIONS = {RAW: "none", PLANES: "planes"}
STEPS, TOKENS = 20, 64


class MixedPrecision:
    """A bf16 GPT-2 with fp32 masters and moments, as `cairn train` keeps them, trained on Python's language reference.
    Its tokens are bytes, since a large vocabulary would leave most of the embedding's moments at zero."""

    def __init__(self, layers: int, width: int) -> None:
        from transformers import GPT2Config, GPT2LMHeadModel  # slow, and few measurements need it

        torch.manual_seed(0)
        sizes = {"n_layer": layers, "n_embd": width, "n_head": 4, "n_positions": TOKENS, "vocab_size": 256}
        self.masters = GPT2LMHeadModel(GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
        self.masters.loss_type = "ForCausalLM"
        self.optimizer = torch.optim.AdamW(self.masters.parameters(), lr=1e-4, fused=True)
        text = torch.tensor(list("\n".join(topics.values()).encode()))
        for start in torch.randint(len(text) - TOKENS, (STEPS,)):
            self.step(text[None, start : start + TOKENS])
        self.model = copy.deepcopy(self.masters).to(torch.bfloat16)

    def step(self, tokens: torch.Tensor) -> None:
        """The weights and gradients are bf16, but the arithmetic is fp32, since many CPUs are very slow at bf16."""
        weights = {name: master.bfloat16().float() for name, master in self.masters.named_parameters()}
        torch.func.functional_call(self.masters, weights, (tokens,), {"labels": tokens}).loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def tensors(self) -> list[torch.Tensor]:
        states = (self.optimizer.state[master] for master in self.masters.parameters())
        slots = [state[slot] for state in states for slot in sorted(state)]
        return [tensor.detach() for tensor in (*self.model.parameters(), *self.masters.parameters(), *slots)]

    def checkpointer(self, config: dict[str, Any]) -> cairn.Checkpointer:
        checkpoints = cairn.Checkpointer(config)
        checkpoints.track("default", self.model)
        checkpoints.track("masters", self.masters, self.optimizer)
        return checkpoints


def measure_planes(place: Place, layers: int, width: int, repeats: int) -> Samples:
    empty(place)  # which also points this process's environment at the endpoint
    trained = MixedPrecision(layers, width)
    expected = [tensor.clone() for tensor in trained.tensors()]
    samples: Samples = {}
    for name in in_turns(COMPRESSIONS, repeats):
        options = {"compression": COMPRESSIONS[name]}
        stream = {"plugin": "ddp_full", "mode": "sync", "every": {"episodes": 1}, "options": options}
        checkpoints = trained.checkpointer({"run": {"dir": place.url}, "checkpoint": {"saves": stream}})
        checkpoints.resume()
        checkpoints.end_step()
        record_cost(samples, "save", name, timed(functools.partial(checkpoints.end_step, ends_episode=True)))
        checkpoints.close()
        record(samples, "stored", name, stored_bytes(place))

        for tensor in trained.tensors():
            tensor.zero_()
        checkpoints = trained.checkpointer({"resume": {"from": f"{place.url}/saves/latest"}})
        record_cost(samples, "load", name, timed(checkpoints.resume))
        checkpoints.close()
        if not all(map(torch.equal, trained.tensors(), expected)):
            raise RuntimeError(f"{name} did not give the state back")
        empty(place)
    return samples
