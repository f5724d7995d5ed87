"""A small Lightning script with everything that a resume could get wrong. An epoch has 7 batches, and so 4 steps."""

import lightning
import torch
import torchmetrics
from framework_runs import noise, seed
from lightning.pytorch.callbacks import EarlyStopping
from torch import nn
from torch.utils.data import DataLoader, Dataset, IterableDataset
from torchdata.stateful_dataloader import StatefulDataLoader

import cairn.lightning


class Samples(Dataset):
    def __init__(self, count=14, noisy=True):
        self.rows, self.noisy = torch.linspace(-1, 1, 4 * count).reshape(count, 4), noisy
        self.reads = 0

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        self.reads += 1
        return self.rows[index] + (noise() / 10 if self.noisy else 0)


class Stream(IterableDataset):
    def __iter__(self):
        samples = Samples()
        return (samples[index] for index in range(len(samples)))


class StatefulStream(IterableDataset):
    position = 0

    def __iter__(self):
        samples = Samples()
        while self.position < len(samples):
            self.position += 1
            yield samples[self.position - 1]
        self.position = 0

    def state_dict(self):
        return {"position": self.position}

    def load_state_dict(self, state):
        self.position = state["position"]


LOADERS = {
    "shuffled": lambda: DataLoader(Samples(), 2, shuffle=True),
    "stateful": lambda: StatefulDataLoader(Samples(), 2, shuffle=True),
    "own generator": lambda: DataLoader(Samples(), 2, shuffle=True, generator=torch.Generator().manual_seed(5)),
    "workers": lambda: DataLoader(Samples(), 2, shuffle=True, num_workers=1),
    "persistent workers": lambda: DataLoader(
        Samples(noisy=False), 2, shuffle=True, num_workers=1, persistent_workers=True
    ),
    "stream": lambda: DataLoader(Stream(), 2),
    "stateful stream": lambda: StatefulDataLoader(StatefulStream(), 2),
    "two": lambda: [DataLoader(Samples(), 2, shuffle=True), DataLoader(Samples(6), 2, shuffle=True)],
}


class Data(lightning.LightningDataModule):
    def __init__(self, make_loader):
        super().__init__()
        self.make_loader, self.batches = make_loader, 0

    def train_dataloader(self):
        return self.make_loader()

    def val_dataloader(self):
        return DataLoader(Samples(4), 2)

    def on_after_batch_transfer(self, batch, dataloader_idx):
        self.batches += self.trainer.training
        return sum(batch) if isinstance(batch, list) else batch

    def state_dict(self):
        return {"batches": self.batches}

    def load_state_dict(self, state):
        self.batches = state["batches"]


class Model(lightning.LightningModule):
    def __init__(self, interval="step"):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(0.3), nn.Linear(8, 1))
        self.register_buffer("temperature", torch.ones(()))
        self.mean_loss = torchmetrics.MeanMetric()
        self.interval, self.history = interval, []

    def loss(self, batch):
        return (self.net(batch) * self.temperature - batch.sum(1, keepdim=True)).square().mean()

    def on_train_epoch_start(self):
        self.temperature *= 0.9
        self.weight = 1 + self.current_epoch

    def training_step(self, batch):
        loss = self.loss(batch) * self.weight
        self.log("loss", loss, on_step=True, on_epoch=True)
        self.log("mean_loss", self.mean_loss, on_step=False, on_epoch=True)
        self.mean_loss.update(loss.detach())
        return loss

    def validation_step(self, batch):
        self.log("val_loss", self.loss(batch), sync_dist=True)

    def on_train_epoch_end(self):
        logged = self.trainer.callback_metrics
        self.history.append([float(logged[name]) for name in ("loss_epoch", "mean_loss", "val_loss") if name in logged])

    def on_save_checkpoint(self, checkpoint):
        checkpoint["history"] = self.history

    def on_load_checkpoint(self, checkpoint):
        self.history = checkpoint["history"]

    def configure_optimizers(self):
        optimizer = torch.optim.AdamW(self.parameters(), 0.05)
        schedulers = torch.optim.lr_scheduler
        if self.interval == "plateau":
            plateau = schedulers.ReduceLROnPlateau(optimizer, patience=0, threshold=0.99, factor=0.5)
            return [optimizer], [{"scheduler": plateau, "monitor": "val_loss"}]
        return [optimizer], [{"scheduler": schedulers.ExponentialLR(optimizer, 0.9), "interval": self.interval}]


class At(lightning.Callback):
    """Calls `action` after a batch, which is counted from 1 over all epochs."""

    def __init__(self, batch, action):
        self.batch, self.action = batch, action

    def on_train_batch_end(self, trainer, *_):
        if trainer.fit_loop.total_batch_idx + 1 == self.batch and self.action() == "stop":
            trainer.should_stop = True


def never_improving(patience):
    return EarlyStopping("val_loss", min_delta=1e9, patience=patience)


def fit(config, *callbacks, make_model=Model, loader="shuffled", first_seed=0, ckpt_path=None, **options):
    """Gives all that the run ends with. Without a config, it runs without Cairn."""
    seed(first_seed)
    model, data = make_model(), Data(LOADERS.get(loader, loader))
    defaults = {"accelerator": "cpu", "max_epochs": 3, "accumulate_grad_batches": 2, "logger": False}
    quiet = {"enable_progress_bar": False, "enable_model_summary": False, "enable_checkpointing": config is not None}
    checkpoint = [cairn.lightning.Checkpoint(config)] if config else []
    trainer = lightning.Trainer(callbacks=[*checkpoint, *callbacks], **defaults | quiet | options)
    trainer.fit(model, data, ckpt_path=ckpt_path)
    return {
        "weights": {name: getattr(one, "to_local", one.clone)() for name, one in model.state_dict().items()},
        "rates": [optimizer.param_groups[0]["lr"] for optimizer in trainer.optimizers],
        "counters": [trainer.global_step, trainer.current_epoch, data.batches],
        "history": model.history,
        "scaler": trainer.precision_plugin.state_dict(),
    }
