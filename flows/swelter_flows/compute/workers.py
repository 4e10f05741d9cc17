"""The processes that do the arithmetic: one for each core, each on one thread.

Training is chaotic, so a second thread would make a result depend on the number of cores.
"""

import functools
import gc
import multiprocessing
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import loky
import psutil
from threadpoolctl import threadpool_limits

from swelter.errors import StudyError
from swelter.extension.networks.runtime import may_be_gpu, resolve_device
from swelter.util.console import log_to_stderr
from swelter.util.memory import memory_limit
from swelter_flows.compute.environment import WORKER_ENVIRONMENT
from swelter_flows.errors import RESUME, MachineError
from swelter_flows.servers.process import PARENT, exit_with_parent

T = TypeVar("T")

BYTES_PER_WORKER = 1_500_000_000
COMMAND_BYTES = 1_000_000_000
"""For the command itself and Prefect's server."""
MAX_DEFAULT_WORKERS = 20
GC_THRESHOLD = (2000, 10, 10)
"""Python's default."""


class Workers:
    """Where calls are computed. This kind computes them here, where a debugger can reach them."""

    calls_at_once = 1

    def compute(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Return the results of some calls. Any thread may ask."""
        with threadpool_limits(1):
            return [call() for call in calls]

    def compute_on_gpu(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Do as `compute` does, for calls that use a GPU."""
        return self.compute(calls)

    def has_gpu(self, setting: str, for_the_work: Callable[[], str]) -> bool:
        """Say whether some work will go to a GPU.

        ``setting`` is the study's ``training.device``. Only if that could mean one is
        ``for_the_work`` asked what it is for the architecture, and torch what there is, since
        both take time.
        """
        return may_be_gpu(setting) and _finds_gpu(for_the_work())

    def start(self) -> None:
        """Get ready, as there will be calls. This comes before any thread is started."""

    def close(self) -> None:
        """Stop at once, failing the calls that are under way."""


class Processes(Workers):
    """Processes on this machine. They start on first use, which an unchanged study never makes."""

    def __init__(self, count: int) -> None:
        self.count = count
        self.calls_at_once = count + 1  # so that the next call is ready when one finishes
        self._pools: dict[str, loky.ProcessPoolExecutor] = {}
        """By device."""
        self._closed = False
        self._lock = threading.Lock()

    def compute_on_gpu(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Use one further process: each that has touched a GPU holds some of its memory."""
        return self.compute(calls, on_gpu=True)

    def compute(self, calls: Sequence[Callable[[], T]], *, on_gpu: bool = False) -> list[T]:
        """Return the results of some calls. Any thread may ask."""
        try:
            futures = [self._submit(call, on_gpu=on_gpu) for call in calls]
            return [future.result() for future in futures]
        except loky.process_executor.TerminatedWorkerError:
            raise MachineError(
                "a worker process died, most likely killed for lack of memory.",
                f"Set SWELTER_WORKERS below {self.count} (0 computes in this process) or free "
                f"some memory, {RESUME}",
            ) from None

    def start(self) -> None:
        """Fork the workers if that is safe, which spares each of them seconds of imports."""
        if _can_fork():
            self._pools["cpu"] = _pool(self.count, multiprocessing.get_context("fork"))
        self._submit(os.getpid)

    def close(self) -> None:
        """Stop at once, failing the calls that are under way."""
        with self._lock:
            pools, self._pools, self._closed = self._pools, {}, True
        for pool in pools.values():
            pool.shutdown(kill_workers=True)

    def _submit(self, call: Callable[[], Any], *, on_gpu: bool = False) -> loky.Future:
        with self._lock:
            if self._closed:
                raise MachineError("the run has stopped.")
            if (device := "gpu" if on_gpu else "cpu") not in self._pools:
                self._pools[device] = _pool(1 if on_gpu else self.count)
            return self._pools[device].submit(call)


_workers: ContextVar[Workers | None] = ContextVar("workers", default=None)


def worker_count() -> int:
    """Return ``SWELTER_WORKERS``, by default as many as the cores and the memory allow."""
    if chosen := os.environ.get("SWELTER_WORKERS"):
        if not chosen.isdecimal():
            raise StudyError(f"SWELTER_WORKERS is '{chosen}'.", "Set it to a whole number.")
        return int(chosen)
    room = (
        min(psutil.virtual_memory().available, memory_limit() - COMMAND_BYTES) // BYTES_PER_WORKER
    )
    return int(max(1, min(loky.cpu_count(), room, MAX_DEFAULT_WORKERS)))


@contextmanager
def computing_on(workers: Workers) -> Iterator[None]:
    """Let `compute` use some workers."""
    token = _workers.set(workers)
    try:
        yield
    finally:
        _workers.reset(token)


def current_workers() -> Workers:
    """Return those of `computing_on`, or else this process."""
    return _workers.get() or Workers()


def compute(function: Callable[..., T], *args: Any, on_gpu: bool = False) -> T:
    """Call a function in a worker, or right here outside a flow."""
    workers, call = current_workers(), functools.partial(function, *args)
    return (workers.compute_on_gpu if on_gpu else workers.compute)([call])[0]


def compute_each(function: Callable[[Any], T], items: Iterable[Any]) -> list[T]:
    """Map a function over items, on all workers at once."""
    return current_workers().compute([functools.partial(function, i) for i in items])


@functools.cache
def _finds_gpu(device: str) -> bool:
    if device == "auto":
        device = compute(resolve_device, device, on_gpu=True)
    return device == "cuda"


def _can_fork() -> bool:
    """Say whether workers can be forked, so that libraries are imported once and not by each.

    The command sets its process up as a worker. A notebook or a program may hold threads and
    locks that a copy would wait on for ever, and on macOS the system's own libraries do.
    """
    is_set_up = WORKER_ENVIRONMENT.items() <= os.environ.items()
    return sys.platform == "linux" and is_set_up and threading.active_count() == 1


def _pool(count: int, context: Any = None) -> loky.ProcessPoolExecutor:
    return loky.ProcessPoolExecutor(
        count,
        context=context,
        initializer=_start_worker,
        initargs=(os.getpid(),),
        env=WORKER_ENVIRONMENT,
    )


def _start_worker(parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    os.environ[PARENT] = str(parent)
    exit_with_parent()
    log_to_stderr()
    _workers.set(None)
    gc.freeze()  # looking through a copy's objects would unshare their memory
    gc.set_threshold(*GC_THRESHOLD)  # and not the command's, under which arrays would pile up
