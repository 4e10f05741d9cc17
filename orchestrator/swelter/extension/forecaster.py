"""The protocol of a forecaster."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self, TypeVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from swelter.extension.plugin import Plugin
from swelter.options import OneOrMany

Array = NDArray[Any]
State = dict[str, Array]
"""What a forecaster has learnt, as named numeric arrays, so that it is stored without pickle."""

T = TypeVar("T")
Choices = Annotated[tuple[T, ...], OneOrMany, Field(min_length=1, max_length=99)]
"""An option that is tuned among its values. One value fixes it; untuned, the first is used."""


@dataclass(frozen=True)
class Fold:
    """Learn from the weeks before ``stop``, and forecast from the later weeks ``scored``."""

    stop: int
    scored: slice


@dataclass(frozen=True)
class Shuffle:
    """Replace some predictors' values with those of the weeks ``order``."""

    columns: Array
    order: Array


def divided(members: int, part: int, parts: int) -> int:
    """Return one part's number of an ensemble's members. Every part has at least one."""
    return max(len(range(part, members, parts)), 1)


def shuffled(inputs: Array, shuffles: Sequence[Shuffle]) -> Iterator[Array]:
    """Yield the inputs after each shuffle, in one array that the next shuffle overwrites."""
    changed = inputs.copy()
    for shuffle in shuffles:
        changed[:, shuffle.columns] = inputs[np.ix_(shuffle.order, shuffle.columns)]
        yield changed
        changed[:, shuffle.columns] = inputs[:, shuffle.columns]


class Forecaster(Plugin):
    """Fit and predict weekly residuals, and declare a search space.

    ``inputs`` is always float32 ``(week, predictor)``: consecutive weeks, standardised, without
    gaps. Row t of a ``target`` is the standardised residual some weeks after t; zero is
    climatology. To learn from every day, the core fits once for each day of the week, and averages
    the seven forecasts.

    `fit` and `predict` are all that a plugin needs. The methods from `draft` on have general
    defaults, and exist so that a plugin can do the same faster.
    """

    kind: ClassVar[str] = "forecaster"
    baseline: ClassVar[bool] = False
    """A baseline has one input, the region's own residual on the target's scale."""
    swept: ClassVar[str | None] = None
    """An option of `search_space`, such as a penalty, whose every value is tried on each
    candidate and on each set of predictors."""
    paper_options: ClassVar[Mapping[str, Any]] = {}
    """The options whose defaults differ in a study with ``method: paper``."""

    @abstractmethod
    def fit(self, inputs: Array, target: Array, weights: Array, seed: int) -> State:
        """Learn ``target (week)``. ``weights (week)`` is 0 for weeks to leave out, mostly 1."""

    @abstractmethod
    def predict(self, state: State, inputs: Array) -> Array:
        """Return the forecast made in each week, from that row of inputs and earlier ones only."""

    def search_space(self) -> Mapping[str, Sequence[Any]]:
        """Return the values to try for each tuned option, the untuned one first."""
        return {}

    def memory(self) -> int:
        """Return how many weeks of inputs a forecast needs, the latest included."""
        return 1

    def peak_bytes(self, weeks: int, predictors: int) -> int:
        """Return about how much memory its largest candidate takes, if that can be much."""
        return 0

    def split(self, state: State) -> list[State]:
        """Return the members of an ensemble, if they should be registered one by one."""
        return []

    def replace(self, **options: Any) -> Self:
        """Return a copy with some options changed."""
        return self.model_validate(dict(self) | options)

    def sweep(self) -> list[Self]:
        """Return a copy for each value of the `swept` option."""
        if self.swept is None:
            return [self]
        return [self.replace(**{self.swept: value}) for value in self.search_space()[self.swept]]

    def draft(self) -> Self:
        """Return a cheaper stand-in for tuning and selection, such as one with fewer trees."""
        return self

    def for_weekday(self, weekday: int, weekdays: int) -> Self:
        """Return the forecaster for one of the fits, 1 or 7, whose forecasts are averaged.

        An ensemble divides its members among them, so that they cost no more than one fit.
        `predict` must then work on the state of any of them.
        """
        return self

    def fit_many(self, inputs: Array, targets: Array, weights: Array, seed: int) -> State:
        """Return `fit` for each of ``targets (week, target)``: the components of a grid."""
        state = {"targets": np.array([targets.shape[1]])}
        for number, target in enumerate(targets.T):
            one = self.fit(inputs, np.ascontiguousarray(target), weights, seed)
            state |= {f"{number}.{name}": each for name, each in one.items()}
        return state

    def predict_many(self, state: State, inputs: Array) -> Array:
        """Return `predict` for each target of `fit_many`, ``(week, target)``."""
        states: list[State] = [{} for _ in range(state["targets"].item())]
        for key in state.keys() - {"targets"}:
            number, _, name = key.partition(".")
            states[int(number)][name] = state[key]
        return np.column_stack([self.predict(each, inputs) for each in states])

    def hindcast(
        self, inputs: Array, targets: Array, weights: Array, folds: Sequence[Fold], seed: int
    ) -> Iterator[Array]:
        """Yield each fold's forecasts, ``(sweep, scored week, target)``.

        ``targets`` and ``weights`` are ``(week, target)``. The folds are in order of time, and
        the caller may stop early.
        """
        for fold in folds:
            past, forecasts = slice(fold.stop), []
            for each in self.sweep():
                states = [
                    each.fit(inputs[past], target, weight, seed)
                    for target, weight in zip(targets[past].T, weights[past].T, strict=True)
                ]
                first = max(fold.scored.start - each.memory() + 1, 0)
                recent = inputs[first : fold.scored.stop]
                made = np.column_stack([each.predict(state, recent) for state in states])
                forecasts.append(made[fold.scored.start - first :])
            yield np.stack(forecasts)

    def predict_shuffled(self, state: State, inputs: Array, shuffles: Sequence[Shuffle]) -> Array:
        """Return `predict` after each shuffle of the inputs, ``(shuffle, week)``."""
        return np.array(
            [np.array(self.predict(state, each)) for each in shuffled(inputs, shuffles)]
        )
