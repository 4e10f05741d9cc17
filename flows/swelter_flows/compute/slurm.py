"""Dask workers as Slurm jobs, through dask-jobqueue."""

import getpass
import logging
import re
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from swelter.options import Options
from swelter.util.files import home
from swelter_flows.compute.environment import ONE_THREAD
from swelter_flows.errors import RESUME, MachineError

WATCH_SECONDS = 1
QUEUE_SECONDS = 10
"""How often Slurm is asked about jobs that have not connected."""
RETRIES = 2
"""How many jobs in a row are replaced that died before they connected."""
LOG_LINES = 5

log = logging.getLogger(__name__)


class Slurm(Options):
    """A cluster file. Each core of each job is one worker."""

    use: Literal["slurm"]
    jobs: int = Field(1, ge=1, le=1000)
    """How many jobs to keep submitted. One that reaches its time limit is replaced."""
    cores: int = Field(ge=1, le=1024)
    """Of each job."""
    memory: str = Field(pattern=r"^\d+(\.\d+)? ?[MGT]i?B$")
    """Of each job, as ``32GB``."""
    walltime: str = Field("01:00:00", pattern=r"^[\d:-]+$")
    queue: str | None = None
    account: str | None = None
    interface: str | None = None
    """The network over which nodes reach this machine, as ``ib0``."""
    directives: tuple[str, ...] = ()
    """Further ``#SBATCH`` lines, as ``--qos=short``."""
    prologue: tuple[str, ...] = ()
    """Shell lines that each job starts with, as ``module load python``."""

    @property
    def asks_for_gpu(self) -> bool:
        """Whether a directive, such as ``--gres=gpu:1`` or ``-G 1``, asks for one."""
        return any(re.match(r"--gres\b.*\bgpu|--gpus|-G", each) for each in self.directives)

    def arguments(self, scratch: Path) -> dict[str, Any]:
        """Return those of ``dask_jobqueue.SLURMCluster``."""
        variables = ONE_THREAD | {"DASK_DISTRIBUTED__WORKER__HTTP__ROUTES": "[]"}  # no pages
        exports = [f"export {name}='{value}'" for name, value in variables.items()]
        return self.model_dump(include={"cores", "memory", "walltime", "queue", "account"}) | {
            "interface": self.interface,
            "processes": self.cores,
            "job_name": "swelter",
            "job_extra_directives": list(self.directives),
            "job_script_prologue": [*self.prologue, *exports],
            "worker_extra_args": [
                "--no-dashboard",
                "--dashboard-address=127.0.0.1:0",
                # Dask's own limit is a worker's share of the job, at 80% of which it would pause.
                "--memory-limit=0",
            ],
            "log_directory": str(home() / "slurm"),
            "security": _security(scratch),
        }


def _security(scratch: Path) -> Any:
    """Return TLS settings with a new key in a run's folder, where the jobs can read it.

    dask-jobqueue's own files complain, when they are collected, that this folder is gone.
    """
    from distributed import Security

    made = Security.temporary()
    key, certificate = scratch / "tls.key", scratch / "tls.crt"
    key.touch(0o600)
    key.write_text(made.tls_client_key)
    certificate.write_text(made.tls_ca_file)
    files = {"tls_ca_file": str(certificate)}
    for role in ("client", "scheduler", "worker"):
        files |= {f"tls_{role}_key": str(key), f"tls_{role}_cert": str(certificate)}
    return Security(require_encryption=True, **files)


@contextmanager
def keeping_jobs(
    cluster: Any, jobs: int, give_up: Callable[[MachineError], None]
) -> Iterator[None]:
    """Submit jobs, and replace those that end, for which Dask would wait for ever.

    ``give_up`` is called once no job is left, as each died before its workers connected.
    """
    from distributed import Status

    done = threading.Event()

    async def submit(count: int) -> None:  # `scale` would only log that Slurm refuses a job
        while len(cluster.worker_spec) < count:
            cluster.worker_spec.update(cluster.new_worker_spec())
        try:
            await cluster
        finally:
            for job in (job for job in cluster.workers.values() if job.job_id is None):
                job.status = Status.failed  # or else the cluster cannot be closed

    def watch() -> None:
        connected: set[str] = set()
        deaths, asked = 0, time.monotonic()
        while not done.wait(WATCH_SECONDS):
            # A job's workers have its name, with a number after it if there are several.
            names = [f"{each['name']}-" for each in [*cluster.scheduler_info["workers"].values()]]
            ids = {name: job.job_id for name, job in dict(cluster.workers).items()}
            alive = {job for job in ids if any(name.startswith(f"{job}-") for name in names)}
            ended, waiting, died = connected - alive, ids.keys() - alive - connected, set()
            if waiting and time.monotonic() > asked + QUEUE_SECONDS:
                queue, asked = _queue(), time.monotonic()
                died = {job for job in waiting if queue is not None and ids[job] not in queue}
            deaths = (0 if alive - connected else deaths) + len(died)
            connected = alive
            if not (ended or died):
                continue
            cluster.sync(cluster.scale_down, ended | died)
            if (wanted := jobs - max(0, deaths - RETRIES)) <= 0:
                give_up(_never_connected(ids[max(died or ended)]))
                return
            log.info("A Slurm job has ended%s.", " before it connected" if died else "")
            with suppress(RuntimeError):  # a refused job has no id, and so counts as dead
                cluster.sync(submit, wanted)

    cluster.sync(submit, jobs)
    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _queue() -> list[str] | None:
    """Return the ids of the user's jobs that wait or run, or None if Slurm does not answer now."""
    command = ["squeue", "--noheader", "--all", "--format=%i", f"--user={getpass.getuser()}"]
    with suppress(OSError, subprocess.SubprocessError):
        return subprocess.check_output(command, text=True, timeout=QUEUE_SECONDS).split()
    return None


def _never_connected(job_id: str | None) -> MachineError:
    logs = [path for path in (home() / "slurm").glob(f"*-{job_id}*.err") if path.stat().st_size]
    lines = logs[0].read_text(errors="replace").splitlines()[-LOG_LINES:] if logs else []
    ending = f" {logs[0]} ends with:\n  " + "\n  ".join(lines) + "\n" if logs else ""
    return MachineError(
        f"every Slurm job ended before its workers reached this machine.{ending}",
        f"Check `prologue`, `interface` and any firewall between the nodes and here, {RESUME}",
    )
