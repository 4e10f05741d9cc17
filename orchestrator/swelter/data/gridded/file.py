"""One variable in one gridded file, cut to an area and converted as it is read."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from swelter.data.formats import damaged
from swelter.data.gridded.axes import horizontal_axis
from swelter.data.gridded.subset import Cut, cut, describe_grid, require_near
from swelter.data.gridded.variables import Field
from swelter.data.messages import listed
from swelter.data.request import Request
from swelter.data.units import MISSING_MARKS, Conversion, conversion
from swelter.errors import DataError


class Piece:
    """The part of a record that is in one file, cut to the area and converted as it is read."""

    def __init__(self, field: Field, member: dict[Hashable, int], request: Request) -> None:
        self.field = field
        self.conversion: Conversion = conversion(field.name, field.units, field.origin)
        array = field.array
        lat, lon = horizontal_axis(array, "lat"), horizontal_axis(array, "lon")
        self.cut: Cut | None = None
        self._grid: tuple[Hashable, ...] = ()
        if lat is not None and lon is not None and lat.dims != lon.dims:
            self.cut, self._grid = cut(lat, lon, request, field.origin), (*lat.dims, *lon.dims)
        self._fixed = {**field.level, **member}
        for dim in set(array.dims) - {*self._fixed, *self._grid, field.time.dim, "expver"}:
            if array.sizes[dim] > 1:
                raise DataError(
                    f"{field.origin} lies on ({listed(array.dims)}), where swelter needs time, "
                    "latitude and longitude.",
                    "Choose a depth or level with `variables: "
                    f"{{{field.name}: {{name: {array.name}, level: ...}}}}`; regrid a rotated, "
                    "curvilinear or reduced grid first, for example with `cdo remapcon`.",
                )
            self._fixed[dim] = 0
        if self.cut is None:
            require_near(array, request, field.origin)

    @property
    def preliminary(self) -> NDArray[np.int64]:
        """For each step, how far it is from final: ERA5's ``expver``, which is 1 or 5."""
        versions = self.field.array.coords.get("expver")
        numbers = np.asarray(1 if versions is None else versions.values).astype(np.int64)
        mixed = "expver" in self.field.array.dims
        return np.broadcast_to(
            int(numbers.mean()) if mixed else numbers, self.field.time.stamps.shape
        )

    @property
    def steps_stored_together(self) -> int:
        """The length in time of the file's own chunks, each of which is unpacked whole."""
        return int(
            self.field.array.encoding.get("preferred_chunks", {}).get(self.field.time.dim, 1)
        )

    def read(self, rows: NDArray[np.intp]) -> NDArray[np.float32]:
        """Return some ascending steps, on ``(time, lat, lon)`` or ``(time)``."""
        time = self.field.time.dim
        wanted = {time: rows} if time else {}
        if self.cut:
            wanted |= dict(zip(self._grid, (self.cut.lat_rows, self.cut.lon_rows), strict=True))
        try:
            block = _take(self.field.array.variable.isel(self._fixed), wanted)
        except (OSError, RuntimeError, EOFError) as error:
            raise damaged(self.field.path, error) from error
        raw = block.transpose(..., *wanted).values
        values = self.conversion(raw, self._packed_marks())
        if "expver" in block.dims:
            final, *later = values[np.argsort(self.field.array["expver"].values)]
            for preliminary in later:
                final = np.where(np.isnan(final), preliminary, final)
            values = final
        return values if time else values[None]

    def _packed_marks(self) -> list[float]:
        packing = self.field.array.encoding
        scale, offset = packing.get("scale_factor", 1), packing.get("add_offset", 0)
        return (
            [mark * scale + offset for mark in MISSING_MARKS] if (scale, offset) != (1, 0) else []
        )


def _take(variable: xr.Variable, wanted: dict[Any, NDArray[np.intp]]) -> xr.Variable:
    """Read positions along some dimensions as a few slices: NetCDF reads a list one by one."""
    if not wanted:
        return variable.load()
    (dim, rows), *others = wanted.items()
    parts = []
    for run in np.split(rows, np.flatnonzero(np.abs(np.diff(rows)) > 24) + 1):
        part = _take(variable.isel({dim: slice(run.min(), run.max() + 1)}), dict(others))
        in_order = part.sizes[dim] == len(run) and (np.diff(run) == 1).all()
        parts.append(part if in_order else part.isel({dim: run - run.min()}))
    return parts[0] if len(parts) == 1 else xr.Variable.concat(parts, dim)


def require_alike(pieces: Sequence[Piece]) -> None:
    """Refuse pieces that differ in their calendar or their grid."""
    first = next((piece for piece in pieces if piece.cut), pieces[0])
    for other in pieces:
        ours, theirs = first.field.time.calendar, other.field.time.calendar
        if ours == theirs:
            one_variable = first.field.name == other.field.name
            if other.cut is None and not (one_variable and first.cut):
                continue
            if first.cut and other.cut and first.cut.same_cells(other.cut):
                continue
            ours, theirs = (
                describe_grid(one.lat, one.lon) if one else "no grid"
                for one in (first.cut, other.cut)
            )
        raise DataError(
            f"{first.field.origin} ({ours}) and {other.field.origin} ({theirs}) do not share one "
            "grid and calendar.",
            "Give each its own entry under `data`, or bring them to one grid.",
        )
