"""Regions of any shape: polygons typed into a study, or read from GeoJSON."""

import json
import unicodedata
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, ValidationError, model_validator

from swelter.climate.geometry import Area
from swelter.errors import DataError
from swelter.options import Options, did_you_mean

MAX_FILE_BYTES = 50_000_000
CONVERT = "`ogr2ogr -t_srs EPSG:4326 region.geojson YOUR_FILE` converts other formats"

Ring = Annotated[tuple[tuple[float, float], ...], Field(min_length=3)]


def _one_ring_or_many(value: Any) -> Any:
    match value:
        case str():
            raise ValueError(f"expected corners. Name a file as {{path: {value}}}")
        case [[int() | float(), *_], *_]:
            return [value]
    return value


Rings = Annotated[tuple[Ring, ...], BeforeValidator(_one_ring_or_many)]


class Outline(Options):
    """A region of any shape."""

    polygon: Rings = Field(min_length=1)
    """Corners as ``[lon, lat]``, or a list of such polygons. Past the date line, count on: 190."""
    holes: Rings = ()
    """Polygons to leave out of it."""

    @model_validator(mode="after")
    def _on_the_globe(self) -> Self:
        for ring in (*self.polygon, *self.holes):
            for (lon, lat), (last_lon, _) in zip(ring, (ring[-1], *ring), strict=False):
                if abs(lat) > 90 or abs(lon) > 360:
                    raise ValueError(
                        f"[{lon:g}, {lat:g}] is off the globe. Write [lon, lat] in degrees"
                    )
                if abs(lon - last_lon) > 180 and abs(last_lon) <= 360:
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


def _text(value: Any) -> str:
    return unicodedata.normalize("NFC", str(value)).strip()


class OutlineFile(Options):
    """A region in a GeoJSON file."""

    path: Path
    """GeoJSON with polygons in degrees of longitude and latitude."""
    feature: Annotated[str | None, BeforeValidator(lambda v: v if v is None else _text(v))] = None
    """Take only the features that have a property of this value, such as a name. By default all."""

    def read(self) -> Outline:
        """Return the union of the chosen polygons."""
        try:
            polygons = list(_polygons(json.loads(self._bytes()), ()))
            names = sorted({name for properties, _ in polygons for name in properties})
            chosen = [
                rings for properties, rings in polygons if self.feature in (None, *properties)
            ]
            if not polygons:
                raise DataError(
                    f"{self.path} holds no polygon.", "Give areas, not points or lines."
                )
            if not chosen:
                raise DataError(
                    f"{self.path}: no feature has a property '{self.feature}'."
                    f"{did_you_mean(self.feature, names)}",
                    "Check `feature`.",
                )
            return Outline(
                polygon=tuple(rings[0] for rings in chosen),
                holes=tuple(hole for rings in chosen for hole in rings[1:]),
            )
        except ValidationError as error:
            cause = error.errors()[0]["msg"].removeprefix("Value error, ")
            raise DataError(f"{self.path}: {cause}.", f"{CONVERT} and projections.") from None
        except (ValueError, TypeError, IndexError, KeyError, RecursionError) as error:
            raise DataError(f"{self.path} is not GeoJSON ({error}).", f"{CONVERT}.") from None

    def _bytes(self) -> bytes:
        if not self.path.is_file():
            raise DataError(f"{self.path}: no such file.", "Check `path` under `regions`.")
        if self.path.stat().st_size > MAX_FILE_BYTES:
            raise DataError(
                f"{self.path} is larger than {MAX_FILE_BYTES / 1e6:.0f} MB, the limit for an "
                "outline.",
                "Keep only the features that you need, or use `ogr2ogr -simplify 0.01`.",
            )
        return self.path.read_bytes()


def _polygons(node: Any, names: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], list[Any]]]:
    """Yield each polygon's rings, the outer one first, with the values of its properties."""
    match node:
        case {"type": "Feature"}:
            properties = tuple(map(_text, dict(node.get("properties") or {}).values()))
            yield from _polygons(node["geometry"], properties)
        case {"features": [*parts]} | {"geometries": [*parts]}:
            for part in parts:
                yield from _polygons(part, names)
        case {"type": "Polygon" | "MultiPolygon" as kind, "coordinates": [_, *_] as coordinates}:
            for rings in [coordinates] if kind == "Polygon" else coordinates:
                yield names, [[corner[:2] for corner in ring] for ring in rings]  # without heights
