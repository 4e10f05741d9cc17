"""Short ways to ask a source for something."""

from datetime import date

from swelter.climate.geometry import Area, Site
from swelter.data.request import Request
from swelter.util.files import digest

GREENWICH = Area(lat=(40, 41), lon=(-1, 0.5))
DATE_LINE = Area(lat=(-18, -16), lon=(178, -178))


def ask(variables, start="2000-06-01", end="2000-06-30", area=GREENWICH, **more):
    first, last = (day and date.fromisoformat(day) for day in (start, end))
    return Request(variables=variables.split(), start=first, end=last, area=area, **more)


def ask_at(lat, lon, variables, *period, **more):
    site = Site(lat=lat, lon=lon, box_km=20)
    return ask(variables, *period, area=site.box, site=site, site_name="here", **more)


def fetch(source, *requests, refresh=False):
    for download in source.downloads(requests, refresh):
        download.run()


def contents(source, request):
    return {path: digest(path) for path in source.files(request)}


def written(home):
    """Return every byte under a folder."""
    return b"".join(path.read_bytes() for path in home.rglob("*") if path.is_file())
