"""Fine-tunes a GPT-2 from the Hugging Face Hub on a text file, with FSDP2 or DDP.

    torchrun --nproc-per-node 2 fine_tune.py my.txt

Kill it and start it again: it goes on from its last checkpoint, also on another number of ranks or under --ddp.
"""

import argparse
import logging
import os
import sys
from pathlib import Path

import torch
import torch.distributed as dist
import transformers
from torch.distributed.fsdp import fully_shard

import cairn


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("text", type=Path)
    parser.add_argument("--model", default="distilbert/distilgpt2", help="a name on the Hub, or a folder")
    parser.add_argument("--config", type=Path, default=Path(__file__).with_name("run.toml"))
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="overrides the config")
    parser.add_argument("--steps", type=int, default=40)
    parser.add_argument("--batch", type=int, default=2, help="samples on each rank")
    parser.add_argument("--length", type=int, default=64, help="tokens in a sample")
    parser.add_argument("--ddp", action="store_true", help="keep the whole model on each rank")
    return parser.parse_args()


def join_job() -> torch.device:
    if not torch.cuda.is_available():
        dist.init_process_group("gloo")
        return torch.device("cpu")
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
    dist.init_process_group("nccl")
    return device


def distribute(model: torch.nn.Module, ddp: bool) -> torch.nn.Module:
    if ddp:
        return torch.nn.parallel.DistributedDataParallel(model)
    for block in model.transformer.h:
        fully_shard(block)
    return fully_shard(model)


def random_batch(tokens: torch.Tensor, size: int, length: int) -> torch.Tensor:
    """It draws from the default generator, which each checkpoint holds for each rank."""
    starts = torch.randint(len(tokens) - length + 1, (size,))
    return torch.stack([tokens[start : start + length] for start in starts])


def main() -> int:
    arguments = parse_arguments()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("cairn").setLevel(logging.INFO)
    device = join_job()
    torch.manual_seed(dist.get_rank())

    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.model)
    tokens = torch.tensor(tokenizer(arguments.text.read_text(encoding="utf-8-sig"), verbose=False).input_ids)
    if len(tokens) < arguments.length:
        sys.exit(f"{arguments.text} has only {len(tokens)} tokens. Give a longer text, or a smaller --length.")
    model = transformers.AutoModelForCausalLM.from_pretrained(arguments.model).to(device).train()
    model = distribute(model, arguments.ddp)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-4)
    scheduler = torch.optim.lr_scheduler.LinearLR(optimizer, start_factor=0.1, total_iters=10)

    result = cairn.StepResult()
    with cairn.Checkpointer(arguments.config, overrides=arguments.set) as checkpoints:
        checkpoints.track("default", model, optimizer, tokenizer=tokenizer)
        checkpoints.track("schedule", scheduler)
        for step in range(checkpoints.resume().step, arguments.steps):
            batch = random_batch(tokens, arguments.batch, arguments.length).to(device)
            loss = model(batch, labels=batch).loss
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            scheduler.step()
            result = checkpoints.end_step(metrics={"loss": loss})
            if dist.get_rank() == 0:
                print(f"step {step + 1}: loss {loss.item():.4f}", flush=True)
            if result.stop:
                break
    dist.destroy_process_group()
    return cairn.EXIT_PREEMPTED if result.signal else 0


if __name__ == "__main__":
    sys.exit(main())
