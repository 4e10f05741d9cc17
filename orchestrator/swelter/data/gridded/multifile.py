"""One variable's record, across any number of files, read a block of days at a time."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from math import prod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from swelter.data.daily import ABSENT, DailyPlan, Sampling, plan_days
from swelter.data.gridded.ecmwf import OF_THE_LAST_HOUR
from swelter.data.gridded.file import Piece, require_alike
from swelter.data.gridded.subset import Cut
from swelter.data.gridded.variables import Field, member_of
from swelter.data.messages import file_names
from swelter.data.request import Request
from swelter.data.stamps import Stamps, first_repeat
from swelter.data.units import require_one_measure
from swelter.errors import DataError

BLOCK_VALUES = 2**23
"""How many of a file's values are read at once: 32 MiB of them, in single precision."""
EAGER_VALUES = 2**24
"""A variable with more daily values than this is returned as a dask array."""

_INTERVALS = ("accum", "avg", "max", "min")  # GRIB's step types for a value over the last step


@dataclass(frozen=True)
class Record:
    """The steps of one variable in all its files, and the days that they make."""

    pieces: Sequence[Piece]
    piece: NDArray[np.intp]
    """For each step of the record, which piece holds it."""
    row: NDArray[np.intp]
    """And where."""
    plan: DailyPlan

    @property
    def cut(self) -> Cut | None:
        """The cells, or None for a plain series."""
        return self.pieces[0].cut

    @property
    def _cells(self) -> tuple[int, ...]:
        return (len(self.cut.lat), len(self.cut.lon)) if self.cut else ()

    @property
    def days_a_block(self) -> int:
        """How many days can be read at once."""
        cells = prod(self._cells)
        steps_a_day = 24 if self.plan.sampling.running_total else self.plan.rows.shape[1]
        # A block that is shorter than the file's chunks would unpack each of them several times.
        stored = min(self.pieces[0].steps_stored_together, 4 * BLOCK_VALUES // cells)
        return max(max(BLOCK_VALUES // cells, stored) // steps_a_day, 1)

    def on(self, days: Stamps, length: int) -> Any:
        """Return some days' values, read ``length`` days at a time: lazily if they are many."""
        plan, cells = self.plan.on(days), prod(self._cells)
        blocks = [plan.rows[start : start + length] for start in range(0, len(days), length)]
        if len(days) * cells <= EAGER_VALUES:
            return np.concatenate([self._read_days(rows) for rows in blocks])
        import dask.array

        name, corner = f"read-{uuid.uuid4().hex}", (0,) * len(self._cells)
        tasks = {
            (name, n, *corner): (partial(self._read_days, rows),) for n, rows in enumerate(blocks)
        }
        chunks = (tuple(map(len, blocks)), *((size,) for size in self._cells))
        return dask.array.Array(tasks, name, chunks, meta=np.empty((0, *corner), np.float32))

    def _read_days(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        steps = rows.ravel()
        holder = np.where(steps == ABSENT, ABSENT, self.piece[steps])
        values = np.empty((len(steps), *self._cells), np.float32)
        order = np.argsort(holder, kind="stable")
        for here in np.split(order, np.flatnonzero(np.diff(holder[order])) + 1):
            number = holder[here[0]]
            if number == ABSENT:
                values[here] = np.nan
                continue
            wanted, back = np.unique(self.row[steps[here]], return_inverse=True)
            block = self.pieces[number].read(wanted)
            block = block if np.array_equal(back, np.arange(len(back))) else block[back]
            if len(here) == len(steps):
                values = np.ascontiguousarray(block)
            else:
                values[here] = block
        return self.plan.reduce(values.reshape(*rows.shape, *self._cells))


def record_of(fields: Sequence[Field], member: str | None, request: Request) -> Record:
    """Join the files of one variable in time, refusing those that do not belong together."""
    origin = f"{fields[0].array.name} in {file_names(field.path for field in fields)}"
    members = [(field, member_of(field, member)) for field in fields]
    pieces = [Piece(field, at, request) for field, at in members if at is not None]
    if not pieces:
        raise DataError(f"{origin} has no ensemble member {member}.", "Change or remove `member`.")
    require_alike(pieces)
    require_one_measure([(one.field, one.conversion) for one in pieces])
    first = pieces[0]
    stamps = np.concatenate([one.field.time.stamps for one in pieces])
    piece = np.concatenate([np.full(len(one.field.time.stamps), n) for n, one in enumerate(pieces)])
    row = np.concatenate([np.arange(len(one.field.time.stamps)) for one in pieces])
    kept = _most_final(stamps, np.concatenate([one.preliminary for one in pieces]))
    stamps, piece, row = stamps[kept], piece[kept], row[kept]
    if len(stamps) == 0:
        raise DataError(f"{origin} has no valid date.", "Check the file's time axis.")
    if repeat := first_repeat(stamps):
        places = " and ".join(dict.fromkeys(pieces[piece[at]].field.origin for at in repeat))
        raise DataError(
            f"duplicate dates: {first.field.name} has {stamps[repeat[0]]} twice, from {places}.",
            "Remove the repeated steps, or narrow `path` to files that do not overlap.",
        )
    # ECMWF stamps an interval at its end. NCEP stamps its rates at the start, which needs no care.
    interval = first.field.array.attrs.get("GRIB_stepType") in _INTERVALS
    interval |= first.conversion.amount or first.field.array.name in OF_THE_LAST_HOUR
    sampling = Sampling(
        first.field.name,
        amount=first.conversion.amount,
        running_total=first.field.running_total,
        ends_interval=interval,
        bounded=first.field.time.bounded,
        may_cover_one_hour=any(one.field.may_cover_one_hour for one in pieces),
    )
    return Record(pieces, piece, row, plan_days(stamps, sampling, origin))


def _most_final(stamps: Stamps, preliminary: NDArray[np.int64]) -> NDArray[np.bool_]:
    """Mark the steps that have a date and that no more final step replaces."""
    kept = ~np.isnat(stamps)
    for version in np.unique(preliminary)[1:]:
        kept &= (preliminary != version) | ~np.isin(stamps, stamps[preliminary < version])
    return kept
