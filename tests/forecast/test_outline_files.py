import json

import numpy as np
import pytest
import xarray as xr

from swelter.climate.geometry import Area
from swelter.climate.outlines import OutlineFile
from swelter.climate.regions import region_shares
from swelter.errors import DataError

GRID = xr.Dataset(coords={"lat": np.arange(0.5, 10), "lon": np.arange(0.5, 10)})


def square(low, high, *height):
    corners = [(low, low), (high, low), (high, high), (low, high), (low, low)]
    return [[*corner, *height] for corner in corners]


def polygon(*rings):
    return {"type": "Polygon", "coordinates": rings}


def collection(**geometries):
    features = [
        {"type": "Feature", "properties": {"NAME": name}, "geometry": geometry}
        for name, geometry in geometries.items()
    ]
    return {"type": "FeatureCollection", "features": features}


def shares(folder, document, encoding="utf-8", **options):
    text = document if isinstance(document, str) else json.dumps(document)
    (folder / "r.geojson").write_text(text, encoding=encoding)
    return region_shares(GRID, OutlineFile(path=folder / "r.geojson", **options).read())


@pytest.mark.parametrize(
    ("document", "options"),
    [
        (polygon(square(0, 8)), {}),
        (polygon(square(0, 8)[::-1]), {"encoding": "utf-8-sig"}),
        (polygon(square(0, 8, 120.5)), {"encoding": "utf-16"}),
        ({"type": "MultiPolygon", "coordinates": [[square(0, 8)], [square(2, 4)]]}, {}),
        (
            collection(a=polygon(square(0, 8)), b={"type": "Point", "coordinates": [9, 9]}, c=None),
            {},
        ),
        (collection(Ebro=polygon(square(0, 8)), Tajo=polygon(square(8, 9))), {"feature": "Ebro"}),
    ],
)
def test_however_it_is_saved_a_square_weighs_like_its_box(tmp_path, document, options):
    box = region_shares(GRID, Area(lat=(0, 8), lon=(0, 8)))
    np.testing.assert_allclose(shares(tmp_path, document, **options), box, atol=1e-6)


def test_a_hole_is_left_out_and_an_island_in_it_is_not(tmp_path):
    lake = collection(land=polygon(square(0, 8), square(1, 6)), island=polygon(square(3, 4)))
    assert np.flatnonzero(np.diag(shares(tmp_path, lake)) > 1e-9).tolist() == [0, 3, 6, 7]


def test_a_finely_drawn_circle_has_the_area_of_one(tmp_path):
    angle = np.linspace(0, 2 * np.pi, 20_000)
    circle = 5 + 4 * np.column_stack([np.cos(angle), np.sin(angle)])
    assert shares(tmp_path, polygon(circle.tolist()))[5, 5] == pytest.approx(1 / (16 * np.pi), 0.01)


@pytest.mark.parametrize(
    ("document", "options", "message"),
    [
        (polygon(square(4e5, 5e5)), {}, "off the globe.*EPSG:4326"),
        ("<kml></kml>", {}, "is not GeoJSON.*ogr2ogr"),
        pytest.param(100_000 * "[", {}, "is not GeoJSON", id="nested"),
        (polygon([1, 2, 3]), {}, "is not GeoJSON"),
        (polygon([[0, 0], [1, 1]]), {}, "at least 3"),
        ({"type": "LineString", "coordinates": square(0, 8)}, {}, "holds no polygon"),
        (collection(Ebro=polygon(square(0, 8))), {"feature": "ebro"}, "Did you mean 'Ebro'"),
    ],
)
def test_what_is_no_outline_is_refused_with_the_cause(tmp_path, document, options, message):
    with pytest.raises(DataError, match=f"r.geojson.*{message}"):
        shares(tmp_path, document, **options)
