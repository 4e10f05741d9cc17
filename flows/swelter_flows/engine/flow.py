"""Running a job as a Prefect flow."""

import logging
from collections.abc import Callable
from typing import Any, TypeVar

from prefect import flow
from prefect.task_runners import ThreadPoolTaskRunner

from swelter_flows import cache
from swelter_flows.compute.workers import Workers, computing_on
from swelter_flows.engine.cleanup import clean_up_ended_runs
from swelter_flows.servers.prefect import connected

T = TypeVar("T")

log = logging.getLogger(__name__)


def as_flow(
    server: Callable[[], str], name: str, run_name: str, body: Callable[[], T], workers: Workers
) -> T:
    """Run ``body`` as a Prefect flow, whose tasks compute on ``workers``."""
    outcome: list[T] = []
    runner: Any = ThreadPoolTaskRunner(max_workers=workers.calls_at_once)
    # The folder's name is the flow run's, which is how a killed run is found again.
    with connected(server()), cache.in_use(run_name) as scratch:
        clean_up_ended_runs()

        @flow(name=name, flow_run_name=scratch.name, task_runner=runner, persist_result=False)
        def study() -> None:
            with computing_on(workers):
                outcome.append(body())

        try:
            study()
        except KeyboardInterrupt:
            log.info("Stopped. The same command goes on from here.")
            raise
    return outcome[0]
