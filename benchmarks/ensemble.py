"""Training and explaining an ensemble: the plain recipe, captum and swelter side by side.

    python benchmarks/ensemble.py [sizes] [start] [scaling] [--cores 2]

All three get the same network, members, epochs, batch size, background and draws, and all the
cores: the first two as torch's threads, swelter as one worker process for each. The comparison is
wall clock for each unit of work, after a warm-up; swelter explains more days, to be measurable.
Peak memory is summed over processes, and so counts the fields that workers share once for each.
The inputs are synthetic, in a temporary folder of 2 GB.
"""

import argparse
import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from unittest import mock

from ensemble_recipes import (
    Job,
    captum_explain,
    peak_bytes,
    plain_explain,
    plain_train,
    swelter_explain,
    swelter_train,
)
from rich.console import Console
from rich.table import Table

PAPER, CORDOBA, OTHER = (3, 58, 125), (2, 6, 9), (8, 23, 50)
SIZES = {PAPER: (4692, 4, 256), CORDOBA: (2811, 16, 830), OTHER: (2811, 8, 512)}
"""Training days, and the days that the others and that swelter explain."""


@dataclass(frozen=True)
class Cost:
    """Seconds for a member-epoch and for a member-day, and peak bytes."""

    epoch: float | None
    day: float
    peak: int


@contextmanager
def processes(count: int, threads: int, **env: str) -> Iterator[list[Any]]:
    """Yield fresh processes, each as an executor of its own."""
    env |= dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS"), str(threads))
    spawn = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        pools = [stack.enter_context(ProcessPoolExecutor(1, spawn)) for _ in range(count)]
        with mock.patch.dict(os.environ, env):
            for pool in pools:
                pool.submit(int)  # starts the process, which inherits the environment
        yield pools


def spread(workers: list[Any], function: Callable[..., Any], job: Job, each: Any) -> list[Any]:
    """Deal members out to workers, and wait for them all."""
    calls = [workers[i % len(workers)].submit(function, job, own) for i, own in enumerate(each)]
    return [call.result() for call in calls]


def warm_up(job: Job, members: int) -> Job:
    """Return next to no work on the same grid."""
    small = replace(job, train=160, members=members, epochs=1, explained=1, draws=2, repeats=1)
    small.write()
    return small


def with_swelter(workers: list[Any], job: Job, *, processor_time: bool = False) -> Cost:
    """Train and explain all members."""

    def now() -> float:
        if processor_time:
            return sum(worker.submit(time.process_time).result() for worker in workers)
        return time.perf_counter()

    job.write()
    began = now()
    weights = spread(workers, swelter_train, job, range(job.members))
    trained = now()
    spread(workers, swelter_explain, job, weights)
    training, explaining = trained - began, now() - trained
    peak = sum(worker.submit(peak_bytes).result() for worker in workers)
    return Cost(training / job.members / job.epochs, explaining / job.members / job.explained, peak)


def with_torch(process: Any, job: Job, train: Any, explain: Any) -> Cost:
    """Run a recipe that times itself."""
    job.write()
    epoch = train and process.submit(train, job).result() / job.members / job.epochs
    day = process.submit(explain, job).result() / job.members / job.explained
    return Cost(epoch, day, process.submit(peak_bytes).result())


def sizes(folder: Path, cores: int) -> Table:
    """Compare the three at each size, smallest first, so that a peak is that of the latest."""
    table = Table("fields", "way", "s / member-epoch", "ms / member-day", "peak GB", title="Warm")
    table.add_column("swelter's lead")
    with processes(2, cores) as (plain, captum), processes(cores, 1) as workers:
        for shape in (CORDOBA, OTHER, PAPER):
            train, few, many = SIZES[shape]
            job = Job(folder, shape, train, members=cores, epochs=2, explained=few)
            for work in (warm_up(job, cores), job):
                ours = with_swelter(workers, replace(work, explained=many) if work is job else work)
                others = {
                    "plain recipe": with_torch(plain, work, plain_train, plain_explain),
                    "captum": with_torch(captum, work, None, captum_explain),
                }
            for way, cost in (*others.items(), ("swelter", ours)):
                leads = [f"explains {cost.day / ours.day:.0f}x"]
                if cost.epoch and ours.epoch:
                    leads.insert(0, f"trains {cost.epoch / ours.epoch:.1f}x")
                table.add_row(
                    " x ".join(map(str, shape)),
                    way,
                    f"{cost.epoch:.3f}" if cost.epoch else "",
                    f"{1000 * cost.day:.2f}",
                    f"{cost.peak / 1e9:.2f}",
                    "" if cost is ours else ", ".join(leads),
                    end_section=cost is ours,
                )
    return table


def start(folder: Path, cores: int) -> Table:
    """Time a fresh process up to its first trained and explained member, on next to no data."""
    table = Table("way", "seconds", title="Cold start")
    job = warm_up(Job(folder, CORDOBA, 0), cores)
    for way in ("swelter, first ever (compiles)", "swelter, afterwards"):
        with processes(cores, 1, NUMBA_CACHE_DIR=str(folder / "kernels")) as workers:
            began = time.perf_counter()
            with_swelter(workers, job)
            table.add_row(way, f"{time.perf_counter() - began:.1f}")
    with processes(1, cores) as (process,):
        began = time.perf_counter()
        with_torch(process, job, plain_train, plain_explain)
        table.add_row("plain recipe", f"{time.perf_counter() - began:.1f}")
    return table


def scaling(folder: Path, cores: int) -> Table:
    """Give swelter ten times the work in each direction; linear time keeps the ratios at ten."""
    table = Table("ten times the", "training", "explaining", "peak GB", title="Processor time")
    members = Job(folder, CORDOBA, 2811, members=20, epochs=1, explained=32)
    days = Job(folder, PAPER, 4692, members=cores, epochs=1, explained=256, draws=20)
    cells = Job(folder, PAPER, 320, members=cores, epochs=2, explained=32)
    cases = {
        "members: 20, 200 on 6 x 9": (members, replace(members, members=200)),
        "days: 4,692, each taken 10 times": (days, replace(days, repeats=10, explained=2560)),
        "cells: 58 x 125, 184 x 396": (cells, replace(cells, shape=(3, 184, 396))),
    }
    for name, jobs in cases.items():
        with processes(cores, 1) as workers:
            with_swelter(workers, warm_up(jobs[0], cores))
            usual, large = (with_swelter(workers, job, processor_time=True) for job in jobs)
        more = jobs[1].members / jobs[0].members
        table.add_row(
            name,
            f"{more * (large.epoch or 0) / (usual.epoch or 1):.1f}x",
            f"{more * large.day * jobs[1].explained / (usual.day * jobs[0].explained):.1f}x",
            f"{usual.peak / 1e9:.2f}, {large.peak / 1e9:.2f}",
        )
    return table


def main() -> None:
    """Print a table for each part."""
    parts = {part.__name__: part for part in (sizes, start, scaling)}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*", metavar="|".join(parts), type=parts.__getitem__)
    parser.add_argument("--cores", type=int, default=min(os.cpu_count() or 1, 2))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for part in arguments.parts or parts.values():
            Console(width=110).print(part(Path(folder), arguments.cores))


if __name__ == "__main__":
    main()
