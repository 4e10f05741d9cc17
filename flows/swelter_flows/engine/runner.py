"""Running a flow's stages for many sites and variants at once, skipping those cached."""

import logging
import time
import traceback
from collections.abc import Callable, Coroutine, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Generic, TypeVar

from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from swelter.data.request import DataRequest
from swelter.errors import SwelterError
from swelter.results import Case
from swelter.study.base import Study
from swelter.util.console import stderr
from swelter_flows import cache
from swelter_flows.compute.workers import compute
from swelter_flows.engine.executors import Executor, Task
from swelter_flows.engine.inputs import InputFiles
from swelter_flows.engine.limits import note_limits
from swelter_flows.engine.stages import Call, Reading, Stored
from swelter_flows.errors import MachineError

T = TypeVar("T")
MAX_NAMED = 3
logger = logging.getLogger(__name__)


class NotCachedError(Exception):
    """Raised by a runner that has no executor, as soon as there is something to compute."""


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

    def __init__(self, stages: Sequence[str], *, for_models: bool = True) -> None:
        self.executor: Executor | None = None
        """What computes the calls that are not in the cache."""
        self.failures: dict[Case, Exception] = {}
        self.seconds = dict.fromkeys([*stages, "register", "report"], 0.0)
        self.computed = dict.fromkeys(self.seconds, 0)
        """How many calls of each stage were not found in the cache."""
        self.inputs = InputFiles()
        self.used: set[str] = set()
        """The digest of every result that the flow was given."""
        self._queued: dict[str, Call] = {}
        self._outcomes: dict[str, Stored | Exception] = {}
        self._for_models = for_models
        self._limits: dict[int, Call] = {}
        self._case: Case | None = None
        self._cases_of: dict[str, dict[Case, None]] = {}

    def for_each(self, methods: Mapping[Case, Coroutine[None, None, T]]) -> dict[Case, T]:
        """Run each case's coroutine to its end, and return what those that succeeded returned.

        A case that fails is set aside and the others go on. If none is left, its error is raised.
        """
        running = {case: method for case, method in methods.items() if case not in self.failures}
        finished = {}
        stage = next(iter(self.seconds))
        try:
            if methods and not running:
                raise self.failures[next(iter(methods))]
            while running:
                failed: dict[Case, Exception] = {}
                with self.timing(stage):
                    for case, method in running.items():
                        self._case = case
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
            self._case = None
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
        for call in calls:
            self.inputs.watch(call)
            if call.key not in self._outcomes:
                self._queued[call.key] = call
                if self._case:
                    self._cases_of.setdefault(call.key, {})[self._case] = None
        return Pending(
            lambda: all(call.key in self._outcomes for call in calls),
            lambda: [self._stored(call) for call in calls],
        )

    def run_once(self, call: Call) -> Stored:
        """Run a call of the whole study here. It may hand work out with `compute_each`."""
        self.inputs.watch(call)
        if call.key not in self._outcomes:
            self._run([call], here=True)
        return self._stored(call)

    def step(self, name: str, inputs: Iterable[Path], work: Callable[[], T]) -> T:
        """Do what is never cached, such as registering, as a task that reads some stored files."""
        store = cache.store()
        digests = {p.relative_to(store).parts[0] for p in inputs if p.is_relative_to(store)}
        task = Task(name, "the whole study", sorted(digests), work)
        result: T = (self.executor or Executor()).run(task)
        return result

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
        reading = self.inputs.reading(study, need)
        if self._for_models:
            self.submit(self._limits_call(reading))
        return reading

    def limits_of(self, study: Study) -> list[Stored]:
        """Return the results of `note_limits` for all that a study reads."""
        calls = [self._limits_call(self.inputs.reading(study, need)) for need in study.needs()]
        return [self.run_once(call) for call in calls]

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

    def _limits_call(self, reading: Reading) -> Call:
        if id(reading) not in self._limits:
            self._limits[id(reading)] = note_limits(reading)
        return self._limits[id(reading)]

    def _run_earliest_stage(self) -> str:
        """Run the earliest stage's calls. Those that only the registry needs fill idle workers."""
        stages = {call.stage for call in self._queued.values()}
        stage = min(stages - {"register"} or stages, key=list(self.seconds).index)
        queued = self._queued.items()
        keys = [key for each in {stage: 0, "register": 0} for key, c in queued if c.stage == each]
        self._run([self._queued.pop(key) for key in keys])
        return stage

    def _run(self, calls: Sequence[Call], *, here: bool = False) -> None:
        """Look calls up, and compute the others on the workers or else ``here``."""
        with self.timing(calls[0].stage):
            for call in calls:
                if (path := cache.result_of(call.key)) and (stored := Stored(path)).is_intact():
                    self._keep(call, stored)
            missing = [call for call in calls if call.key not in self._outcomes]
            if not missing:
                return
            if not self.executor:
                raise NotCachedError
            tasks = [self._task(call, here) for call in missing]
            with _progress() as progress, closing(self.executor.run_all(tasks)) as results:
                bar = progress.add_task(calls[0].label, total=len(missing))
                for position, result in results:
                    if isinstance(result, MachineError):
                        raise result
                    self.computed[missing[position].stage] += 1
                    outcome = Stored(cache.store() / result) if isinstance(result, str) else result
                    self._keep(missing[position], outcome)
                    progress.advance(bar)

    def _task(self, call: Call, here: bool) -> Task:
        on_gpu = call.on_gpu

        def run() -> str:
            places = cache.store(), cache.scratch()
            try:
                entry = call.run(*places) if here else compute(call.run, *places, on_gpu=on_gpu)
            finally:  # a file that was half written is also the cause of any error
                self.inputs.refuse_changed(call)
            cache.note_result(call.key, entry)
            return entry.digest

        cases = [str(case) for case in self._cases_of.get(call.key, ())] or ["the whole study"]
        more = f" and {len(cases) - MAX_NAMED} more" if len(cases) > MAX_NAMED else ""
        function = call.function.partition(":")[2]
        return Task(function, f"{', '.join(cases[:MAX_NAMED])}{more}", call.inputs, run)

    def _keep(self, call: Call, outcome: Stored | Exception) -> None:
        self._outcomes[call.key] = outcome
        if isinstance(outcome, Stored):
            self.used.add(outcome.digest)

    def _set_aside(self, failed: dict[Case, Exception]) -> None:
        if failed and not self.executor:  # so that it is on record in Prefect
            raise NotCachedError
        for case, error in failed.items():
            mistake = isinstance(error, SwelterError)
            detail = str(error) if mistake else "".join(traceback.format_exception(error))
            logger.error("%s is left out: %s", case, detail)
        self.failures |= failed


def _progress() -> Progress:
    return Progress(
        TextColumn("{task.description:<24}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        refresh_per_second=2,
    )
