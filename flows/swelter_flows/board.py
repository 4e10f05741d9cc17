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

from swelter.console import stderr
from swelter.errors import SwelterError
from swelter.home import home
from swelter.study.base import Need, Study
from swelter_flows import cache
from swelter_flows.faults import MachineError
from swelter_flows.stages import Call, Cell, Reading, Stored
from swelter_flows.workers import compute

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


class Board:
    """Keeps track of a flow's cells, each one site or region in one variant.

    A cell that fails is set aside and the others go on. When none is left, its error is raised.
    """

    def __init__(self, cells: Iterable[Cell]) -> None:
        self.cells = list(cells)
        """Those that have not failed."""
        self.failures: dict[Cell, Exception] = {}
        self.seconds = dict.fromkeys(STAGES, 0.0)
        self.computed = dict.fromkeys(STAGES, 0)
        """How many calls of each stage were not found in the cache."""
        self.inputs: dict[Path, str] = {}
        """The digest of every file that was read."""
        self.used: set[str] = set()
        """The digest of every result that the flow was given."""
        self._readings: dict[tuple[str, Need], Reading] = {}
        self._store = home() / "cache" / "results"

    def one(self, stage: str, label: str, call: Callable[[Cell], Call]) -> dict[Cell, Stored]:
        """Run one call for each cell."""
        results = self.many(stage, label, lambda cell: [call(cell)])
        return {cell: stored for cell, (stored,) in results.items()}

    def many(
        self, stage: str, label: str, calls: Callable[[Cell], Sequence[Call]]
    ) -> dict[Cell, list[Stored]]:
        """Run any number of calls for each cell. A call that cells share runs once."""
        planned: dict[Cell, Sequence[Call]] = {}
        failed: dict[Cell, Exception] = {}
        with self.timing(stage):
            for cell in self.cells:
                try:
                    planned[cell] = calls(cell)
                except SwelterError as error:
                    failed[cell] = error
            outcomes = self._run(stage, label, [c for each in planned.values() for c in each])
        results: dict[Cell, list[Stored]] = {}
        for cell, each in planned.items():
            for outcome in (outcomes[call.key] for call in each):
                if isinstance(outcome, Exception):
                    failed.setdefault(cell, outcome)
                else:
                    results.setdefault(cell, []).append(outcome)
        self._set_aside(failed)
        return {cell: results.get(cell, []) for cell in self.cells}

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

    def errors(self) -> dict[Cell, str]:
        """Return why each failed cell failed."""
        return {
            cell: str(error) if isinstance(error, SwelterError) else repr(error)
            for cell, error in self.failures.items()
        }

    def reading(self, study: Study, need: Need) -> Reading:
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

    def _set_aside(self, failed: dict[Cell, Exception]) -> None:
        if failed and len(failed) == len(self.cells):
            raise failed[self.cells[0]]
        for cell, error in failed.items():
            mistake = isinstance(error, SwelterError)
            detail = str(error) if mistake else "".join(traceback.format_exception(error))
            logger.error("%s is left out: %s", cell, detail)
        self.failures |= failed
        self.cells = [cell for cell in self.cells if cell not in failed]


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
