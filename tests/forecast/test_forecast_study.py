from pathlib import Path

import pytest

from forecast.made_up import STUDY, daily_world, paper, study
from swelter.errors import DataError, StudyError
from swelter.forecast.data.size import check_study
from swelter.forecast.data.values import SourceValues
from swelter.forecast.steps import DAYS, WEEKS
from swelter.forecast.study import ForecastStudy
from swelter.study.load import as_document, load_studies, parse_study


def response(regions):
    return {"response": {"regions": regions}}


def test_the_papers_study_has_1512_predictors():
    paper = load_studies(Path(__file__).parents[2] / "examples" / "merra2.yaml")["base"]
    assert sum(len(each.regions) * (each.components + 1) for each in paper.series()[1:]) == 1512


def test_the_papers_method_is_only_other_defaults():
    written = as_document({"base": paper(outside={"a": {"path": "a.csv"}})})
    spelt_out = parse_study(written | {"method": "swelter"}, "written")
    assert as_document({"base": spelt_out}) == written | {"method": "swelter"}
    assert (spelt_out.steps, study().steps) == (WEEKS, DAYS)
    assert (spelt_out.outside["a"].blend, spelt_out.selection.keep_response) == (False, False)
    assert spelt_out.forecasters[1].features == ("sqrt", "log2", "all")


def test_an_outside_forecast_is_a_source_that_may_be_given_another_path():
    own = study(outside={"world": {"path": "a.nc", "anomaly": "t", "latency": 2}})
    need = own.needs()[-1]
    assert (need.request.forecast, own.data[need.data].anomaly) == (True, "t")
    assert own.data["world"].name == "synthetic"
    moved = load_studies(as_document({"base": own}), ["outside.world.path=b.nc"])["base"]
    assert (moved.data[need.data].path[0].name, moved.outside["world"].latency) == ("b.nc", 2)


def test_a_study_that_was_saved_before_there_was_drift_has_none():
    saved = {**STUDY, "outside": {"a": {"path": "a.csv", "days": 7, "missing": []}}}
    own = parse_study(ForecastStudy.migrated(saved, 2), "saved")
    assert (own.drift, own.data["a"].stamped) == (False, "start")


def test_a_key_overrules_the_papers_default():
    own = paper(inputs={"days": 1}, forecasters=[{"use": "random-forest", "leaf_size": 3}])
    assert (own.inputs.days, own.inputs.means, own.steps) == (1, (7,), DAYS)
    assert (own.forecasters[0].leaf_size, own.forecasters[0].depth) == ((3,), (10, 20, 50, None))


def test_latency_is_the_providers_where_swelter_downloads():
    def latencies(source, **changes):
        return [each.latency for each in study(data={"world": source}, **changes).series()]

    assert latencies({"use": "era5"}) == [5, 5]
    assert latencies({"use": "era5"}, response={"latency": 1}) == [1, 5]
    assert latencies({"use": "era5", "path": "a.nc"}) == [0, 0]
    assert latencies({"use": "era5"}, method="paper") == [0, 0]


def test_climatology_and_persistence_always_run_once():
    names = [each.name for each in study(forecasters=["persistence", "ridge"]).forecasters]
    assert names == ["persistence", "ridge", "climatology"]


def test_one_value_fixes_an_option_and_the_written_study_keeps_it():
    regions = {
        "a": "west",
        "b": {"polygon": [[0, 40], [9, 40], [5, 50]]},
        "c": {"lat": [1, 2], "lon": [3, 4]},
    }
    own = study(forecasters=[{"use": "eesn", "units": 50}], **response(regions))
    assert own.forecasters[0].search_space()["units"] == (50,)
    assert parse_study(as_document({"base": own}), "written") == own


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"years": {"test": "2003-2005"}}, r"validation \(2001-2003\) must end before test"),
        ({"years": {"train": "1998-2000"}}, "at least 6"),
        ({"issue": "mon"}, "'monday'"),
        ({"inputs": {"days": 0, "means": []}}, "would see nothing"),
        ({"response": {"latency": -1}}, "latency: should be greater than or equal to 0"),
        ({"outside": {"a": {"latency": 1}}}, "outside.a: give the `path`"),
        ({"events": {"hot": {"above": 30}}}, "'hot' is taken"),
        ({"events": {"a": {"days": 3}}}, "either `above` or `below`"),
        ({"leads": [0, 1]}, "leads.0: should be greater than or equal to 1"),
        ({"forecasters": ["ridge", "ridge"]}, "two forecasts would be called 'ridge'"),
        ({"forecasters": [{"use": "eesn", "unit": 50}]}, "Did you mean 'units'"),
        ({"predictors": [{"data": "sea"}]}, "predictors.0.data: 'sea' is not under `data`"),
        (response({"a": {"lat": [1, 1], "lon": [3, 4]}}), "has no area"),
        (response({"a": {"lat": [1, 2]}}), r"regions\.a\.lon: this is required"),
        (response({"a": {"polygon": [[40, -100], [45, -100], [45, -95]]}}), r"Write \[lon, lat\]"),
        (
            response({"a": {"polygon": [[170, 0], [-170, 0], [-170, 9]]}}),
            "Keep longitudes continuous",
        ),
        (response({"a": {"polygon": "a.geojson"}}), "Name a file as {path: a.geojson}"),
        *((response({name: "west"}), "cannot be a name") for name in ("a/b", "<script>", "=1+1")),
        ({"predictors": [{"data": "world", "variables": "=A1"}]}, "cannot name predictors"),
        (response([{"lat": [1, 2], "lon": [3, 4]}]), "give each box or polygon a name"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(StudyError, match=message):
        study(**changes)


class TestSize:
    def test_too_many_predictors_are_refused_from_the_study_alone(self):
        with pytest.raises(StudyError, match="asks for 14,473, and the limit is 10,000"):
            check_study(study(predictors=[{"data": "world", "components": 200}]))

    def test_reservoirs_that_would_not_fit_are_refused(self):
        huge = {"use": "eesn", "members": 500, "units": 2000, "lags": 12, "quadratic": True}
        with pytest.raises(StudyError, match=r"'eesn' .* about 1,\d+ GB .* is [\d.]+ GB"):
            check_study(study(forecasters=[huge], predictors=[{"data": "world", "components": 99}]))

    def test_a_grid_that_would_not_fit_is_refused_before_it_is_made(self):
        fine = study(predictors=[{"data": "world", "variables": "ts", "resolution": 1e-4}])
        with pytest.raises(DataError, match=r"834 weeks of .* GB of memory, and the limit here is"):
            SourceValues(daily_world(), fine.series()[1])
