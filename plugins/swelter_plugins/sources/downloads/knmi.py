"""E-OBS from the Royal Netherlands Meteorological Institute, which serves only whole files."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from swelter.climate.geometry import Area
from swelter.data.downloads import areas, http
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.order import DownloadOrder
from swelter.data.downloads.route import Deliveries, Route
from swelter.data.request import Request
from swelter.errors import DownloadError
from swelter_plugins.sources.downloads.decoding import decoded

URL = "https://knmi-ecad-assets-prd.s3.amazonaws.com/ensembles/data"
NAMES = {"tasmax": "tx", "tasmin": "tn", "tas": "tg", "pr": "rr"}
PERIODS = ((1950, 1964), (1965, 1979), (1980, 1994), (1995, 2010))
EXTENT = {
    0.1: Area(lat=(25, 71.5), lon=(-25, 45.5)),
    0.25: Area(lat=(25.25, 75.5), lon=(-40.5, 75.5)),
}
BYTES_PER_CELL = 0.55  # a day, compressed, for temperature; precipitation takes less


def last_day_of(version: str) -> date:
    """Return the end of a version: odd ones close a year, and even ones add six months."""
    number = int(version.partition(".")[0])
    year = 2009 + number // 2
    return date(year, 12, 31) if number % 2 else date(year, 6, 30)


class KnmiRoute(Route):
    """Downloads the files of the 15-year periods needed, and keeps them for other sites."""

    variables = NAMES
    first_day = date(1950, 1, 1)

    def __init__(self, version: str, spacing: float, url: str | None = None) -> None:
        self.provider = f"E-OBS {version}"
        self.version = version
        self.spacing = spacing
        self.last_day = last_day_of(version)
        self.url = url or URL
        self.folder = folder_for(f"eobs-{version}-{spacing}", url)

    def area_for(self, request: Request) -> Area:
        extent = EXTENT[self.spacing]
        if request.area is None:
            return extent
        if not areas.overlap(extent, request.area):
            raise DownloadError(
                f"E-OBS covers lat {list(extent.lat)}, lon {list(extent.lon)}, and so not "
                f"{request.site_name or 'the area asked for'}.",
                "Use `era5-land` or `open-meteo`.",
            )
        return super().area_for(request)

    def deliver(self, orders: Sequence[DownloadOrder]) -> Deliveries:
        for order in orders:
            (name,) = order.variables
            path = self._whole(order)
            if not path.exists():
                self._download(path)
            try:
                wanted = Request(area=order.area, start=order.first, end=order.last)
                data = decoded([path], {name: NAMES[name]}, wanted)
            except DownloadError:
                path.unlink()
                raise
            yield order, data

    def joins(self, order: DownloadOrder, other: DownloadOrder) -> bool:
        # A day's map is compressed as one, so nearby sites are best cut from it together.
        return order.variables == other.variables and self.are_near(order, other)

    def size(self, orders: Sequence[DownloadOrder]) -> int:
        periods = {self._whole(order): self._period(order) for order in orders}
        years = sum(
            last - first + 1 for path, (first, last) in periods.items() if not path.exists()
        )
        return round(years * 365.25 * self.cells(EXTENT[self.spacing]) * BYTES_PER_CELL)

    def remark(self, orders: Sequence[DownloadOrder]) -> str:
        return "For non-commercial research and education, with acknowledgement."

    def _period(self, order: DownloadOrder) -> tuple[int, int]:
        periods = (*PERIODS, (PERIODS[-1][1] + 1, self.last_day.year))
        return next(period for period in periods if order.first.year <= period[1])

    def _whole(self, order: DownloadOrder) -> Path:
        first, last = self._period(order)
        stem = f"{NAMES[order.variables[0]]}_ens_mean_{self.spacing}deg_reg"
        return self.folder / "whole" / f"{stem}_{first}-{last}_v{self.version}.nc"

    def _download(self, path: Path) -> None:
        url = f"{self.url}/Grid_{self.spacing}deg_reg_ensemble/{path.name}"
        with http.patient() as session:
            try:
                http.save(session, url, path)
            except http.RefusedError as refusal:
                if refusal.status not in http.ABSENT:
                    raise
                raise DownloadError(
                    f"{http.shown(url)} is not on offer.",
                    "Set `version` to one that is listed at "
                    "https://surfobs.climate.copernicus.eu/dataaccess/access_eobs.php",
                ) from None
