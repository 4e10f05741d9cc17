"""Running a flow's stages as cached Prefect tasks, for many sites and variants at once."""

import functools
import logging
import time
import traceback
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Generic, TypeVar

from prefect import task
from prefect.futures import as_completed
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from swelter.data.request import DataRequest
from swelter.errors import SwelterError
from swelter.results import Case
from swelter.study.base import Study
from swelter.util.console import stderr
from swelter.util.files import home
from swelter_flows import cache
from swelter_flows.compute.workers import compute
from swelter_flows.engine.stages import Call, Reading, Stored
from swelter_flows.errors import MachineError

T = TypeVar("T")
logger = logging.getLogger(__name__)


@task(
    cache_key_fn=lambda _, parameters: parameters["call"].key,
    persist_result=True,
    result_serializer="json",
)
def _cached(call: Call, begin: Callable[[Call], str]) -> str:
    return begin(call)


class Pending(Generic[T]):
    """The result of calls that were submitted. A case's method gets it with ``await``."""

    def __init__(self, is_ready: Callable[[], bool], result: Callable[[], T]) -> None:
        self._is_ready, self._result = is_ready, result

    def __await__(self) -> Generator[None, None, T]:
        while not self._is_ready():
            yield
        return self._result()


class StageRunner:
    """Runs the method of a kind of study for every case: each site or region in each variant.

    The method is a coroutine that submits calls and awaits their results, so it reads as the steps
    for one case. The cases advance together, with no event loop: when all are waiting, the calls
    of the earliest stage run side by side. A call that cases share runs once.
    """

    def __init__(self, stages: Sequence[str]) -> None:
        self.failures: dict[Case, Exception] = {}
        self.seconds = dict.fromkeys([*stages, "register", "report"], 0.0)
        self.computed = dict.fromkeys(self.seconds, 0)
        """How many calls of each stage were not found in the cache."""
        self.inputs: dict[Path, str] = {}
        """The digest of every file that was read."""
        self.used: set[str] = set()
        """The digest of every result that the flow was given."""
        self._queued: dict[str, Call] = {}
        self._outcomes: dict[str, Stored | Exception] = {}
        self._readings: dict[tuple[str, DataRequest], Reading] = {}
        self._store = home() / "cache" / "results"

    def for_each(self, methods: Mapping[Case, Coroutine[None, None, T]]) -> dict[Case, T]:
        """Run each case's coroutine to its end, and return what those that succeeded returned.

        A case that fails is set aside and the others go on. If none is left, its error is raised.
        """
        running, finished = dict(methods), {}
        stage = next(iter(self.seconds))
        try:
            while running:
                failed: dict[Case, Exception] = {}
                with self.timing(stage):
                    for case, method in running.items():
                        try:
                            method.send(None)
                        except StopIteration as end:
                            finished[case] = end.value
                        except MachineError:
                            raise
                        except Exception as error:
                            failed[case] = error
                running = {c: m for c, m in running.items() if not (c in finished or c in failed)}
                if failed and not (running or finished):
                    raise next(iter(failed.values()))
                self._set_aside(failed)
                if running:
                    stage = self._run_earliest_stage()
        finally:
            self._queued.clear()
            for method in methods.values():
                method.close()
        return {case: finished[case] for case in methods if case in finished}

    def submit(self, call: Call) -> Pending[Stored]:
        """Queue a call. Awaiting it gives its folder, or raises what it raised."""
        self.submit_all([call])
        return Pending(lambda: call.key in self._outcomes, lambda: self._stored(call))

    def submit_all(self, calls: Iterable[Call]) -> Pending[list[Stored]]:
        """Queue any number of calls. Awaiting them gives their folders, in the same order."""
        calls = list(calls)
        self._queued |= {call.key: call for call in calls if call.key not in self._outcomes}
        return Pending(
            lambda: all(call.key in self._outcomes for call in calls),
            lambda: [self._stored(call) for call in calls],
        )

    def run_once(self, call: Call) -> Stored:
        """Run a call of the whole study here. It may hand work out with `compute_each`."""
        self._run([call], here=True)
        return self._stored(call)

    def track(self, label: str, items: Sequence[T]) -> Iterator[T]:
        """Yield items under a progress bar."""
        with _progress() as progress:
            yield from progress.track(items, description=label)

    def errors(self) -> dict[Case, str]:
        """Return why each failed case failed."""
        return {
            case: str(error) if isinstance(error, SwelterError) else repr(error)
            for case, error in self.failures.items()
        }

    def reading(self, study: Study, need: DataRequest) -> Reading:
        """Return a stage's argument for reading a need, and note its files for the provenance."""
        key = (repr(study.data[need.data]), need)
        if key not in self._readings:
            self._readings[key] = Reading.of(study, need)
            self.inputs |= self._readings[key].files
        return self._readings[key]

    @contextmanager
    def timing(self, stage: str) -> Iterator[None]:
        """Count the block's time to a row of ``timings.csv``."""
        start = time.perf_counter()
        try:
            yield
        finally:
            self.seconds[stage] += time.perf_counter() - start

    def _stored(self, call: Call) -> Stored:
        if isinstance(outcome := self._outcomes[call.key], Exception):
            raise outcome
        return outcome

    def _run_earliest_stage(self) -> str:
        stage = min((call.stage for call in self._queued.values()), key=list(self.seconds).index)
        keys = [key for key, call in self._queued.items() if call.stage == stage]
        self._run([self._queued.pop(key) for key in keys])
        return stage

    def _run(self, calls: Sequence[Call], *, here: bool = False) -> None:
        """Run calls of one stage as Prefect tasks, on the workers or else ``here``."""
        stage, label = calls[0].stage, calls[0].label
        waiting = {call.key: call for call in calls}
        outcomes: dict[str, Stored | Exception] = {}
        begun: set[str] = set()

        def begin(call: Call) -> str:
            begun.add(call.key)
            places = self._store, cache.scratch()
            return call.run(*places) if here else compute(call.run, *places)

        with self.timing(stage), _progress() as progress:
            bar = progress.add_task(label, total=len(waiting))
            # The second round is for results or keys that were damaged since they were cached.
            for refresh in (False, True):
                if len(outcomes) == len(waiting):
                    break
                named = _named(stage, refresh)
                futures: dict[Any, str] = {
                    named.submit(call, begin): key
                    for key, call in waiting.items()
                    if key not in outcomes
                }
                for future in as_completed(list(futures)):
                    key, result = futures[future], future.result(raise_on_failure=False)
                    if isinstance(result, MachineError):
                        raise result
                    stored = Stored(self._store / str(result))
                    failed = isinstance(result, Exception)
                    if not (refresh or key in begun) and (failed or not stored.is_intact()):
                        continue
                    outcomes[key] = result if failed else stored
                    progress.advance(bar)
        self.computed[stage] += len(begun)
        self.used |= {each.digest for each in outcomes.values() if isinstance(each, Stored)}
        self._outcomes |= outcomes

    def _set_aside(self, failed: dict[Case, Exception]) -> None:
        for case, error in failed.items():
            mistake = isinstance(error, SwelterError)
            detail = str(error) if mistake else "".join(traceback.format_exception(error))
            logger.error("%s is left out: %s", case, detail)
        self.failures |= failed


@functools.cache
def _named(stage: str, refresh: bool) -> Any:
    return _cached.with_options(name=stage, refresh_cache=refresh)


def _progress() -> Progress:
    return Progress(
        TextColumn("{task.description:<24}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        refresh_per_second=2,
    )
