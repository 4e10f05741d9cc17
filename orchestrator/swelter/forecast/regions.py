"""Regions as a study names them: built in, a box, a polygon, or a file of polygons."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo

from swelter.climate.geometry import Area
from swelter.climate.outlines import Outline, OutlineFile
from swelter.options import did_you_mean, one_or_many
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

AnyRegion = str | Area | Outline | OutlineFile


def shape_of(region: AnyRegion) -> Area | Outline:
    """Return a region's box or outline, looking up the name of a built-in one."""
    if isinstance(region, OutlineFile):
        return region.read()
    if not isinstance(region, str):
        return region
    if region in BOXES:
        return Area(lat=BOXES[region][0], lon=BOXES[region][1])
    return _us_outline(region)


def box_of(region: AnyRegion) -> Area:
    """Return the smallest rectangle around a region."""
    shape = shape_of(region)
    return shape if isinstance(shape, Area) else shape.box


def box_around(regions: Mapping[str, AnyRegion]) -> Area:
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
def _us_outline(name: str) -> Outline:
    path = Path(__file__).with_name("us_regions.geojson")
    return OutlineFile(path=path, feature=None if name == "contiguous-us" else name).read()


def _region(value: Any, info: ValidationInfo) -> Any:
    if isinstance(value, str | OutlineFile):
        return value  # On a table, a text is the name of a site.
    keys = value if isinstance(value, Mapping) else ()
    if "path" in keys:
        # It is read with the data, so that a saved model's study loads without the file.
        return OutlineFile.model_validate(value, context=info.context)
    is_outline = "polygon" in keys or isinstance(value, Outline)
    shape = Outline.model_validate(value) if is_outline else Area.model_validate(value)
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
        "Give a box, a polygon or the `path` of a GeoJSON file, "
        f"or use any of: {', '.join(BUILT_IN)}"
    )


Region = Annotated[AnyRegion, BeforeValidator(_region)]
Regions = Annotated[
    dict[Name, Region],
    BeforeValidator(_by_name),
    AfterValidator(_distinct),
    Field(min_length=1, max_length=200),
]
