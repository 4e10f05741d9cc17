"""Running a job as a Prefect flow, whose tasks and their dependencies show the method."""

import functools
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from typing import Any, NamedTuple, TypeVar

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.futures import as_completed
from prefect.states import Completed, Failed, State
from prefect.task_runners import ThreadPoolTaskRunner

from swelter.study.load import BASE
from swelter_flows import cache
from swelter_flows.compute.workers import Workers
from swelter_flows.engine.cleanup import clean_up_ended_runs
from swelter_flows.engine.executors import Executor, Task
from swelter_flows.engine.job import Job
from swelter_flows.servers.prefect import connected, tag_flow_run

T = TypeVar("T")


def as_flow(server: Callable[[], str], job: Job, body: Callable[[Job], T], workers: Workers) -> T:
    """Run a job as a flow on a Prefect server, whose tasks compute on some workers.

    The flow ends as failed if any site or variant did, though the others' results are returned.
    """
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
            tag_flow_run(job.studies[BASE].name)
            job.runner.executor = PrefectExecutor()
            with closing(workers):  # or else Ctrl-C would wait for the tasks under way
                outcome.append(body(job))
            if lost := [f"{case}: {why}" for case, why in job.runner.errors().items()]:
                return Failed(name="Incomplete", message="Left out: " + "\n".join(lost))
            return Completed(message=f"The results are in {job.out}.")

        state = study(return_state=True)
        if not outcome:
            state.result()  # which raises what the body raised
    return outcome[0]


class _Work(NamedTuple):
    """A task's one argument, as Prefect's page counts each arrow again for every further one."""

    compute: Callable[[], Any]
    cases: str
    upstream: list[State]


class PrefectExecutor(Executor):
    """Runs each task as Prefect's, downstream of those whose results it reads.

    A result that came from the stage cache has no task. Prefect's own cache is off.
    """

    def __init__(self) -> None:
        self._producers: dict[str, State] = {}
        """By the digest of its result, the final state of each task so far."""
        self._ancestors: dict[str, set[str]] = {}
        """For the same digests, those of all the results that went into each."""

    def run(self, task: Task) -> Any:
        """Run a task in this thread, and return its result."""
        return _prefect_task(task.function)(self._work(task))

    def run_all(self, tasks: Sequence[Task]) -> Iterator[tuple[int, Any]]:
        """Run tasks side by side. As each ends, yield its position and its result or error."""
        futures = {}
        for position, each in enumerate(tasks):
            futures[_prefect_task(each.function).submit(self._work(each))] = position
        for future in as_completed(list(futures)):
            if isinstance(result := future.result(raise_on_failure=False), str):
                inputs = tasks[futures[future]].inputs
                self._producers[result] = future.state
                self._ancestors[result] = self._ancestors_of(inputs) | set(inputs)
            yield futures[future], result

    def _work(self, task: Task) -> _Work:
        """Name only the nearest tasks before one: Prefect's page hides arrows beyond 500."""
        implied = self._ancestors_of(task.inputs)
        nearest = (digest for digest in task.inputs if digest not in implied)
        upstream = [self._producers[digest] for digest in nearest if digest in self._producers]
        return _Work(task.compute, task.cases, upstream)

    def _ancestors_of(self, digests: Sequence[str]) -> set[str]:
        return set().union(*(self._ancestors.get(digest, set()) - {digest} for digest in digests))


@functools.cache
def _prefect_task(function: str) -> Any:
    @task(
        name=function,
        task_run_name=function + ": {work.cases}",
        cache_policy=NO_CACHE,
        persist_result=False,
    )
    def compute(work: _Work) -> Any:
        """Run one of swelter's stages. Its result goes into the home's stage cache."""
        return work.compute()

    return compute
