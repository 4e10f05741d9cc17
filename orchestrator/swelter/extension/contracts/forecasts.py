"""What forecasters and reducers promise."""

from collections.abc import Iterator

import numpy as np

from swelter.extension import Forecaster, Reducer
from swelter.extension.forecaster import Fold, State

WEEKS, LEARNT, WEEK = 400, 300, 350
CELLS, COMPONENTS = 24, 3


def _is_numeric(state: State) -> bool:
    """Say whether a state can be stored without pickle."""
    return all(
        isinstance(each, np.ndarray) and each.dtype.kind in "fiub" for each in state.values()
    )


def forecaster_promises(forecaster: Forecaster) -> Iterator[tuple[str, object]]:
    """Fit on a made-up linear problem, then disturb the data around one later week."""
    space = forecaster.search_space()
    forecaster = forecaster.replace(**{name: values[0] for name, values in space.items()})
    yield "its search space is made of its options", True

    rng = np.random.default_rng(0)
    inputs = rng.standard_normal((WEEKS, 1 if forecaster.baseline else 4), np.float32)
    target = 0.8 * inputs[:, 0] + rng.normal(0, 0.5, WEEKS)
    weights = np.where(np.arange(WEEKS) % 10 == 0, 0.0, 1.0)

    def fit(values: np.ndarray) -> dict[str, np.ndarray]:
        return forecaster.fit(inputs[:LEARNT], values[:LEARNT], weights[:LEARNT], seed=0)

    state = fit(target)
    yield "its state is numeric arrays", _is_numeric(state)
    expected = forecaster.predict(state, inputs)
    yield (
        "it gives a finite forecast each week",
        expected.shape == (WEEKS,) and np.isfinite(expected).all(),
    )

    def is_expected(forecasts: np.ndarray, weeks: slice = slice(None)) -> bool:
        return bool(np.allclose(forecasts, expected[weeks], atol=1e-3))

    yield (
        "the same seed gives the same forecasts",
        is_expected(forecaster.predict(fit(target), inputs)),
    )
    spoilt = fit(np.where(weights > 0, target, 50))
    yield "weeks of no weight are left out", is_expected(forecaster.predict(spoilt, inputs))
    past = slice(WEEK + 1)
    other_future = np.concatenate([inputs[past], 3 - inputs[WEEK + 1 :]])
    causal = is_expected(forecaster.predict(state, other_future)[past], past)
    yield "a forecast does not depend on later weeks", causal
    recent = inputs[max(WEEK + 1 - forecaster.memory(), 0) : WEEK + 1]
    enough = is_expected(forecaster.predict(state, recent)[-1], slice(WEEK, WEEK + 1))
    yield "`memory()` weeks of inputs are enough", enough
    fold = Fold(LEARNT, slice(LEARNT, WEEKS))
    (hindcast,) = forecaster.hindcast(inputs, target[:, None], weights[:, None], [fold], 0)
    yield "its hindcast is what fit and predict give", is_expected(hindcast[0, :, 0], fold.scored)
    targets = np.column_stack([target, -target])[:LEARNT]
    both = forecaster.fit_many(inputs[:LEARNT], targets, weights[:LEARNT], 0)
    yield (
        "several targets at once give what each gives alone",
        _is_numeric(both) and is_expected(forecaster.predict_many(both, inputs)[:, 0]),
    )


def reducer_promises(reducer: Reducer) -> Iterator[tuple[str, object]]:
    """Fit on a field with one strong pattern in noise, then reduce later weeks."""
    rng = np.random.default_rng(0)
    strength = rng.standard_normal(WEEKS)
    field = 3 * np.outer(strength, rng.standard_normal(CELLS)) + rng.standard_normal((WEEKS, CELLS))
    field, area = field.astype(np.float32), np.full(CELLS, 1 / CELLS)

    given = field[:LEARNT].copy()
    state = reducer.fit(given, area, COMPONENTS, seed=0)
    yield "it leaves the anomalies as they were", np.array_equal(given, field[:LEARNT])
    yield "its state is numeric arrays", _is_numeric(state)
    series = reducer.transform(state, field)
    yield (
        "it gives finite series, no more than were asked for",
        series.ndim == 2
        and len(series) == WEEKS
        and 1 <= series.shape[1] <= COMPONENTS
        and np.isfinite(series).all(),
    )
    close = 1e-3 * series.std()
    again = reducer.transform(reducer.fit(given, area, COMPONENTS, seed=0), field)
    yield "the same seed gives the same series", np.allclose(again, series, atol=close)
    alone = reducer.transform(state, field[LEARNT : LEARNT + 1])
    yield "a week does not depend on other weeks", np.allclose(alone, series[LEARNT], atol=close)
