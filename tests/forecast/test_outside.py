import numpy as np
import pandas as pd
import pytest

from forecast.made_up import daily_world, data_of, evaluation_of, study
from swelter.errors import DataError
from swelter.forecast.steps import DAYS

HEADER = "region,lead,valid,temperature\n"


def with_table(folder, table, method="swelter", **options):
    path = folder / "theirs.csv"
    path.write_text(table if isinstance(table, str) else table.to_csv(index=False), "utf-8")
    outside = {"centre": {"path": path, "units": "degC"} | options}
    return study(method=method, outside=outside, leads=[1, 2], predictors=[], forecasters=["ridge"])


def as_issued(own, world=None):
    """Return the table's residuals at leads 1 and 2, by our day of issue."""
    data = data_of(own, [daily_world() if world is None else world])
    table = data.outside.set_axis(data.steps.issued(data.index).strftime("%F"))
    return table[["centre/humid/1", "centre/humid/2"]].set_axis([1, 2], axis=1).dropna(how="all")


def mild():
    """Return a world whose normal is 10 degC all year."""
    world = daily_world()
    return world.assign(tas=10 + 1e-3 * (world["tas"] - 10))


class TestReading:
    @pytest.mark.parametrize(
        ("text", "units"),
        [
            (f"{HEADER}humid,1,2004-01-08,12.5\nfar,1,2004-01-08,3\n", "degC"),
            ("\ufeffRegion;Lead;Valid;Temperature\r\nhumid;1;2004-01-08;285,65\r\n;;;\r\n", "K"),
            (f"Ours\n\n{HEADER}HUMID ,1,8 Jan 2004,12.5\nhumid,1,15 Jan 2004,-999\n", "degC"),
            ("region,issued,valid,anomaly\nhumid,2004-01-08,2004-01-08,2.5\n", None),
        ],
    )
    def test_values_become_residuals_from_our_trend(self, tmp_path, text, units):
        found = as_issued(with_table(tmp_path, text, "paper", units=units), mild())
        assert found[1].to_dict() == {"2004-01-08": pytest.approx(2.5, abs=0.01)}

    def test_their_weeks_are_laid_on_ours_from_the_day_that_they_arrive(self, tmp_path):
        text = "region,lead,valid,anomaly\nhumid,1,2004-01-05,7\nhumid,2,2004-01-12,14\n"
        found = as_issued(with_table(tmp_path, text, latency=1))
        assert found[1].to_dict() == {f"2004-01-{5 + n:02}": 7 + n for n in range(1, 8)}
        assert found[2].dropna().to_dict() == {f"2004-01-{day:02}": 14 for day in (6, 7, 8)}

    def test_daily_values_are_averaged_and_a_newer_issue_replaces_an_older(self, tmp_path):
        rows = [
            {"region": "humid", "issued": issued, "valid": day, "anomaly": day.day + offset}
            for issued, offset in (("2004-01-05", 0), ("2004-01-08", -10))
            for day in pd.date_range(issued, periods=14)
        ]
        found = as_issued(with_table(tmp_path, pd.DataFrame(rows), days=1))
        assert found[1]["2004-01-05":"2004-01-09"].tolist() == [8, 9, 10, 1, 2]

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            (f"{HEADER}humid,1,2004-01-08,285", "no mean temperature in degC"),
            (f"{HEADER}humid,1,2004-01-08,12\nhumid,1,2004-01-08,13", "line 3: .* given twice"),
            (f"{HEADER}humid,1,2004-01-08,0.4\nhumid,1,2004-01-15,-1.2", "look like anomalies"),
            (f"{HEADER}humid,1,2004-01-08,12\n,1,2004-01-15,12", "line 3: `region` is empty"),
            (f"{HEADER}humid,0,2004-01-08,12", "count weeks from 1"),
            (f"{HEADER}far,1,2004-01-08,12", "no row is for the regions humid"),
            ("region,valid,anomaly\nhumid,2004-01-08,1", "no column `issued` or `lead`"),
            ("region,lead,valid,anomaly\nhumid,1,2004-01-08,285", "that is no anomaly"),
            ("region,issued,valid,anomaly\nhumid,2004-01-09,2004-01-08,1", "`valid` is before"),
        ],
    )
    def test_what_would_be_scored_wrongly_is_refused(self, tmp_path, text, message):
        with pytest.raises(DataError, match=message):
            as_issued(with_table(tmp_path, text + "\n"), mild())


