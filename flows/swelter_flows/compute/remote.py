"""What a Dask worker runs. It may be on another machine, and set up by somebody else."""

import functools
import importlib
import os
import pickle
import signal
import socket
import sys
import threading
from collections.abc import Callable
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import cloudpickle
import dask
from threadpoolctl import threadpool_limits

from swelter.provenance import code_digest, package_versions
from swelter.util.files import home
from swelter_flows.compute.environment import ONE_THREAD
from swelter_flows.errors import MachineError

# One call at a time: netCDF, torch's generator and the thread limits belong to the whole process.
_TURN = threading.Lock()


def dask_setup(worker: Any) -> None:
    """Leave Ctrl-C to the process that started this worker. Dask calls this on preloading."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


def pack(call: Callable[[], Any], scratch: Path) -> bytes:
    """Return a call as bytes, which the scheduler passes on without importing what is in them."""
    packages = [name for name in _packages() if name in sys.modules]
    return pickle.dumps((home(), scratch, _installation(*packages), cloudpickle.dumps(call)))


def unpack_and_call(parcel: bytes) -> Any:
    """Make a call as the flow's own process would, if this worker has the same files and code."""
    their_home, scratch, theirs, call = pickle.loads(parcel)
    worker = f"the Dask worker on {socket.gethostname()}"
    if not scratch.is_dir():
        raise MachineError(
            f"{worker} does not see {their_home}.",
            "Set SWELTER_HOME to a folder that every worker has at the same path.",
        )
    with _TURN:
        os.environ.update(ONE_THREAD, SWELTER_HOME=str(their_home))
        # Results are cached under the flow's code, so other code must not produce them.
        ours = _installation(*(name for name in _packages() if name in theirs))
        if differing := [name for name in ours if ours[name] != theirs[name]]:
            raise MachineError(
                f"{worker} has another version of {', '.join(differing)}.",
                "Install the same versions everywhere, and restart the workers.",
            )
        function = pickle.loads(call)
        with dask.config.set(scheduler="synchronous"), threadpool_limits(1):
            return function()


@functools.cache
def _packages() -> list[str]:
    """Return the packages of swelter and of its installed plugins."""
    plugins = {entry.module.partition(".")[0] for entry in entry_points(group="swelter")}
    return sorted(filter(find_spec, {"swelter", "swelter_flows", *plugins}))


def _installation(*packages: str) -> dict[str, str | None]:
    code = {importlib.import_module(name).__name__: code_digest(name) for name in packages}
    return package_versions() | code
