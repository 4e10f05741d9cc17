"""Regions as a study names them: built in, a box, or a polygon."""

import json
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from swelter.data.request import Area
from swelter.options import Options, did_you_mean, one_or_many
from swelter.study.blocks import Name

US_REGIONS = ("west", "southwest", "midwest", "southeast", "northeast")
BOXES = {
    "southern-canada": ((49, 60), (-135, -55)),
    "mexico-gulf": ((15, 30), (-118, -80)),
    "east-asia": ((20, 60), (100, 145)),
    "atlantic": ((20, 60), (-75, -5)),
    "pacific": ((20, 60), (145, -125)),
    "tropical-atlantic": ((-20, 20), (-60, 15)),
    "tropical-pacific": ((-20, 20), (120, -80)),
    "arctic": ((60, 90), (-180, 180)),
}
PREDICTOR_REGIONS = ("contiguous-us", *BOXES)
BUILT_IN = (*US_REGIONS, *PREDICTOR_REGIONS)

Ring = Annotated[tuple[tuple[float, float], ...], Field(min_length=3, max_length=10_000)]


def _one_ring_or_many(value: Any) -> Any:
    match value:
        case [[int() | float(), *_], *_]:
            return [value]
    return value


class Outline(Options):
    """A region of any shape."""

    polygon: Annotated[tuple[Ring, ...], BeforeValidator(_one_ring_or_many), Field(min_length=1)]
    """Corners as ``[lon, lat]``, or a list of such polygons. Past the date line, count on: 190."""

    @model_validator(mode="after")
    def _on_the_globe(self) -> Self:
        for ring in self.polygon:
            for (lon, lat), (last_lon, _) in zip(ring, (ring[-1], *ring), strict=False):
                if abs(lat) > 90 or abs(lon) > 360:
                    raise ValueError(f"[{lon:g}, {lat:g}] is off the globe. Write [lon, lat]")
                if abs(lon - last_lon) > 180:
                    raise ValueError(
                        f"the edge from longitude {last_lon:g} to {lon:g} could run either way "
                        "round the globe. Keep longitudes continuous (170, 190), or add a corner"
                    )
        return self

    @property
    def box(self) -> Area:
        """The smallest rectangle around the polygons."""
        lon, lat = zip(*(corner for ring in self.polygon for corner in ring), strict=True)
        return Area(lat=(min(lat), max(lat)), lon=(min(lon), max(lon)))


def shape_of(region: str | Area | Outline) -> Area | Outline:
    """Return a region's box or outline, looking up the name of a built-in one."""
    if not isinstance(region, str):
        return region
    if region in BOXES:
        return Area(lat=BOXES[region][0], lon=BOXES[region][1])
    names = US_REGIONS if region == "contiguous-us" else (region,)
    return Outline(polygon=tuple(ring for name in names for ring in _us_outlines()[name]))


def box_of(region: str | Area | Outline) -> Area:
    """Return the smallest rectangle around a region."""
    shape = shape_of(region)
    return shape if isinstance(shape, Area) else shape.box


def box_around(regions: Mapping[str, str | Area | Outline]) -> Area:
    """Return the smallest rectangle around several regions."""
    boxes = [box_of(region) for region in regions.values()]
    width, west = min(
        (max((box.west - first.west) % 360 + box.east - box.west for box in boxes), first.west)
        for first in boxes
    )
    west = (west + 180) % 360 - 180
    return Area(
        lat=(min(box.south for box in boxes), max(box.north for box in boxes)),
        lon=(-180, 180) if width >= 360 else (west, west + width - 360 * (west + width > 360)),
    )


@cache
def _us_outlines() -> dict[str, list[Any]]:
    text = files("swelter.study").joinpath("us_regions.geojson").read_text(encoding="utf-8")
    return {
        feature["properties"]["name"]: [rings[0] for rings in feature["geometry"]["coordinates"]]
        for feature in json.loads(text)["features"]
    }


def _region(value: Any) -> Any:
    if isinstance(value, str):
        return value  # On a table, it is the name of a site.
    if isinstance(value, Area | Outline):
        shape = value
    else:
        is_polygon = isinstance(value, Mapping) and "polygon" in value
        shape = Outline.model_validate(value) if is_polygon else Area.model_validate(value)
    box = box_of(shape)
    if box.south == box.north or box.west == box.east:
        raise ValueError("the region has no area. Give two different latitudes and longitudes")
    return shape


def _by_name(value: Any) -> Any:
    if isinstance(value, Mapping):
        return value
    if not all(isinstance(name, str | int) for name in one_or_many(value)):
        raise ValueError("give each box or polygon a name, as in {alps: {lat: [44, 48], lon: ...}}")
    return {name: str(name) for name in one_or_many(value)}


def _distinct(regions: dict[str, Any]) -> dict[str, Any]:
    if len({name.casefold() for name in regions}) < len(regions):
        raise ValueError("two names differ only in case, and would share files. Rename one")
    return regions


def unknown_region(name: str) -> str:
    """Return what to tell someone who named a region that is not built in."""
    return (
        f"no built-in region is called '{name}'.{did_you_mean(name, BUILT_IN)} "
        f"Give a box or a polygon, or use any of: {', '.join(BUILT_IN)}"
    )


Region = Annotated[str | Area | Outline, BeforeValidator(_region)]
Regions = Annotated[
    dict[Name, Region],
    BeforeValidator(_by_name),
    AfterValidator(_distinct),
    Field(min_length=1, max_length=200),
]
