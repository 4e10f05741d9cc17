"""Dask workers as Slurm jobs, through dask-jobqueue."""

import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from swelter.options import Options
from swelter_flows.compute.remote import NO_PAGES
from swelter_flows.compute.workers import ONE_THREAD

WATCH_SECONDS = 1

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

    def arguments(self, scratch: Path) -> dict[str, Any]:
        """Return those of ``dask_jobqueue.SLURMCluster``."""
        threads = [f"export {name}={value}" for name, value in ONE_THREAD.items()]
        return self.model_dump(include={"cores", "memory", "walltime", "queue", "account"}) | {
            "interface": self.interface,
            "processes": self.cores,
            "n_workers": self.jobs * self.cores,
            "job_name": "swelter",
            "job_extra_directives": list(self.directives),
            "job_script_prologue": [*self.prologue, *threads],
            "worker_extra_args": [
                "--no-dashboard",
                "--dashboard-address",
                NO_PAGES["dashboard_address"],
            ],
            "log_directory": str(scratch.parents[2] / "slurm"),
            "scheduler_options": dict(NO_PAGES),
            "security": True,
            "shared_temp_directory": str(scratch),
        }


@contextmanager
def replacing_jobs(cluster: Any, jobs: int) -> Iterator[None]:
    """Submit a job for each whose workers have all gone. Dask would wait for them for ever."""
    done = threading.Event()

    def watch() -> None:
        started: set[str] = set()
        while not done.wait(WATCH_SECONDS):
            # A job's workers have its name, with a number after it if there are several.
            names = [f"{each['name']}-" for each in [*cluster.scheduler_info["workers"].values()]]
            alive = {j for j in [*cluster.worker_spec] if any(n.startswith(f"{j}-") for n in names)}
            if ended := started - alive:
                log.info("A Slurm job has ended, and another is submitted.")
                cluster.sync(cluster.scale_down, ended)
                cluster.scale(jobs=jobs)
            started = alive

    (watcher := threading.Thread(target=watch, daemon=True)).start()
    try:
        yield
    finally:
        done.set()
        watcher.join()
