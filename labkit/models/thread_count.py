"""Use fewer threads while another program is using some of the cores.

Torch splits each operation among its threads, and waits for the slowest. If one of them has to
share its core, every operation waits for it, and a single thread would be faster.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import psutil
import torch

WINDOW = 0.5  # seconds over which the load is measured
SLACK = 0.3  # a core still counts as free if others use this share of it


def _clocks() -> tuple[float, float]:
    """The time, and the core-seconds so far that this process has used or could have used."""
    cores = psutil.cpu_times(percpu=True)
    allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else range(len(cores))
    idle = sum(core.idle for index, core in enumerate(cores) if index in allowed)
    return time.perf_counter(), idle + time.process_time()


@contextmanager
def sharing_cores(active: bool = True) -> Iterator[Callable[[], None]]:
    """Give a function to call between steps, which sets torch's threads to the free cores.

    It never goes above the number of threads that torch had, and restores that at the end.
    """
    most, before = torch.get_num_threads(), _clocks()
    if not active or most == 1:
        yield lambda: None
        return

    def adjust() -> None:
        nonlocal before
        now = _clocks()
        if (seconds := now[0] - before[0]) >= WINDOW:
            free, before = (now[1] - before[1]) / seconds, now
            if (threads := min(most, max(1, int(free + SLACK)))) != torch.get_num_threads():
                torch.set_num_threads(threads)

    try:
        yield adjust
    finally:
        if torch.get_num_threads() != most:
            torch.set_num_threads(most)
