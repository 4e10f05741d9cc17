"""Computing on a Dask cluster: local workers, a running scheduler, or Slurm.

Prefect's tasks stay in the process that runs the flow, and only their arithmetic is sent out. So
workers need neither Prefect's server nor the registry, and a cached study queues no job.
"""

import logging
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TypeVar

from swelter.errors import PluginError, StudyError
from swelter.study.document import read_document
from swelter.study.load import parse_options
from swelter.util.urls import split_login
from swelter_flows import cache
from swelter_flows.compute import remote
from swelter_flows.compute.slurm import Slurm, replacing_jobs
from swelter_flows.compute.workers import ONE_THREAD, Workers, worker_count
from swelter_flows.errors import RESUME, MachineError

T = TypeVar("T")

CONNECT_SECONDS = 10

log = logging.getLogger(__name__)


class Cluster(Workers):
    """Dask's workers, which are started or joined on first use.

    ``choice`` is ``local``, ``local:N``, a scheduler's address, or the path of a `Slurm` file.
    """

    calls_at_once = 256

    def __init__(self, choice: str) -> None:
        self._choice = choice
        self._target = _target_of(choice)
        if not all(map(find_spec, ("prefect_dask", "dask_jobqueue"))):
            raise PluginError(
                "A cluster needs the extra `cluster`.",
                "Install it with: pip install 'swelter[cluster]'",
            )
        _refuse_other_client(choice)
        self._stack = ExitStack()
        self._client: Any = None
        self._failure: MachineError | None = None
        self._lock = threading.Lock()

    def compute(self, calls: Sequence[Callable[[], T]]) -> list[T]:
        """Return the results of some calls. Dask repeats one whose worker is lost."""
        client = self._connect()
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        parcels = [remote.pack(call, cache.scratch()) for call in calls]
        try:
            futures = [client.submit(remote.unpack_and_call, each, pure=False) for each in parcels]
            return [future.result() for future in futures]
        except KilledWorker:
            raise MachineError(
                "one task has ended several Dask workers in turn, most likely for lack of memory "
                "or time.",
                f"Give each worker more, {RESUME}",
            ) from None
        except (CancelledError, CommClosedError):
            raise MachineError(
                f"the Dask scheduler of {self._choice} is gone.", f"Start it, {RESUME}"
            ) from None

    def close(self) -> None:
        """Leave a running scheduler as it is, and stop a cluster that was started here."""
        with self._lock:
            self._failure = MachineError("the run has stopped.")
            self._stack.close()

    def _connect(self) -> Any:
        with self._lock:
            if not (self._client or self._failure):
                try:
                    self._client = self._stack.enter_context(self._runner()).client
                except (OSError, RuntimeError, ValueError) as error:
                    self._failure = MachineError(
                        f"the cluster {self._choice} could not be used: {error}\nCheck that its "
                        "scheduler runs, or that Slurm takes such a job from this machine."
                    )
                else:
                    if isinstance(self._target, Slurm):
                        jobs = self._target.jobs
                        self._stack.enter_context(replacing_jobs(self._client.cluster, jobs))
                    if not self._client.nthreads():
                        log.info("Waiting for the cluster's first worker.")
            if self._failure:
                raise self._failure
            return self._client

    def _runner(self) -> Any:
        import dask
        from prefect_dask import DaskTaskRunner

        # Its own account of a lost worker or scheduler is pages of tracebacks.
        logging.getLogger("distributed").setLevel(logging.CRITICAL)
        client = {"timeout": CONNECT_SECONDS, "set_as_default": False}
        if isinstance(self._target, str):
            return DaskTaskRunner(address=self._target, client_kwargs=client)
        if isinstance(self._target, Slurm):
            return DaskTaskRunner(
                cluster_class="dask_jobqueue.SLURMCluster",
                cluster_kwargs=self._target.arguments(cache.scratch()),
                client_kwargs=client,
            )
        self._stack.enter_context(dask.config.set({"temporary-directory": str(cache.scratch())}))
        local = {
            "n_workers": self._target,
            "threads_per_worker": 1,
            "memory_limit": None,
            "env": ONE_THREAD,
            "preload": [remote.__name__],
            "host": "127.0.0.1",
            "security": True,  # whoever can reach a scheduler can run code on its workers
            "scheduler_kwargs": dict(remote.NO_PAGES),
            "silence_logs": logging.CRITICAL,
        }
        return DaskTaskRunner(cluster_kwargs=local, client_kwargs=client)


def _refuse_other_client(choice: str) -> None:
    """Refuse to go on beside a notebook's own client, which prefect-dask would use instead."""
    if "distributed" in sys.modules:
        with suppress(ValueError):  # there is none
            if (address := sys.modules["distributed"].get_client().scheduler.address) != choice:
                raise StudyError(
                    f"a Dask client of {address} is open, and would be used in place of {choice}.",
                    "Close it, or give that address as the cluster.",
                )


def _target_of(choice: str) -> int | str | Slurm:
    """Return a number of local workers, a scheduler's address, or a cluster file's contents."""
    kind, _, count = choice.partition(":")
    if kind == "local" and (not count or (count.isdecimal() and int(count) > 0)):
        return int(count or max(1, worker_count()))
    bare, login = split_login(choice) if "://" in choice else (choice, None)
    if login:
        raise StudyError(
            f"{bare}: a Dask scheduler takes no login.", "Leave it out of the address."
        )
    if choice.startswith(("tcp://", "tls://")):
        return bare
    if not Path(choice).is_file():
        raise StudyError(
            f"'{bare}' is not a cluster.",
            "Write local, local:N, a scheduler's address such as "
            "tcp://HOST:8786, or the path of a cluster file.",
        )
    return parse_options(Slurm, read_document(Path(choice)), choice)
