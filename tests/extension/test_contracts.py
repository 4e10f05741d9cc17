from typing import ClassVar

import numpy as np
import pytest

from studies import SMALL
from swelter.errors import PluginError
from swelter.extension import Attribution
from swelter.extension.catalogue import Catalogue
from swelter.extension.contracts import check_plugin
from swelter_flows import check_installed_plugin
from swelter_plugins.explainers.exact_shapley import ExactShapley
from swelter_plugins.forecasters.ridge import Ridge
from swelter_plugins.land.spi import Spi

BUILT_IN = [each.plugin for each in Catalogue().installed if each.package == "swelter"]
REAL_FILES = {
    "gridded": {"path": "iberia/ncep_*.nc"},
    "table": {
        "path": "sevilla/sevilla_daily.csv",
        "variables": {"tasmax": {"name": "tx", "units": "degC"}},
    },
    "mauna-loa": {"path": "co2_mm_mlo.txt"},
    "era5": {"path": "sevilla/era5_z_jja_1960-2023.nc"},
    "era5-land": {"path": "layouts/era5land_newcds_swvl_data_0.nc"},
    "eobs": {"path": "trier/*.nc"},
    "merra2": {"path": "layouts/MERRA2_100.inst6_3d_ana_Np.19870909.nc4"},
    "ncep": {"path": "alps/hgt*.nc"},
    "cmip6": {"path": "layouts/tasmax_day_*.nc"},
    "ecad": {"path": "layouts/TX_STAID002207.txt"},
    "ghcn": {"path": "layouts/USW00094728.dly"},
}


@pytest.mark.parametrize(
    "plugin", [p for p in BUILT_IN if p.kind != "source"], ids=lambda p: p.name
)
def test_built_in_methods_keep_their_contracts(plugin):
    assert len(check_plugin(plugin())) > 4


@pytest.mark.parametrize("name", REAL_FILES)
def test_built_in_sources_keep_their_contracts(name, real_data, monkeypatch):
    monkeypatch.chdir(real_data)
    assert len(check_installed_plugin(name, REAL_FILES[name])) == 4


def test_the_synthetic_source_keeps_its_contract():
    assert len(check_installed_plugin("synthetic", SMALL["data"]["world"])) == 4


class Peeking(Spi):
    name: ClassVar[str] = "faulty"

    def transform(self, cells, fitted):
        return super().transform(cells, fitted).shift(time=-1)


class Filling(Peeking):
    def transform(self, cells, fitted):
        return Spi.transform(self, cells, fitted).fillna(0)


class Misshapen(Peeking):
    def transform(self, cells, fitted):
        return cells


class Doubling(ExactShapley):
    name: ClassVar[str] = "faulty"

    def explain(self, *arguments, **options):
        found = super().explain(*arguments, **options)
        return Attribution(2 * found.scalars, 2 * found.fields)


class Clairvoyant(Ridge):
    name: ClassVar[str] = "faulty"

    def predict(self, state, inputs):
        return np.roll(super().predict(state, inputs), -1)


@pytest.mark.parametrize(
    ("plugin", "breach"),
    [
        (Peeking, "do not depend on later days"),
        (Filling, "a gap gives NaN"),
        (Misshapen, "broke its contract: feature 'pr'"),
        (Doubling, "linear network's contributions"),
        (Clairvoyant, "does not depend on later weeks"),
    ],
)
def test_a_planted_fault_is_found_and_blamed(plugin, breach):
    with pytest.raises(PluginError, match=f"'faulty' .*{breach}"):
        check_plugin(plugin())