def centre(first="1997", noise=0.5):
    """Return Monday's forecasts by a model that is good, but drifts warm, most of all in winter."""
    weeks = daily_world()["tas"][:, 0].to_series().rolling(7).mean().shift(-6)
    issued, random = pd.date_range(first, "2005-12-01", freq="W-MON"), np.random.default_rng(1)
    tables = []
    for lead in (1, 2, 3):
        valid = issued + pd.Timedelta(weeks=lead - 1)
        bias = lead + np.cos(2 * np.pi * valid.day_of_year / 365.25)
        made = weeks[valid].to_numpy() + bias + noise * random.normal(size=len(valid))
        tables.append(pd.DataFrame({"lead": lead, "valid": valid, "temperature": made}))
    return pd.concat(tables).assign(region="humid")


def evaluated(own):
    return evaluation_of(own, data_of(own, [daily_world()]))


class TestCorrectingAndBlending:
    def test_its_bias_goes_and_the_blend_gains_though_their_days_are_not_ours(self, tmp_path):
        found = evaluated(with_table(tmp_path, centre()))
        skill = found.tables["skill"].set_index(["model", "lead"])
        assert (skill.loc["centre", "bias"].abs() < 0.25).all()
        assert (skill.loc["centre", "rmse"] < 0.7).all()
        assert (skill.loc["blend", "rmse"] < 0.7 * skill.loc["ridge", "rmse"]).all()
        assert skill.loc["centre", "interval_coverage"].between(0.8, 0.97).all()
        theirs = found.tables["forecasts"].query("model == 'centre'")
        assert set(theirs["issued"].dt.day_name()) == {"Monday"}
        assert set(found.tables["outside"].query("lead == 1")["weeks"]) == {100}

    def test_without_an_issue_the_blend_is_our_own(self, tmp_path):
        table = centre()
        stopped = evaluated(with_table(tmp_path, table[table["valid"] < "2005"]))
        alone = evaluated(with_table(tmp_path, table, blend=False))
        made, own = (e.tables["forecasts"].query("model == 'blend'") for e in (stopped, alone))
        late = own["issued"] > "2005-01-15"
        pd.testing.assert_frame_equal(made[late], own[late])
        assert (made["forecast"] != own["forecast"])[own["issued"] < "2004-12"].all()

    def test_later_issues_change_nothing_that_was_issued_before_they_arrived(self, tmp_path):
        table, made = centre(), []
        later = DAYS.of(table["valid"]) - 7 * (table["lead"] - 1) + 2 > DAYS.new_year(2004) + 7
        for change in (0, 3):
            changed = table.assign(temperature=table["temperature"] + change * later)
            forecasts = evaluated(with_table(tmp_path, changed, latency=2)).tables["forecasts"]
            made.append(forecasts.query("model == 'blend'").set_index(["issued", "lead"]))
        differs = (made[0] != made[1]).any(axis=1).groupby("issued").any()
        assert differs.idxmax() == pd.Timestamp("2004-01-15")

    def test_a_table_of_the_test_years_alone_is_scored_as_it_stands_and_says_so(self, tmp_path):
        found = evaluated(with_table(tmp_path, centre("2004")))
        assert found.tables["skill"].query("model == 'centre'")["bias"].round().tolist() == [1, 2]
        assert not found.tables["models"].query("model == 'centre'")["blend_weight"].any()
        assert "for its bias to be removed" in found.notes[0]
        assert "to be weighed in the blend" in found.notes[1]
