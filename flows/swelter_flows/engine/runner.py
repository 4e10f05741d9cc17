"""Running a flow's stages as cached Prefect tasks, for many sites and variants at once."""

import functools
import logging
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from prefect import task
from prefect.futures import as_completed
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

from swelter.data.request import DataRequest
from swelter.errors import SwelterError
from swelter.study.base import Study
from swelter.util.console import stderr
from swelter.util.files import home
from swelter_flows import cache
from swelter_flows.compute.workers import compute
from swelter_flows.engine.stages import Call, Case, Reading, Stored
from swelter_flows.errors import MachineError

STAGES = ("prepare", "tune", "train", "explain", "refit", "register", "report")
T = TypeVar("T")
logger = logging.getLogger(__name__)


@task(
    cache_key_fn=lambda _, parameters: parameters["call"].key,
    persist_result=True,
    result_serializer="json",
)
def _cached(call: Call, begin: Callable[[Call], str]) -> str:
    return begin(call)


class StageRunner:
    """Keeps track of a flow's cases, each one site or region in one variant.

    A case that fails is set aside and the others go on. When none is left, its error is raised.
    """

    def __init__(self, cases: Iterable[Case]) -> None:
        self.cases = list(cases)
        """Those that have not failed."""
        self.failures: dict[Case, Exception] = {}
        self.seconds = dict.fromkeys(STAGES, 0.0)
        self.computed = dict.fromkeys(STAGES, 0)
        """How many calls of each stage were not found in the cache."""
        self.inputs: dict[Path, str] = {}
        """The digest of every file that was read."""
        self.used: set[str] = set()
        """The digest of every result that the flow was given."""
        self._readings: dict[tuple[str, DataRequest], Reading] = {}
        self._store = home() / "cache" / "results"

    def one(self, stage: str, label: str, call: Callable[[Case], Call]) -> dict[Case, Stored]:
        """Run one call for each case."""
        results = self.many(stage, label, lambda case: [call(case)])
        return {case: stored for case, (stored,) in results.items()}

    def many(
        self, stage: str, label: str, calls: Callable[[Case], Sequence[Call]]
    ) -> dict[Case, list[Stored]]:
        """Run any number of calls for each case. A call that cases share runs once."""
        planned: dict[Case, Sequence[Call]] = {}
        failed: dict[Case, Exception] = {}
        with self.timing(stage):
            for case in self.cases:
                try:
                    planned[case] = calls(case)
                except SwelterError as error:
                    failed[case] = error
            outcomes = self._run(stage, label, [c for each in planned.values() for c in each])
        results: dict[Case, list[Stored]] = {}
        for case, each in planned.items():
            for outcome in (outcomes[call.key] for call in each):
                if isinstance(outcome, Exception):
                    failed.setdefault(case, outcome)
                else:
                    results.setdefault(case, []).append(outcome)
        self._set_aside(failed)
        return {case: results.get(case, []) for case in self.cases}

    def lead(self, stage: str, call: Call, label: str = "Drawing the report") -> Stored:
        """Run a call of the whole study, which hands out its own work with `compute_each`."""
        with self.timing(stage):
            outcome = self._run(stage, label, [call], leads=True)[call.key]
        if isinstance(outcome, Exception):
            raise outcome
        return outcome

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

    def _run(
        self, stage: str, label: str, calls: Sequence[Call], leads: bool = False
    ) -> dict[str, Stored | Exception]:
        waiting = {call.key: call for call in calls}
        outcomes: dict[str, Stored | Exception] = {}
        if not waiting:
            return outcomes
        begun: set[str] = set()

        def begin(call: Call) -> str:
            begun.add(call.key)
            places = self._store, cache.scratch()
            return call.run(*places) if leads else compute(call.run, *places)

        with _progress() as progress:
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
        return outcomes

    def _set_aside(self, failed: dict[Case, Exception]) -> None:
        if failed and len(failed) == len(self.cases):
            raise failed[self.cases[0]]
        for case, error in failed.items():
            mistake = isinstance(error, SwelterError)
            detail = str(error) if mistake else "".join(traceback.format_exception(error))
            logger.error("%s is left out: %s", case, detail)
        self.failures |= failed
        self.cases = [case for case in self.cases if case not in failed]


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
