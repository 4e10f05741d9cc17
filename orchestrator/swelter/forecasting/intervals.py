"""Conformal intervals from the errors that are known when a forecast is issued."""

import math

import numpy as np
import pandas as pd

from swelter.climate.annual_cycle import Array


def half_widths(errors: pd.Series, latest: Array, level: float) -> Array:
    """Return the conformal quantile of the absolute errors known after each ``latest`` week.

    Parameters
    ----------
    errors
        One lead's errors, each divided by its season's spread and indexed by the week that it
        was for. It is known once that week is over.
    """
    errors = errors.sort_index()
    sizes = np.abs(errors.to_numpy())
    widths = np.full(len(latest), np.inf)
    for row, known in enumerate(errors.index.searchsorted(latest, side="right")):
        rank = math.ceil((known + 1) * level - 1e-9)
        if rank <= known:
            widths[row] = np.partition(sizes[:known], rank - 1)[rank - 1]
    return widths
