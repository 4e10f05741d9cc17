"""The thresholds' options and the count of gaps, as a study reaches them."""

import numpy as np
import pytest

from studies import small_study
from swelter.attribution.samples import prepare_site
from swelter.attribution.samples.circulation import prepare_fields, season_fields
from swelter.climate.annual_cycle import on_dates
from swelter.climate.boxes import box_mean
from swelter.climate.extremes import fit_threshold
from swelter.data.reading import read_source
from swelter.data.sites import at_site

STUDY = small_study()


@pytest.fixture(scope="module")
def inputs():
    def read(need):
        return read_source(STUDY.data[need.data], need.request, need.data)

    need = STUDY.circulation_need()
    _, fields = prepare_fields(season_fields(read(need), need.request), STUDY)
    needs = STUDY.site_needs("here")
    return {role: at_site(read(need), need.request) for role, need in needs.items()}, fields


def prepared(inputs, **target):
    return prepare_site(*inputs, "here", small_study(target=target))


def test_fault_9_both_rates_are_reported_and_the_option_moves_only_the_bases(inputs):
    rates = []
    for bootstrap in (False, True):
        site = prepared(inputs, in_base_bootstrap=bootstrap)
        days = site.samples.days
        base, later = (
            float(days.extreme[side].mean()) for side in (days.year <= 2000, days.year > 2000)
        )
        note = site.tables["notes"].set_index("topic").note["rates"]
        assert f"{base:.1%} of days are extreme in the reference years, and {later:.1%}" in note
        rates.append((base, later))
    assert rates[1][0] > rates[0][0]
    assert rates[1][1] == rates[0][1]


@pytest.mark.parametrize("remove_cycle", [False, True])
def test_fault_10_the_option_reaches_the_threshold(inputs, remove_cycle):
    days = prepared(inputs, remove_cycle=remove_cycle).samples.days
    reference = box_mean(inputs[0]["target"].tasmax).sel(time=slice("1980", "2000"))
    expected = fit_threshold(reference, 90, remove_cycle=remove_cycle)
    np.testing.assert_allclose(days.threshold, on_dates(expected, days.time))


def test_gaps_are_counted_by_variable_and_year(inputs):
    data, fields = inputs
    data = {role: cells.copy(deep=True) for role, cells in data.items()}
    data["target"].tasmax.loc["1990-07-01":"1990-07-03"] = np.nan
    data["land"].swvl2.loc["2008-07-01"] = np.nan  # in the windows of seven days
    gaps = prepared((data, fields)).tables["gaps"]
    assert gaps.to_numpy().tolist() == [["tasmax", 1990, 3], ["swvl2", 2008, 7]]
