"""What a reducer promises."""

from collections.abc import Iterator

import numpy as np

from swelter.extension import Reducer
from swelter.extension.contracts.forecaster import is_numeric

WEEKS, LEARNT, CELLS, COMPONENTS = 400, 300, 24, 3


def promises(reducer: Reducer) -> Iterator[tuple[str, object]]:
    """Fit on a field with one strong pattern in noise, then reduce later weeks."""
    rng = np.random.default_rng(0)
    strength = rng.standard_normal(WEEKS)
    field = 3 * np.outer(strength, rng.standard_normal(CELLS)) + rng.standard_normal((WEEKS, CELLS))
    field, area = field.astype(np.float32), np.full(CELLS, 1 / CELLS)

    given = field[:LEARNT].copy()
    state = reducer.fit(given, area, COMPONENTS, seed=0)
    yield "it leaves the anomalies as they were", np.array_equal(given, field[:LEARNT])
    yield "its state is numeric arrays", is_numeric(state)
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
