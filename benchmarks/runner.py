"""What the runner costs for each case, with stages that compute nothing.

    python benchmarks/runner.py [CASES ...]

Each case has a file of its own and three stages in a chain. The times are CPU seconds of this
process, without imports: first as a Prefect flow, and then again from the cache.
"""

import os
import sys
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from swelter.data.request import DataRequest, Request
from swelter.results import Case
from swelter_flows import cache
from swelter_flows.compute.workers import Workers
from swelter_flows.engine.runner import StageRunner
from swelter_flows.engine.stages import stage
from swelter_flows.servers.prefect import prefect_server
from swelter_plugins.sources.table import Table

STAGES = ("first", "second", "third")


@stage("first", "First")
def first(out: Path, *arguments: Any) -> None:
    """Write something that differs between cases."""
    (out / "result").write_text(str(arguments[-1]))


@stage("second", "Second")
def second(out: Path, before: Any) -> None:
    """Pass a result on."""
    (out / "result").write_text(before.digest)


@stage("third", "Third")
def third(out: Path, before: Any) -> None:
    """Pass a result on."""
    (out / "result").write_text(before.digest)


def run_cases(job: Any) -> None:
    """Run the chain for every case."""
    runner, study = job.runner, job.studies["base"]

    async def chain(case: Case) -> Any:
        need = DataRequest("stations", Request(variables=("tasmax",), site_name=case.place))
        stored = await runner.submit(first(runner.reading(study, need), case.place))
        return await runner.submit(third(await runner.submit(second(stored))))

    runner.for_each({case: chain(case) for case in study.cases})


def seconds(count: int, folder: Path, server: Any) -> tuple[float, float]:
    """Return the time of a first run and of a cached one."""
    from swelter_flows.engine.flow import as_flow

    cases = [Case(f"{count}-{number}", "base") for number in range(count)]
    for case in cases:
        (folder / f"{case.place}.csv").write_text(f"date,tasmax\n2003-08-01,{case.place}\n")
    source = Table(path=folder / f"{count}-*.csv")
    study = SimpleNamespace(name="runner", cases=cases, data={"stations": source})
    times = []
    for cached in (False, True):
        runner, kind = StageRunner(STAGES, for_models=False), SimpleNamespace(name="runner")
        job: Any = SimpleNamespace(runner=runner, studies={"base": study}, kind=kind, out=folder)
        start = time.process_time()
        with cache.in_use():
            run_cases(job) if cached else as_flow(server, job, run_cases, Workers())
        times.append(time.process_time() - start)
    return times[0], times[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["SWELTER_HOME"] = str(Path(scratch, "home"))
        with prefect_server() as ready:
            seconds(1, Path(scratch), ready)
            for count in map(int, sys.argv[1:] or ("50", "500")):
                new, cached = (1000 * s / count for s in seconds(count, Path(scratch), ready))
                print(f"{count} cases: {new:.1f} ms a case, and {cached:.1f} ms from the cache")
