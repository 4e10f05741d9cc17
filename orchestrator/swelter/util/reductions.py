"""Keeping sums and means independent of what else is installed, and of the number of cores."""

import functools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import scipy.linalg  # noqa: F401 - it loads a BLAS of its own, for `_blas` to find
import xarray as xr
from threadpoolctl import ThreadpoolController

_turn, _limits = threading.Lock(), list[Any]()


@contextmanager
def numpy_reductions() -> Iterator[None]:
    """Let xarray reduce with NumPy alone, within a block or a decorated function.

    Where numbagg is installed, xarray compiles each reduction anew in every process, which takes
    seconds, and rounds differently.
    """
    with xr.set_options(use_numbagg=False, use_bottleneck=False):
        yield


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep NumPy's and SciPy's linear algebra on one thread, on which a sum's order depends."""
    # The limit is the whole process's, so the last thread to leave lifts it.
    with _turn:
        _limits.append(_blas().limit(limits=1))
    try:
        yield
    finally:
        with _turn:
            _limits.pop().restore_original_limits()


@functools.cache
def _blas() -> ThreadpoolController:
    """Find the libraries, which takes longer than many a call that is to be limited."""
    return ThreadpoolController().select(user_api="blas")
