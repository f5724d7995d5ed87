"""The contenders for saving while training goes on. A loop calls them as it would call Cairn."""

import functools
import shutil
from concurrent.futures import Future
from pathlib import Path
from typing import Any, Protocol

import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from bridge import Checkpointer, Model, OpenFrontEnd, saving_config
from states import State
from torch.distributed.checkpoint.staging import DefaultStager, StagingOptions
from torch.distributed.checkpoint.state_dict_saver import AsyncCheckpointerType


class BackgroundSaver(Protocol):
    def before_update(self) -> None: ...
    def end_step(self, save: bool) -> None: ...
    def committed(self) -> bool: ...
    def delete_saves(self) -> None: ...


class CairnInBackground:
    def __init__(self, state: State, folder: Path, mode: str, front_end: OpenFrontEnd | None = None) -> None:
        self.saves = folder / "saves"
        front_end = front_end or functools.partial(Checkpointer, Model(state))
        self.checkpoints = front_end(saving_config(state, folder, mode), folder)
        self.checkpoints.resume()

    def before_update(self) -> None:
        self.checkpoints.before_update()

    def end_step(self, save: bool) -> None:
        self.checkpoints.end_step(save)

    def committed(self) -> bool:
        return any(self.saves.glob("step-*"))

    def delete_saves(self) -> None:
        for checkpoint in self.saves.glob("step-*"):
            shutil.rmtree(checkpoint)


class DcpInBackground:
    """Keeps its staging memory and its plan from save to save. With `overlap` it stages on a thread, as Cairn's
    mode of that name does. With `process` it writes from another process, out of reach of the interpreter lock."""

    def __init__(
        self, state: State | dict[str, Any], folder: Path, overlap: bool, process: bool, threads: int = 1
    ) -> None:
        self.threads = threads
        self.tensors = state.flat() if isinstance(state, State) else state
        self.folder = folder / "checkpoint"
        self.group = dist.new_group(backend="gloo")
        self.planner = dcp.DefaultSavePlanner(enable_plan_caching=True)
        self.writer = AsyncCheckpointerType.PROCESS if process else AsyncCheckpointerType.THREAD
        self.stager = DefaultStager(
            StagingOptions(
                use_pinned_memory=False,
                use_shared_memory=process,
                use_async_staging=overlap,
                use_non_blocking_copy=False,
            )
        )
        self.staged: Future[None] | None = None
        self.written: Future[Any] | None = None

    def before_update(self) -> None:
        if self.staged:
            self.staged.result()
            self.staged = None

    def end_step(self, save: bool) -> None:
        if not save:
            return
        response = dcp.async_save(
            self.tensors,
            storage_writer=dcp.FileSystemWriter(self.folder, sync_files=True, thread_count=self.threads),
            planner=self.planner,
            process_group=self.group,
            async_checkpointer_type=self.writer,
            async_stager=self.stager,
        )
        self.staged = getattr(response, "staging_completion", None)
        self.written = getattr(response, "upload_completion", response)

    def committed(self) -> bool:
        return self.written is not None and self.written.done() and self.written.result() is not None

    def delete_saves(self) -> None:
        shutil.rmtree(self.folder)
