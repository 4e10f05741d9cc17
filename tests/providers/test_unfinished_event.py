"""A forecast that continues a record, from a stand-in for Open-Meteo on loopback."""

import pandas as pd
import pytest

import swelter
from extremes.made_up import daily, study_of
from providers.servers.loopback import Server, as_json
from swelter.errors import DownloadError
from swelter.study.load import load_studies

WEATHER = daily(0).round(1)
WEATHER["2024-07-16":"2024-07-22"] = 39
EVENT = {"start": "2024-07-16", "end": "2024-07-22"}


class Forecast(Server):
    """The forecast API, whose cell is 2 degC cooler than the record's."""

    def __init__(self):
        super().__init__()
        self.days, self.is_down = WEATHER - 2, False

    def respond(self, call):
        if self.is_down:
            return as_json({"error": True, "reason": "Not today"}, 400)
        days = self.days[call.query["start_date"] : call.query["end_date"]]
        columns = {"time": [*days.index.strftime("%Y-%m-%d")], call.query["daily"]: days.tolist()}
        return as_json({"daily_units": {call.query["daily"]: "°C"}, "daily": columns})


@pytest.mark.slow
def test_a_corrected_forecast_finishes_the_event_and_is_never_final(workdir, calendar):
    calendar.set("2024-07-19")

    def study(until="2024-07-17", **settings):
        site = {"heat": {"lat": 48, "lon": 16}}
        target = {"extend": {"data": "forecast"}, "days": 7}
        document = study_of(workdir, WEATHER[:until], target=target, sites=site, **settings)
        document["data"]["forecast"] = {"use": "open-meteo", "forecast": True, "url": server.url}
        return document

    def magnitude(results):
        return results.table("extremes").query("quantity == 'magnitude'")["value"].iloc[-1]

    with Forecast() as server:
        results = swelter.run(study(event=EVENT))
        assert magnitude(results) == pytest.approx(39, abs=0.01)
        assert "is forecast to be" in results.summary
        assert "rest on a forecast, and are not final" in results.summary
        assert results.table("days").query("forecast")["date"].min() == pd.Timestamp("2024-07-18")
        legend = results.figure("heat.base.days").axes[0].get_legend()
        assert "forecast" in [text.get_text() for text in legend.get_texts()]

        server.days["2024-07-18":] += 1.4
        (row,) = swelter.predict("heat.heat.base", *EVENT.values()).itertuples()
        assert row.magnitude == pytest.approx(40, abs=0.01)
        assert "is forecast to be" in row.sentence
        (decision,) = swelter.retrain(study(event=EVENT))
        assert decision.outcome == "promoted"
        assert magnitude(swelter.open_results("results/heat.retrained")) == pytest.approx(
            40, abs=0.01
        )

        server.is_down = True
        with pytest.raises(DownloadError, match="Not today"):
            swelter.check(study(event=EVENT))
        assert "is 39" in str(swelter.check(study("2024-07-25")).descriptions)


def test_a_new_study_of_extremes_is_continued_by_open_meteos_forecast(tmp_path):
    swelter.init(tmp_path / "a.yaml", kind="extremes", name="a", lat=48.0, lon=16.0)
    study = load_studies(tmp_path / "a.yaml")["base"]
    source, request = study.source_requests([study.extension_need("a")])[0]
    assert (source.name, source.forecast, source.files(request)) == ("open-meteo", True, None)
