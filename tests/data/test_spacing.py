"""Weekly, monthly and yearly series, for the studies that take them."""

import itertools
from datetime import date

import numpy as np
import pandas as pd
import pytest

from data_files import days, field, read_grids, read_text
from swelter.data.inspection import inspect_file
from swelter.data.request import Request
from swelter.data.stamps import days_covered
from swelter.errors import DataError

ANY = Request(daily=False)


def test_years_alone_date_a_table_of_sites(tmp_path):
    text = "year,region,tx\n1950,a,31\n1951,a,28\n1954,a,30\n1950,b,21\n1954,b,22\n"
    options = {"site_column": "region", "variables": {"tasmax": {"name": "tx", "units": "degC"}}}
    data = read_text(tmp_path, text, request=ANY.replace(start=date(1951, 6, 1)), **options)
    assert data.tasmax.spacing == "yearly"
    assert list(data.indexes["time"]) == [pd.Timestamp("1951"), pd.Timestamp("1954")]
    np.testing.assert_equal(data.tasmax.values, [[28, np.nan], [30, 22]])
    with pytest.raises(DataError, match="tasmax is yearly"):
        read_text(tmp_path, text, **options)


@pytest.mark.parametrize(
    ("units", "values", "expected"),
    [
        ("K", (-0.25, 1), (-0.25, 1)),
        ("degF", (0, 1.8), (0, 1)),
        ("K", (287.15, 288.15), (14, 15)),
        ("degF", (57.2, 59), (14, 15)),
    ],
)
def test_the_global_mean_is_an_anomaly_or_absolute(tmp_path, units, values, expected):
    text = f"year,gmst ({units})\n2000,{values[0]}\n2001,{values[1]}\n"
    np.testing.assert_allclose(read_text(tmp_path, text, request=ANY).gmst, expected, atol=1e-5)


def test_coarser_columns_among_daily_ones_keep_their_own_spacing(tmp_path):
    time = days(120)
    table = pd.DataFrame({"date": time, "nao": np.arange(120.0)})
    table["sst"] = table.nao.where(time.day_of_week == 2)
    table["pdo"] = table.nao.where(time.day == 15)
    text = table.to_csv(index=False)
    data = read_text(tmp_path, text, request=ANY)
    assert [data[name].spacing for name in data] == ["daily", "weekly", "monthly"]
    assert (data.sst.sel(time="2000-01-05"), data.pdo.sel(time="2000-02-01")) == (4, 45)
    assert read_text(tmp_path, text, "nao").sizes["time"] == 120
    with pytest.raises(DataError, match="sst is weekly"):
        read_text(tmp_path, text, "sst")


def test_a_months_rain_is_not_taken_for_a_days(tmp_path):
    with pytest.raises(DataError, match="monthly, and does not say how long"):
        read_text(tmp_path, "year,month,pr (mm)\n2000,1,80\n2000,2,60\n2000,3,5\n", request=ANY)


@pytest.mark.parametrize(
    ("spacing", "first", "last"),
    [
        ("daily", "2000-02-09", "2000-02-09"),
        ("weekly", "2000-02-06", "2000-02-12"),
        ("monthly", "2000-02-01", "2000-02-29"),
        ("yearly", "2000-01-01", "2000-12-31"),
    ],
)
def test_the_days_that_a_value_covers(spacing, first, last):
    covered = days_covered(np.array(["2000-02-09"], "M8[ns]"), spacing)
    assert [str(end[0]) for end in covered] == [first, last]


class TestYearsAcrossNewYear:
    JULYS = pd.date_range("1997-07-01", periods=7, freq="12MS")
    HEAT = np.arange(30.0, 36)
    YEARLY = Request(daily=False)

    def assert_counted_to_their_end(self, array):
        assert array.time.dt.year.values.tolist() == list(range(1998, 2004))
        np.testing.assert_array_equal(array, self.HEAT)
        assert "stamped_month" not in array.attrs

    def table(self, labels):
        return pd.DataFrame({"year": labels, "tasmax (degC)": self.HEAT}).to_csv(index=False)

    @pytest.mark.parametrize(("first_month", "months"), [(0, 12), (4, 3), (6, 12)])
    def test_by_their_bounds(self, tmp_path, first_month, months):
        start = self.JULYS[:-1] + pd.DateOffset(months=first_month)
        data = field("tasmax", "degC", start, self.HEAT)
        data["time_bnds"] = ("time", "nv"), np.c_[start, start + pd.DateOffset(months=months)]
        data.time.attrs["bounds"] = "time_bnds"
        data.time.encoding["units"] = "days since 1950-01-01"
        read = read_grids(tmp_path, data, request=self.YEARLY).tasmax
        self.assert_counted_to_their_end(read.isel(lat=0, lon=0))

    @pytest.mark.parametrize("label", ["{0:%Y}/{1:%y}", "{0:%Y}-{1:%y}", "{0:%Y}/{1:%Y}"])
    def test_by_their_labels(self, tmp_path, label):
        text = self.table([label.format(*pair) for pair in itertools.pairwise(self.JULYS)])
        self.assert_counted_to_their_end(read_text(tmp_path, text, request=self.YEARLY).tasmax)

    def test_a_first_season_without_a_value_is_no_line_of_units(self, tmp_path):
        text = "year,tasmax (degC)\n1950/51,about 30\n1951/52,31\n1952/53,32\n"
        with pytest.raises(DataError, match="line 2: 'about 30' is not a number"):
            read_text(tmp_path, text, request=self.YEARLY)

    def test_by_stamped_and_without_it_the_month_is_told(self, tmp_path):
        text = self.table(self.JULYS[:-1])
        stated = read_text(tmp_path, text, request=self.YEARLY, stamped="start")
        self.assert_counted_to_their_end(stated.tasmax)
        assert read_text(tmp_path, text, request=self.YEARLY).tasmax.stamped_month == 7


def test_months_dated_by_whole_numbers_as_the_climate_data_store_does(tmp_path):
    data = field("t2m", "K", [20190601, 20190701, 20190801], [290, 292, 291]).rename(time="date")
    data.date.attrs["units"] = "1"
    tas = read_grids(tmp_path, data, request=Request(daily=False)).tas
    assert tas.spacing == "monthly"
    np.testing.assert_allclose(tas.sel(time="2019-07-01"), 18.85, rtol=1e-6)


def test_readings_at_hours_that_changed_are_refused_with_the_reason(tmp_path):
    hours_read = [(7, 13, 20)] * 10 + [(6, 12, 18)] * 10
    rows = (f"2018-06-{d + 1:02} {h:02}:00,15" for d, each in enumerate(hours_read) for h in each)
    with pytest.raises(DataError, match=r"hours that change \(06:00, 07:00"):
        read_text(tmp_path, "\n".join(["time,tas (degC)", *rows]))
    assert "hours that change" in " ".join(inspect_file(tmp_path / "station.csv").notes)
