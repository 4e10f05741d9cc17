"""The downloaded files of one variable over one area."""

import os
from datetime import date
from functools import cached_property
from hashlib import sha256
from pathlib import Path

import numpy as np
import xarray as xr
from pydantic import BaseModel, TypeAdapter, ValidationError

from swelter.climate.geometry import Area
from swelter.data.downloads import clock
from swelter.data.downloads.order import DownloadOrder, months_between
from swelter.errors import DownloadError
from swelter.util.files import atomically

# A run that began before a revision may still be reading the file that it replaced.
KEEP_REPLACED_SECONDS = 2 * 86400
CHUNK_BYTES = 2**25  # of whole maps, which is how they are read


class CachedFile(BaseModel):
    """Consecutive months in one file, which is named by its contents and never changes."""

    first: date
    last: date
    """The last day asked for."""
    through: date | None
    """The last day delivered, if any was."""
    file: str | None
    fetched: date
    gaps: bool = False
    """Whether the provider lacked some of the days, though they were due."""


INDEX = TypeAdapter(list[CachedFile])


class VariableCache:
    """A folder of files, with an index that says when each was fetched."""

    def __init__(self, root: Path, variable: str, area: Area) -> None:
        self.variable = variable
        self.area = area
        self.folder = root / variable / "_".join(map(str, (*area.lat, *area.lon)))

    @classmethod
    def all_of(cls, root: Path, variable: str) -> list["VariableCache"]:
        """Return a variable's caches, one for each area."""
        names = (index.parent.name for index in (root / variable).glob("*/index.json"))
        edges = ([float(edge) for edge in name.split("_")] for name in names)
        return [cls(root, variable, Area(lat=(s, n), lon=(w, e))) for s, n, w, e in edges]

    @cached_property
    def files(self) -> list[CachedFile]:
        """The files in order of time. One that was deleted counts as never fetched."""
        index = self.folder / "index.json"
        try:
            listed = INDEX.validate_json(index.read_bytes()) if index.exists() else []
        except ValidationError:
            raise DownloadError(
                f"{index} is damaged.", "Delete its folder, and the data will be downloaded again."
            ) from None
        return [
            cached for cached in listed if not cached.file or (self.folder / cached.file).exists()
        ]

    @cached_property
    def by_month(self) -> dict[date, CachedFile]:
        """The file that each month is in, under the month's first day."""
        return {
            first: cached
            for cached in self.files
            for first, _ in months_between(cached.first, cached.last)
        }

    def put(self, order: DownloadOrder, values: xr.DataArray | None, gaps: bool = False) -> None:
        """Keep what an order brought, in place of what it brought before. Needs the lock."""
        earlier = self.by_month.get(order.first)
        file, through = (earlier.file, earlier.through) if earlier else (None, None)
        if values is not None:
            file, through = self._write(values), values.indexes["time"][-1].date()
        new = CachedFile(
            first=order.first,
            last=order.last,
            through=through,
            file=file,
            fetched=clock.today(),
            gaps=gaps,
        )
        self.files = sorted(
            [new, *(cached for cached in self.files if cached is not earlier)],
            key=lambda p: p.first,
        )
        del self.by_month
        with atomically(self.folder / "index.json") as index:
            index.write_bytes(INDEX.dump_json(self.files, indent=1))
        if earlier and earlier.file and earlier.file != file:
            os.utime(self.folder / earlier.file, (clock.now(), clock.now()))
            self._sweep()

    def _write(self, values: xr.DataArray) -> str:
        values = values.astype(np.float32).reset_coords(drop=True).drop_encoding()
        values.attrs = {"units": values.attrs["units"]}
        days = values["time"].to_numpy().astype("datetime64[D]")
        contents = sha256(days.tobytes() + values.fillna(np.inf).to_numpy().tobytes())
        path = self.folder / f"{days[0]}_{days[-1]}_{contents.hexdigest()[:12]}.nc"
        if not path.exists():
            days_a_chunk = min(len(days), max(CHUNK_BYTES // values[0].nbytes, 1))
            chunk = (days_a_chunk, *values.shape[1:])
            packing = {"zlib": True, "complevel": 1, "shuffle": True, "chunksizes": chunk}
            with atomically(path) as temporary:
                values.to_netcdf(temporary, engine="netcdf4", encoding={self.variable: packing})
        return path.name

    def _sweep(self) -> None:
        listed = {cached.file for cached in self.files}
        for path in self.folder.glob("*.nc"):
            age = clock.now() - path.stat().st_mtime
            if path.name not in listed and age > KEEP_REPLACED_SECONDS:
                path.unlink()
