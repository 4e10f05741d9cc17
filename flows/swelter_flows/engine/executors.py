"""What runs the calls that are not in the cache: plain threads, or the tasks of a Prefect flow."""

from collections.abc import Callable, Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextvars import copy_context
from typing import Any, NamedTuple


class Task(NamedTuple):
    """A piece of work."""

    function: str
    """The name of the stage's function."""
    cases: str
    """The sites and variants that it is for."""
    inputs: Sequence[str]
    """The digests of the stages' results that it reads."""
    compute: Callable[[], Any]
    """For a stage, it returns the digest of the result."""


class Executor:
    """Runs tasks without a server, in so many threads. One thread is the caller's own."""

    def __init__(self, threads: int = 1) -> None:
        self.threads = threads

    def run(self, task: Task) -> Any:
        """Run a task in this thread, and return its result."""
        return task.compute()

    def run_all(self, tasks: Sequence[Task]) -> Generator[tuple[int, Any], None, None]:
        """Run tasks side by side. As each ends, yield its position and its result or error."""
        if self.threads == 1:
            yield from enumerate(map(attempt, tasks))
            return
        pool = ThreadPoolExecutor(self.threads)
        try:
            futures = {
                pool.submit(copy_context().run, attempt, task): position
                for position, task in enumerate(tasks)
            }
            yield from ((futures[future], future.result()) for future in as_completed(futures))
        finally:
            pool.shutdown(wait=False, cancel_futures=True)


def attempt(task: Task) -> Any:
    """Return a task's result, or its error."""
    try:
        return task.compute()
    except Exception as error:
        return error
