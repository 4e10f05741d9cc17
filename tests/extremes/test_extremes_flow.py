"""Whole studies: their results and reports, and the life of their models."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import genextreme
from typer.testing import CliRunner

import swelter
from extremes.made_up import daily, maxima, study_of, table, warming
from swelter.errors import DataError
from swelter.report import page
from swelter_flows.cli import app

GMST, MODEL = warming(), "heat.heat.base"


def command(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


@pytest.fixture
def undrawn(monkeypatch):
    """Drawing takes most of a run's time, so the tests of other things get empty pictures."""

    def save(plot, folder):
        folder.mkdir(exist_ok=True)
        (folder / f"{plot.name}.png").touch()

    monkeypatch.setattr(page, "save", save)


def test_july_2023_gives_the_published_values(real_data, workdir, undrawn):
    printed = command("run", real_data.parent / "studies/july-2023.yaml")
    found = pd.read_csv("results/july-2023/extremes.csv")
    assert list(found) == ["site", "variant", "quantity", "value", "low", "high", "against"]
    found = found.set_index(["site", "quantity"])
    published = {
        "china": (3.35, 35.5, 1.076),
        "southern-europe": (9.32, np.inf, 2.882),
        "usa-mexico": (14.28, np.inf, 1.516),
    }
    for site, (period, ratio, shift) in published.items():
        assert found.at[(site, "return_period"), "value"] == pytest.approx(period, rel=0.03)
        assert found.at[(site, "probability_ratio"), "value"] == pytest.approx(ratio, rel=0.05)
        assert found.at[(site, "intensity_change"), "value"] == pytest.approx(shift, abs=0.02)
        assert 1 < found.at[(site, "probability_ratio"), "low"] < np.inf
    assert "about 1.1 °C hotter (0.5 to 1.6) and about 36 times as likely (" in printed
    assert "1 in 14 years, ratio over 1,000" in command("models", "list")
    assert "inf" in command("models", "show", "july-2023.usa-mexico.base").split()


def test_cordoba_says_which_years_its_gaps_cost(real_data, workdir, undrawn):
    results = swelter.run(real_data.parent / "studies/cordoba-2003.yaml")
    years = results.table("years", variant="base").set_index("year")
    assert years.at[1959, "left_out"] == "gaps in the season"
    assert pd.isna(years.at[2003, "left_out"])
    assert "years are left out: 1959" in results.report.read_text()
    assert results.table("fits", variant="base").at[0, "start"].startswith(("2003-07", "2003-08"))
    assert results.table("synthesis").empty  # its variants are other events, not other evidence


def test_the_demo_finds_its_planted_warming_and_draws_it(workdir):
    results = swelter.demo("extremes")
    combined = results.table("synthesis").set_index(["evidence", "quantity"])
    assert combined.at[("all", "intensity_change"), "low"] < 2.4
    assert combined.at[("all", "intensity_change"), "high"] > 2.4
    assert {"plain.base.return_levels", "plain.base.series", "plain.base.fit"} < set(
        results.figures
    )
    assert all((results.folder / "figures" / f"{name}.pdf").exists() for name in results.figures)
    assert "These data are synthetic" in results.report.read_text()


def test_only_other_sources_of_the_same_event_are_combined(workdir, undrawn):
    recent, run = GMST.loc[1950:], warming(last=2014)
    observed = maxima(recent, 0)
    study = study_of(workdir, observed, event=2022)
    study["data"] |= {
        "grid": table(workdir / "grid.csv", observed - 1 + 0.5 * recent),
        "good": table(workdir / "good.csv", maxima(run, 1) + 4),
        "wild": table(workdir / "wild.csv", maxima(run, 2, scale=4)),
        "own": table(workdir / "own.csv", run, "gmst"),
    }
    study["variants"] = {
        "smoother": {"warming": {"smooth": 10}},
        "grid": {"target": {"data": "grid"}},
        "earlier": {"target": {"data": "grid"}, "event": 2003},
        **{
            name: {"target": {"data": name, "model": True}, "warming": {"data": "own"}}
            for name in ("good", "wild")
        },
    }
    assert len(swelter.check(study).descriptions) == 6
    results = swelter.run(study)
    numbers = results.table("extremes").set_index(["quantity", "variant"])["value"]
    assert numbers["return_period", "good"] == pytest.approx(numbers["return_period", "base"])
    fits = results.table("fits").set_index("variant")
    assert fits.at["good", "change"] == fits.at["base", "change"]

    combined = results.table("synthesis").query("quantity == 'intensity_change'")
    assert list(combined["variants"]) == ["base, grid", "good", "base, grid, good"]
    assert combined["value"].iloc[0] == pytest.approx(
        numbers["intensity_change"][["base", "grid"]].mean()
    )
    assert "leaves out wild (unlike the observations in scale)" in results.report.read_text()


