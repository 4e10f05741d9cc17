"""Rectangles on a globe whose longitudes wrap round."""

import math

import numpy as np
import xarray as xr

from swelter.climate.geometry import Area

GLOBE = Area(lat=(-90, 90), lon=(-180, 180))

# Providers store coordinates in single precision, and E-OBS's sit 0.00014 degrees off.
TOLERANCE = 1e-3
DECIMALS = 4


def rectangle(south: float, north: float, west: float, width: float) -> Area:
    """Return an area in one spelling, so that equal areas compare equal."""
    if width >= 360 - TOLERANCE:
        west, width = -180, 360
    west = (west + 180) % 360 - 180
    west -= 360 * (west + width > 360)
    edges = (max(south, -90), min(north, 90), west, west + width)
    south, north, west, east = (round(edge, DECIMALS) + 0.0 for edge in edges)
    return Area(lat=(south, north), lon=(west, east))


def width(area: Area) -> float:
    """Return the degrees from west to east."""
    return area.east - area.west


def widened(area: Area, margin: float, step: float) -> Area:
    """Return an area grown by a margin, and then outward to multiples of ``step``."""
    south, west = (
        math.floor((edge - margin) / step + TOLERANCE) * step for edge in (area.south, area.west)
    )
    north, east = (
        math.ceil((edge + margin) / step - TOLERANCE) * step for edge in (area.north, area.east)
    )
    return rectangle(south, north, west, east - west)


def hull(one: Area, other: Area) -> Area:
    """Return the narrowest area that holds both."""
    span, west = min(
        (
            max(width(first), round(second.west - first.west, DECIMALS) % 360 + width(second)),
            first.west,
        )
        for first, second in ((one, other), (other, one))
    )
    return rectangle(min(one.south, other.south), max(one.north, other.north), west, span)


def holds(outer: Area, inner: Area) -> bool:
    """Tell whether one area, as `rectangle` spells it, lies wholly within another."""
    return hull(outer, inner) == outer


def overlap(one: Area, other: Area) -> bool:
    """Tell whether two areas share any ground."""
    in_lon = any((b.west - a.west) % 360 < width(a) for a, b in ((one, other), (other, one)))
    return in_lon and one.south < other.north and other.south < one.north


def either_side(area: Area, seam: float) -> list[tuple[float, float]]:
    """Return the west and east edges of an area's parts on a grid that starts at ``seam``.

    Subsetting servers cannot wrap round, so an area across the seam takes two requests.
    """
    west = (area.west - seam) % 360 + seam if width(area) < 360 else seam
    east = west + width(area)
    if east < seam + 360 or width(area) >= 360:
        return [(west, east)]
    return [(west, seam + 360), (seam, east - 360)]


def cut(data: xr.Dataset, area: Area) -> xr.Dataset:
    """Return the cells centred in an area, with longitudes ascending from its west edge."""
    if "lat" not in data.dims:
        return data
    lat = data["lat"].to_numpy().astype(float)
    offset = (data["lon"].to_numpy().astype(float) - area.west + TOLERANCE) % 360 - TOLERANCE
    lats, rows = np.unique(lat.round(DECIMALS), return_index=True)
    lons, columns = np.unique((area.west + offset).round(DECIMALS), return_index=True)
    in_lat = (lats >= area.south - TOLERANCE) & (lats <= area.north + TOLERANCE)
    in_lon = lons <= area.east + TOLERANCE
    return data.isel(lat=rows[in_lat], lon=columns[in_lon]).assign_coords(
        lat=("lat", lats[in_lat], {"units": "degrees_north"}),
        lon=("lon", lons[in_lon], {"units": "degrees_east"}),
    )
