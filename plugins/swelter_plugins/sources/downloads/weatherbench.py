"""ERA5 without a login: WeatherBench 2's daily Zarr store at 1.5 degrees."""

from collections.abc import Sequence
from datetime import date

from swelter.data.downloads import areas
from swelter.data.downloads.folder import folder_for
from swelter.data.downloads.order import DownloadOrder
from swelter.data.downloads.route import BYTES_PER_VALUE, Deliveries, Route, require_extra
from swelter.errors import DownloadError
from swelter_plugins.sources.downloads.decoding import translated

URL = (
    "https://storage.googleapis.com/weatherbench2/datasets/era5_daily/"
    "1959-2023_01_10-1h-240x121_equiangular_with_poles_conservative.zarr"
)
LEVELS = (50, 100, 150, 200, 250, 300, 400, 500, 600, 700, 850, 925, 1000)
DAYS_PER_CHUNK = 48

# Each variable's array and units, which the store's daily averaging may have dropped.
SURFACE = {
    "psl": ("mean_sea_level_pressure", "Pa"),
    "tas": ("2m_temperature", "K"),
    "tasmax": ("2m_temperature_max", "K"),
    "tasmin": ("2m_temperature_min", "K"),
    **{f"swvl{n}": (f"volumetric_soil_water_layer_{n}", "m3 m-3") for n in (1, 2, 3)},
}
ARRAYS = {
    **SURFACE,
    **{f"g{level}": ("geopotential", "m2 s-2") for level in LEVELS},
    **{f"t{level}": ("temperature", "K") for level in LEVELS},
}


class WeatherBenchRoute(Route):
    """A chunk spans the globe and every level, so only the choice of days saves transfer."""

    provider = "ERA5 (WeatherBench 2)"
    variables = ARRAYS
    spacing = 1.5
    first_day = date(1959, 1, 1)
    last_day = date(2023, 1, 10)

    def __init__(self, url: str | None = None) -> None:
        self.url = url or URL
        self.folder = folder_for("era5-zarr", url)

    def check(self) -> None:
        require_extra("zarr.storage", self.provider)

    def deliver(self, orders: Sequence[DownloadOrder]) -> Deliveries:
        from swelter_plugins.sources.downloads.zarr_http import open_store

        with open_store(self.url) as store:
            for order in orders:
                array, units = ARRAYS[order.variables[0]]
                if array not in store:
                    raise DownloadError(
                        f"{self.provider} has no `{array}` for {order.variables[0]}.",
                        "Use `via: cds`, or another source for it.",
                    )
                values = store[array].sel(time=slice(str(order.first), str(order.last)))
                if "level" in values.dims:
                    values = values.sel(level=[int(name[1:]) for name in order.variables])
                    values["level"].attrs["units"] = "hPa"
                values = values.load().assign_attrs(units=units)
                names = dict.fromkeys(order.variables, array)
                yield order, translated(values.to_dataset(), names, self.url)

    def joins(self, order: DownloadOrder, other: DownloadOrder) -> bool:
        return ARRAYS[order.variables[0]] == ARRAYS[other.variables[0]]

    def size(self, orders: Sequence[DownloadOrder]) -> int:
        chunks = {
            (ARRAYS[name][0], 1 if name in SURFACE else len(LEVELS), number)
            for order in orders
            for name in order.variables
            for number in range(self._chunk(order.first), self._chunk(order.last) + 1)
        }
        maps = sum(levels for _, levels, _ in chunks) * DAYS_PER_CHUNK
        return maps * self.cells(areas.GLOBE) * BYTES_PER_VALUE

    def _chunk(self, day: date) -> int:
        return (day - self.first_day).days // DAYS_PER_CHUNK