def test_a_model_rates_values_and_days_and_travels_in_a_bundle(workdir, undrawn, monkeypatch):
    weather = daily(0)
    results = swelter.run(study_of(workdir, weather, target={"days": 3}, event=2010))
    own = results.table("extremes").set_index("quantity")
    (again,) = swelter.predict(MODEL, "2010-01-01", "2010-12-31").itertuples()
    assert again.probability_ratio_low == pytest.approx(own.at["probability_ratio", "low"])

    fit = results.table("parameters").set_index("parameter")["value"]
    (latest,) = swelter.predict(MODEL).itertuples()
    warmer = GMST.loc[2022:2024].mean() - GMST.loc[2008:2011].mean()
    then = genextreme(-fit["shape"], fit["location"] + warmer * fit["slope_gmst"], fit["scale"])
    assert latest.magnitude == pytest.approx(weather["2024"].rolling(3).mean().max(), abs=0.01)
    assert latest.return_period == pytest.approx(1 / then.sf(latest.magnitude), rel=0.01)
    supposed = swelter.predict(MODEL, "2024-07-01", value=[latest.magnitude])
    assert supposed.at[0, "return_period"] == pytest.approx(latest.return_period)
    (day,) = swelter.predict(MODEL, "2015-07-01", "2015-07-03").itertuples()
    assert day.magnitude == pytest.approx(weather["2015-07-01":"2015-07-03"].mean(), abs=0.01)

    before = swelter.predict(MODEL, value=[38, 70])
    assert "too far beyond the 70-year record" in before.at[1, "sentence"]
    assert "location" in command("models", "show", MODEL)
    bundle = swelter.export_model(MODEL).absolute()
    methods = zipfile.ZipFile(bundle).read("methods.md").decode()
    assert "highest 3-day mean of `tasmax`" in methods
    monkeypatch.setenv("SWELTER_HOME", str(workdir / "elsewhere"))
    Path("station.csv").unlink()
    swelter.import_model(bundle)
    pd.testing.assert_frame_equal(swelter.predict(MODEL, value=[38, 70]), before)
    assert before.at[0, "sentence"] in command("predict", MODEL, "--value", 38)


def test_retraining_takes_in_new_years_and_refuses_corrupt_ones(workdir, undrawn):
    values = maxima(GMST.loc[1950:], 0)

    def retrain(series):
        (decision,) = swelter.retrain(study_of(workdir, series))
        return decision

    assert [retrain(values.loc[:2022]).outcome for _ in range(2)] == ["first", "unchanged"]
    later = retrain(values)
    assert later.outcome == "promoted"
    assert "New years in the fit: 2023-2024." in later.reasons
    assert swelter.load_model(MODEL).event == 2024
    with pytest.raises(DataError, match="1950-1959 had values, and now has none"):
        retrain(values.loc[1960:])
    with pytest.raises(DataError, match="look corrupt: the extreme of"):
        retrain(values + 10)
    assert retrain(values.mask(values.index == 2024, 24)).outcome == "rejected"
    shattered = values.mask(values.index == 2024, values.max() + 5.5)
    (decision,) = swelter.retrain(study_of(workdir, shattered))
    assert decision.outcome == "promoted"
