import numpy as np
import pytest

from swelter.data.units import conversion
from swelter.errors import DataError


@pytest.mark.parametrize(
    ("name", "units", "given", "expected"),
    [
        ("tas", "K", 300, 26.85),
        ("tas", "degK", 300, 26.85),
        ("tas", "Celsius", 20, 20),
        ("tas", "°C", 20, 20),
        ("tas", "C", 20, 20),
        ("tas", "degrees_C", 20, 20),
        ("tas", "F", 86, 30),
        ("tas", "0.1 degC", 215, 21.5),
        ("tas", "0,1 °C", 215, 21.5),
        ("tas", "0.1 K", 3000, 26.85),
        ("t850", "degC", 10, 283.15),
        ("psl", "mb", 1013, 101_300),
        ("psl", "Pascals", 101_300, 101_300),
        ("psl", "kPa", 101.3, 101_300),
        ("g500", "m", 5500, 53936.575),
        ("g500", "gpm", 5500, 53936.575),
        ("g500", "dam", 550, 53936.575),
        ("g500", "m²/s²", 55_000, 55_000),
        ("g500", "J kg-1", 55_000, 55_000),
        ("pr", "kg m-2 s-1", 1e-4, 8.64),
        ("pr", "Kg/m^2/s", 1e-4, 8.64),
        ("pr", "m", 0.002, 2),
        ("pr", "inch", 1, 25.4),
        ("pr", "mm d-1", 3, 3),
        ("pr", "m/h", 0.001, 24),
        ("pr", "mm/6h", 1, 4),
        ("swvl1", "m**3 m**-3", 0.3, 0.3),
        ("swvl1", "m³/m³", 0.3, 0.3),
        ("swvl1", "%", 30, 0.3),
        ("swvl1", "1", 0.3, 0.3),
        ("co2", "mol mol-1", 4e-4, 400),
        ("co2", "1e-6", 400, 400),
    ],
)
def test_units_are_converted(name, units, given, expected):
    assert conversion(name, units, "x")(np.array([given], float))[0] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("name", "units"),
    [
        ("tas", None),
        ("tas", "m"),
        ("tas", "warm"),
        ("swvl1", "kg m-2"),
        ("psl", "Pa**9**9**9"),
        ("pr", "0 mm"),
        ("pr", "2,54 mm"),
        ("swvl1", "kg/kg"),
        ("co2", "kg kg**-1"),
    ],
)
def test_units_are_never_guessed(name, units):
    with pytest.raises(DataError, match=rf"t in a\.nc .*variables: {{{name}:"):
        conversion(name, units, "t in a.nc")


def test_a_fill_value_is_missing_only_where_it_is_impossible():
    marks = np.array([-999, -9999, 1e20, -9.96921e36])
    assert np.isnan(conversion("tas", "degC", "x")(marks)).all()
    assert conversion("g1000", "m2 s-2", "x")(marks)[0] == -999
    assert conversion("psl", "hPa", "x")(np.array([999.9]))[0] == 99_990
    assert conversion("tas", "0.1 degC", "x")(np.array([-99]))[0] == pytest.approx(-9.9)
