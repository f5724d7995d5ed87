"""The memory that saving takes on top of the state, by the kernel's count of resident pages."""

import re
from pathlib import Path

import torch.distributed as dist
from bridge import Checkpointer, Model
from folders import make_empty
from ranks import over_ranks
from transfers import Case


def resident(field: str) -> int:
    found = re.search(rf"{field}:\s*(\d+) kB", Path("/proc/self/status").read_text())
    assert found
    return int(found[1]) * 1024


def measure_memory(case: Case, mode: str, staging_limit: int) -> list[float]:
    """The peak so far after each of `case.repeats` saves, in bytes, on the rank where it is highest."""
    model = Model(case.state())
    make_empty(case.folder)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident("VmRSS")
    # The state never changes, so with sharing only the first save would write.
    keys = f"keep.last = 1\nshare = false\nstaging_limit = {staging_limit}"
    checkpoints = Checkpointer.saving(model, case.folder, mode, keys)
    checkpoints.resume()
    peaks = []
    for _ in range(case.repeats):
        checkpoints.end_step(save=True)
        checkpoints.before_update()
        peaks.append(resident("VmHWM") - before)
    checkpoints.close()
    peaks[-1] = resident("VmHWM") - before
    dist.barrier()
    return [over_ranks(peak, "MAX") for peak in peaks]
