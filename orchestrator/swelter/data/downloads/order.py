"""Download orders: the parts into which a download from a provider is split."""

from calendar import monthrange
from datetime import date, timedelta
from functools import reduce
from hashlib import sha256

from swelter.climate.geometry import Area
from swelter.data.downloads.areas import hull
from swelter.options import Options

DAY = timedelta(days=1)


def months_between(first: date, last: date) -> list[tuple[date, date]]:
    """Return the first and last day of each month of a period, clipped to the period."""
    months = []
    while first <= last:
        end = first.replace(day=monthrange(first.year, first.month)[1])
        months.append((first, min(end, last)))
        first = end + DAY
    return months


class DownloadOrder(Options):
    """One request to a provider: some variables and areas, for consecutive months of one year."""

    parts: tuple[tuple[str, Area], ...]
    """Each variable, with an area for which it is kept."""
    first: date
    last: date

    @property
    def variables(self) -> tuple[str, ...]:
        """The vocabulary names."""
        return tuple(dict.fromkeys(variable for variable, _ in self.parts))

    @property
    def area(self) -> Area:
        """The area that holds every part's."""
        return reduce(hull, (area for _, area in self.parts))

    @property
    def days(self) -> int:
        """How many days it spans."""
        return (self.last - self.first).days + 1

    @property
    def tag(self) -> str:
        """A short name that no other order has."""
        return sha256(self.model_dump_json().encode()).hexdigest()[:16]

    def joined(self, other: "DownloadOrder") -> "DownloadOrder":
        """Return this order with the parts of another."""
        return self.model_copy(update={"parts": self.parts + other.parts})

    def during(self, first: date, last: date) -> "DownloadOrder":
        """Return the same parts for another period."""
        return self.model_copy(update={"first": first, "last": last})

    def halves(self) -> list["DownloadOrder"]:
        """Return the order split between two months; a single month stays whole."""
        months = months_between(self.first, self.last)
        if len(months) == 1:
            return [self]
        middle = months[len(months) // 2][0]
        return [self.during(self.first, middle - DAY), self.during(middle, self.last)]

    def __str__(self) -> str:
        return f"{', '.join(self.variables)} from {self.first} to {self.last}"
