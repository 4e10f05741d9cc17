import numpy as np
import pandas as pd
import pytest
import xarray as xr
from swelter_example.analogues import Analogues
from swelter_example.antecedent_rain import AntecedentRain
from swelter_example.climate_explorer import ClimateExplorer
from swelter_example.field_shapley import FieldShapley
from swelter_example.nearby import Nearby

from swelter.extension import Request
from swelter.extension.contracts import check_plugin


@pytest.mark.parametrize("plugin", [AntecedentRain, Nearby, FieldShapley, Analogues])
def test_it_keeps_its_contract(plugin):
    assert check_plugin(plugin())


def test_a_climate_explorer_file(tmp_path):
    path = tmp_path / "tx.dat"
    path.write_text("# TX [Celsius]\n 2003  8  1  39.5\n 2003  8  2 -999.9\n 2003  8  3  41.0\n")
    source = ClimateExplorer(path=path)
    assert check_plugin(source)
    np.testing.assert_equal(source.read(Request()).tasmax.values, [39.5, np.nan, 41])


def test_rain_fades_from_the_bucket():
    rain = np.zeros((12, 1))
    rain[8] = 16
    coords = {"time": pd.date_range("2003", periods=12), "weight": ("cell", [1.0])}
    cells = xr.Dataset({"pr": (("time", "cell"), rain)}, coords)
    assert AntecedentRain(retention=0.5).index(cells)[7:].values.tolist() == [0, 16, 8, 4, 2]
