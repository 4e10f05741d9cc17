"""Another centre's forecasts, in your own files."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from swelter.data.forecasts.options import ForecastOptions
from swelter.errors import StudyError
from swelter.extension import Request, Source, hookimpl
from swelter.util.files import expand

if TYPE_CHECKING:
    import xarray as xr


class Forecasts(ForecastOptions, Source):
    """Forecasts of temperature by issue, lead and member, for a forecast study's ``outside``."""

    name: ClassVar[str] = "forecasts"

    def files(self, request: Request) -> list[Path]:
        return expand(self.path)

    def read(self, request: Request) -> xr.Dataset:
        from swelter.data.forecasts.reader import read_forecasts

        if not request.forecast:
            raise StudyError("the source `forecasts` has no observations.", "Use it in `outside`.")
        return read_forecasts(self.files(request), self, request)


@hookimpl
def swelter_sources() -> list[type[Source]]:
    """Offer this source."""
    return [Forecasts]
