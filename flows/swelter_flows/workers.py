"""The processes that do the arithmetic: one for each core, each on one thread.

Training is chaotic, so a second thread would make a result depend on the number of cores.
"""

import functools
import gc
import os
import shutil
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import loky
import psutil
from threadpoolctl import threadpool_limits

from swelter.attribution.runtime import resolve_device
from swelter.console import log_to_stderr
from swelter.errors import StudyError

T = TypeVar("T")

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    "DASK_SCHEDULER": "synchronous",
}
# loky would take importing torch for a memory leak, and restart the worker.
NO_RESTARTS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}
BYTES_PER_WORKER = 1_500_000_000
MAX_DEFAULT_WORKERS = 20
STACK = 20

_pool: ContextVar[loky.ProcessPoolExecutor | None] = ContextVar("pool", default=None)


def worker_count() -> int:
    """Return ``SWELTER_WORKERS``, by default as many as the cores and the memory allow.

    With 0 everything runs in this process, where a debugger can reach a plugin.
    """
    if chosen := os.environ.get("SWELTER_WORKERS"):
        if not chosen.isdecimal():
            raise StudyError(f"SWELTER_WORKERS is '{chosen}'. Set it to a whole number.")
        return int(chosen)
    room = psutil.virtual_memory().available // BYTES_PER_WORKER
    return int(max(1, min(loky.cpu_count(), room, MAX_DEFAULT_WORKERS)))


@contextmanager
def worker_pool(count: int) -> Iterator[None]:
    """Let `compute` use worker processes. They start on first use and end with the block."""
    if count == 0:
        yield
        return
    pool = loky.ProcessPoolExecutor(
        count, initializer=_start_worker, initargs=(os.getpid(),), env=ONE_THREAD | NO_RESTARTS
    )
    token = _pool.set(pool)
    try:
        yield
    finally:
        _pool.reset(token)
        pool.shutdown(kill_workers=True)


def compute(function: Callable[..., T], *args: Any) -> T:
    """Call a function in a worker, or right here where there is no pool."""
    pool = _pool.get()
    if pool:
        return pool.submit(function, *args).result()
    with threadpool_limits(1):
        return function(*args)


def compute_each(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Map a function over items, on all workers at once."""
    pool = _pool.get()
    return list((pool.map if pool else map)(function, items))


@functools.cache
def members_per_call(device: str) -> int:
    """Return how many members one task trains: a stack on a GPU, and else one, to resume from."""
    # Asking torch takes seconds, which a machine without NVIDIA's driver is spared.
    possible = device == "cuda" or (device == "auto" and shutil.which("nvidia-smi"))
    return STACK if possible and compute(resolve_device, device) == "cuda" else 1


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    log_to_stderr()
    gc.set_threshold(100_000)  # importing torch makes millions of objects and no garbage

    def end_with_parent() -> None:
        while psutil.Process().ppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
