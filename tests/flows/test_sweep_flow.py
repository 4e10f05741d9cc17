"""A sweep of attribution, from the command to the registry."""

import re

import pandas as pd
import pytest
from typer.testing import CliRunner

import swelter
from everywhere import assert_same_findings_everywhere
from studies import DEFAULT, default_study
from swelter.data.request import Request
from swelter.registry.store import connect
from swelter.study.document import as_text
from swelter.study.overlay import merge
from swelter_flows.cli import app

SOIL_EFFECTS = {"middling": 1.0, "strong": 2.0, "weak": 0.0}
QUICK = merge(
    DEFAULT,
    {
        "circulation": {"variables": ["g500"]},
        "land": {"layers": ["swvl1"]},
        "training": {"members": 1, "refits": 2, "folds": 2},
    },
)


def printed(*arguments):
    done = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def write_climate_models(folder):
    """Write each model's fields and its site's series. The strong one has 360 days a year."""
    for seed, (model, land) in enumerate(SOIL_EFFECTS.items(), 1):
        world = default_study(data={"world": {"seed": seed, "sites": {"here": {"land": land}}}})
        names = ["g500", "tasmax", "swvl1", "co2"]
        data = world.data["world"].read(Request(variables=tuple(names)))[names]
        data = data.sel(site="here", drop=True).broadcast_like(data["g500"]).astype("float32")
        data["co2"] = data["co2"].isel(lat=0, lon=0, drop=True)
        if model == "strong":
            data = data.convert_calendar("360_day", align_on="year")
        data.transpose("time", ...).to_netcdf(folder / f"run_{model}.nc")


@pytest.fixture(scope="module")
def study(module_workdir, blank_figures):
    write_climate_models(module_workdir)
    document = merge(QUICK, {"data": {"runs": {"use": "gridded", "path": "run_{model}.nc"}}})
    path = module_workdir / "study.yaml"
    path.write_text(as_text(document | {"sweep": {"climate": ["observed", "runs"]}}))
    return path


@pytest.fixture(scope="module")
def models(study):
    return swelter.run(study)


@pytest.fixture(scope="module")
def choices(study, models):
    sets = ["sweep.climate=null", "sweep.explainer=[integrated-gradients, exact-shapley]"]
    sets += ["variants.nights={target: {variable: tasmin, tail: cold}}"]
    return swelter.run(study, sets, out="choices")


def test_climate_models_are_found_in_the_order_of_their_soil_effects(models):
    soil = models.table("sweep").query("quantity == 'land'").set_index("climate")["value"]
    assert soil.drop("observed").sort_values().index.tolist() == ["weak", "middling", "strong"]
    said = [finding.headline for _, finding in models.findings.in_order()]
    assert any("(weak) to" in each and "(strong), against" in each for each in said)
    assert "variants" not in models.findings.answers[0].headline  # models are in no range of it
    assert set(models.table("verdicts")["verdict"]).isdisjoint({"robust", "fragile"})


def test_every_page_gives_the_stored_findings_and_those_give_the_tables_numbers(models):
    assert_same_findings_everywhere(models)
    soil = models.table("sweep", variant="base").set_index("quantity").loc["land"]
    said = f"soil {soil['value']:+.1f}\xa0°C ({soil['low']:+.1f} to {soil['high']:+.1f})"
    assert said in models.findings.answers[0].headline
    for claim, verdict in models.table("verdicts")[["claim", "verdict"]].to_numpy():
        assert re.search(rf"{claim} +{verdict}", models.summary)
        headlines = (finding.headline.lower() for _, finding in models.findings.in_order())
        assert any(f"{claim.replace('CO2', 'co₂')}: {verdict}." in each for each in headlines)


def test_each_factor_is_a_parameter_to_filter_runs_by(models):
    client = connect()
    experiment = client.get_experiment_by_name("small").experiment_id
    (run,) = client.search_runs([experiment], "params.`sweep.climate` = 'strong'")
    assert run.info.run_name == "here.strong"


def test_a_new_level_trains_only_what_is_new_and_a_variant_is_the_study_alone(study, choices):
    trained = {stage: choices.computed[stage] for stage in ("train", "refit")}
    alone = swelter.run(study, ["sweep=null", "explainer=exact-shapley"], out="alone")
    assert not any(alone.computed[stage] for stage in ("prepare", "train", "explain", "degrees"))
    assert trained == {"train": 3, "refit": 2 + 3}  # the nights' networks, and three explanations
    swept = choices.table("decades", variant="exact-shapley").drop(columns="variant")
    pd.testing.assert_frame_equal(swept, alone.table("decades").drop(columns="variant"))


def test_another_question_counts_in_no_range_or_verdict(choices):
    assert "Over 3 variants" in choices.findings.answers[0].headline
    assert "nights" in set(choices.table("claims")["variant"])
    assert not choices.table("verdicts")["evidence"].str.contains("nights").any()
    assert "Registered as small.here.base version 1." in choices.report.read_text("utf-8")


def test_check_counts_variants_and_stages(study):
    said = printed("check", study, "--set", "sweep={climate: null, explainer: [exact-shapley]}")
    assert "2 variants make 8 distinct stages" in said
    assert "train 1, explain 2" in said


def test_an_event_by_all_variants_has_each_models_own_numbers(choices):
    said = printed("event", "small", "2010-07-01", "2010-07-05", "--out", "all")
    results = swelter.open_results("all")
    assert results.findings.answers[0].headline in said
    assert results.figures == ["sweep"]
    one = swelter.event("small.here.exact-shapley", "2010-07-01", "2010-07-05").parent
    expected = pd.read_csv(one / "event.csv")[["quantity", "value", "low", "high"]]
    rows = results.table("event", variant="exact-shapley")
    pd.testing.assert_frame_equal(rows[expected.columns], expected)


def test_an_event_by_all_variants_says_which_days_it_leaves_out(choices):
    said = printed("event", "small", "2010-05-20", "2010-06-03", "--out", "early")
    assert "Caution: 3 of the 15 days asked for are explained." in said
