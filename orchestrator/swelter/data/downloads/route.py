"""The protocol of a provider that serves subsets."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Generator, Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from importlib import import_module
from pathlib import Path

import xarray as xr

from swelter.climate.geometry import Area
from swelter.data.downloads import areas, clock
from swelter.data.downloads.order import DownloadOrder
from swelter.data.request import Request
from swelter.errors import PluginError
from swelter.util.files import remove

BYTES_PER_VALUE = 4
MAX_SHARED_CELLS = 100_000  # about Europe at 0.1 degrees

Deliveries = Generator[tuple[DownloadOrder, xr.Dataset | None], None, None]


class Route(ABC):
    """What a provider holds, and how to get an order from it."""

    provider: str
    """What messages call it."""
    folder: Path
    """Where its data are kept: see `folder_for`."""
    variables: Collection[str]
    """The vocabulary names that it serves."""
    spacing: float
    """Its coarsest grid step, in degrees."""
    first_day: date
    last_day: date = date.max
    """The end of a record that no longer grows."""
    delay_days: int = 0
    """How old a day is when it is published."""
    provisional_days: int = 0
    """How old a day is when it is no longer revised."""
    has_gaps: bool = False
    """Whether it lacks single days, and may add them later. Otherwise a lacking day is an error."""
    successor: str = ""
    """Advice for a study that reaches beyond `last_day`."""
    months_per_order: int = 12

    @abstractmethod
    def deliver(self, orders: Sequence[DownloadOrder]) -> Deliveries:
        """Yield each order, in any sequence and split if need be, with its data.

        The data are daily and in the vocabulary, as from `Source.read`; None if the provider has
        not published them yet. Each delivery is kept before the next is asked for.
        """

    def joins(self, order: DownloadOrder, other: DownloadOrder) -> bool:
        """Tell whether two orders for the same days are better fetched as one."""
        return False

    def size(self, orders: Sequence[DownloadOrder]) -> int:
        """Return about how many bytes some orders will transfer, without asking the provider."""
        values = (len(order.variables) * order.days * self.cells(order.area) for order in orders)
        return sum(values) * BYTES_PER_VALUE

    def seconds(self, orders: Sequence[DownloadOrder]) -> float:
        """Return about how long the provider's queue or pace makes some orders take."""
        return 0

    def check(self) -> None:  # noqa: B027
        """Raise, without using the network, if `deliver` lacks an account or a library."""

    def latency(self) -> int:
        """Return the days by which the data are late, as `Source.latency` counts them."""
        return max(self.delay_days - 1, 0)

    def remark(self, orders: Sequence[DownloadOrder]) -> str:
        """Return what else a user should know before some orders are placed."""
        return ""

    def area_for(self, request: Request) -> Area:
        """Return the area to read: one cell wider than asked, for overlaps and interpolation."""
        if request.area is None:
            return areas.GLOBE
        margin = self.spacing + (request.resolution or 0) / 2
        return areas.widened(request.area, margin, self.spacing)

    def area_to_keep(self, area: Area) -> Area:
        """Return the area to cache when one is read: wider, if that costs no more transfer."""
        return area

    def if_absent(self, variable: str) -> str:
        """Return the remedy for when the provider sends nothing of a variable for some months."""
        return (
            "Try again later. If it lacks those years for good, choose others, or another source."
        )

    def cells(self, area: Area) -> int:
        """Return about how many grid cells an area has."""
        rows, columns = (area.north - area.south) / self.spacing, areas.width(area) / self.spacing
        return round(rows + 1) * round(columns + 1)

    def are_near(self, order: DownloadOrder, other: DownloadOrder) -> bool:
        """Tell whether the rectangle round two orders is small enough to fetch for both."""
        return self.cells(areas.hull(order.area, other.area)) <= MAX_SHARED_CELLS

    def latest_day(self) -> date:
        """Return the last day that should be published by now."""
        return min(self.last_day, clock.today() - timedelta(days=self.delay_days))

    def is_final(self, day: date, on: date | None = None) -> bool:
        """Tell whether a day's values were past revision on some date, by default today."""
        return ((on or clock.today()) - day).days > self.provisional_days

    def scratch(self, order: DownloadOrder) -> Path:
        """Return a folder for an order's raw files. It outlives a broken transfer, to resume it."""
        # What was provisional on one day must not be resumed on another, and pass for final.
        stamp = "" if self.is_final(order.last) else f"-{clock.today()}"
        return self.folder / "partial" / f"{order.tag}{stamp}"


def require_extra(module: str, provider: str) -> None:
    """Import a module of the extra `download`, or raise with the command that installs it."""
    try:
        import_module(module)
    except ImportError as error:
        raise PluginError(
            f"Downloading from {provider} needs the extra `download` ({error}).",
            "Install it with: pip install 'swelter[download]'",
        ) from None


@contextmanager
def discarding(path: Path) -> Iterator[None]:
    """Delete raw files once they are used. If they proved unusable, the next try starts afresh."""
    try:
        yield
    finally:
        remove(path)
