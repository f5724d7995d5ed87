"""A small script for transformers' Trainer. An epoch has 7 batches on one rank, and so 4 steps."""

import gc

import torch
import transformers
from framework_runs import noise, seed
from torch.utils.data import Dataset, IterableDataset

import cairn.huggingface


class Texts(Dataset):
    def __init__(self, count=14, noisy=True):
        self.rows = torch.randint(16, (count, 6), generator=torch.Generator().manual_seed(count))
        self.noisy, self.reads = noisy, 0

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        self.reads += 1
        tokens = (self.rows[index] + (int(5 * noise()) if self.noisy else 0)) % 16
        return {"input_ids": tokens, "labels": tokens}


class Stream(IterableDataset):
    def __init__(self, count):
        self.texts = Texts(count)

    def __iter__(self):
        return (self.texts[index] for index in range(len(self.texts)))


class At(transformers.TrainerCallback):
    def __init__(self, step, action):
        self.step, self.action = step, action

    def on_step_end(self, args, state, control, **_):
        if state.global_step == self.step and self.action() == "stop":
            control.should_training_stop = True


def make_trainer(config, *callbacks, kind=None, data=None, tokenizer=None, first_seed=0, **options):
    """Without a config, it is transformers' own."""
    # The Trainer collects garbage at every start, and would spend most of its time on what the imports have made.
    if gc.get_freeze_count() == 0:
        gc.freeze()
    seed(first_seed)
    sizes = {"vocab_size": 16, "n_positions": 8, "n_embd": 8, "n_layer": 1, "n_head": 2}
    model = transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes, bos_token_id=0, eos_token_id=0))
    defaults = {
        "output_dir": "output",
        "use_cpu": True,
        "num_train_epochs": 3,
        "per_device_train_batch_size": 2,
        "gradient_accumulation_steps": 2,
        "learning_rate": 0.01,
        "warmup_steps": 2,
        "logging_steps": 3,
        "eval_strategy": "epoch",
        "disable_tqdm": True,
    }
    if config is None:
        defaults["save_strategy"] = "no"
    kind = kind or (cairn.huggingface.Trainer if config else transformers.Trainer)
    return kind(
        model,
        transformers.TrainingArguments(**defaults | options),
        train_dataset=data or Texts(),
        eval_dataset=Texts(4, noisy=data is None),
        processing_class=tokenizer,
        callbacks=list(callbacks),
        **({"checkpoints": config} if config else {}),
    )


def train(config, *callbacks, resume_from_checkpoint=None, **options):
    """Gives all that the run ends with, except for times."""
    trainer = make_trainer(config, *callbacks, **options)
    trainer.train(resume_from_checkpoint)
    state = trainer.state
    logs = [{k: v for k, v in log.items() if not k.endswith(("_runtime", "_per_second"))} for log in state.log_history]
    return {
        "weights": trainer.model.state_dict(),
        "logs": logs,
        "counters": [state.global_step, state.best_metric or 0],
    }
