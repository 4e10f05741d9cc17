"""Running a job's calls as the tasks of a Prefect flow."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, TypeVar

from swelter_flows import cache
from swelter_flows.compute.workers import Workers
from swelter_flows.engine.cleanup import clean_up_ended_runs
from swelter_flows.engine.job import Job
from swelter_flows.engine.runner import Task
from swelter_flows.servers.prefect import configure_prefect, connected

T = TypeVar("T")


def as_flow(server: Callable[[], str], job: Job, body: Callable[[Job], T], workers: Workers) -> T:
    """Run a job as a flow on a Prefect server, whose tasks compute on some workers.

    The flow ends as failed if any site or variant did, though the others' results are returned.
    """
    configure_prefect()
    from prefect import flow  # while the server starts
    from prefect.states import Completed, Failed
    from prefect.task_runners import ThreadPoolTaskRunner

    with connected(server()):
        clean_up_ended_runs()
        outcome: list[T] = []
        pool: Any = ThreadPoolTaskRunner(max_workers=workers.calls_at_once)

        @flow(
            name=f"swelter-{job.kind.name}",
            description=f"Runs the stages of a swelter study of the kind `{job.kind.name}`.",
            flow_run_name=cache.scratch().name,  # which is how a killed run is found again
            task_runner=pool,
            persist_result=False,
        )
        def study() -> Any:
            job.runner.execute = _as_tasks
            with closing(workers):  # or else Ctrl-C would wait for the tasks under way
                outcome.append(body(job))
            if lost := [f"{case}: {why}" for case, why in job.runner.errors().items()]:
                return Failed(name="Incomplete", message="Left out: " + "\n".join(lost))
            return Completed(message=f"The results are in {job.out}.")

        state = study(return_state=True)
        if not outcome:
            state.result()  # which raises what the body raised
    return outcome[0]


def _as_tasks(tasks: Sequence[Task]) -> Iterator[tuple[Task, str | Exception]]:
    from prefect import task
    from prefect.cache_policies import NO_CACHE
    from prefect.futures import as_completed

    @task(
        name=tasks[0].stage,
        task_run_name="{name}",
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def compute(number: int, name: str) -> str:
        """Compute one call of a stage, and store its result in the home's stage cache."""
        return tasks[number].compute()

    futures: dict[Any, Task] = {compute.submit(n, each.name): each for n, each in enumerate(tasks)}
    return ((futures[f], f.result(raise_on_failure=False)) for f in as_completed(list(futures)))
