import unicodedata

import pytest

from studies import SMALL, small_study, write_study
from swelter.errors import StudyError
from swelter.study.document import as_text
from swelter.study.load import as_document, load_studies
from swelter.study.new_data import with_data, with_sources


def test_defaults_are_the_papers(tmp_path):
    path = write_study(tmp_path, years=None, training=None, tuning=None, explainer=None)
    study = load_studies(path)["base"]
    assert (study.years.reference[-1], study.years.train[-1]) == (2000, 2013)
    assert (study.target.percentile, study.target.months) == (90, (6, 7, 8))
    assert (study.training.members, study.training.epochs, study.tuning.trials) == (20, 75, 20)
    assert (study.architecture.name, study.explainer.name) == ("convnext", "expected-gradients")
    assert len(study.validation_years) == 13
    assert set(study.validation_years) < set(study.years.train)


def test_variants_merge_replace_and_remove(tmp_path):
    variants = {
        "p80": {"target": {"percentile": 80}},
        "longer": {"land": {"days": 14}},
        "spi": {"land": {"use": "spi", "data": "world"}},
        "no-co2": {"forcing": None},
    }
    studies = load_studies(write_study(tmp_path, land={"days": 3}, variants=variants))
    assert list(studies) == ["base", *variants]
    assert (studies["p80"].target.percentile, studies["p80"].target.data) == (80, "world")
    assert (studies["longer"].land.name, studies["longer"].land.days) == ("soil-moisture", 14)
    assert (studies["spi"].land.name, studies["spi"].land.days) == ("spi", 30)
    assert studies["no-co2"].forcing is None
    assert studies["base"].forcing is not None


def test_set_is_the_same_overlay(tmp_path):
    path = write_study(tmp_path, variants={"a": {"seed": 1}, "b": {"seed": 2}})
    sets = [
        "land.data=world",
        "land.use=spi",
        "training.learning_rate=1e-4",
        "target.months=[07, 08]",
        "variants.a=null",
        "variants.b.forcing=null",
    ]
    studies = load_studies(path, sets)
    assert list(studies) == ["base", "b"]
    assert (studies["b"].land.name, studies["b"].seed, studies["b"].forcing) == ("spi", 2, None)
    assert studies["base"].training.learning_rate == 1e-4
    assert studies["base"].target.months == (7, 8)
    assert load_studies(path, {"training.members": 7})["a"].training.members == 7


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("forcng=null", "Did you mean 'forcing'"),
        ("variants.p8=null", "Did you mean 'p80'"),
        ("variants.p80.lnad=null", "variant p80: lnad: .* Did you mean 'land'"),
        ("circulation.variables.0=g200", "Give the whole list"),
    ],
)
def test_a_set_that_would_miss_its_key_is_refused(tmp_path, assignment, message):
    path = write_study(tmp_path, variants={"p80": {"target": {"percentile": 80}}})
    assert load_studies(path, ["seed=null", "controls=null"]) == load_studies(path)
    with pytest.raises(StudyError, match=message):
        load_studies(path, [assignment])


@pytest.mark.parametrize(
    ("written", "name"), [(None, "expected-gradients"), ("shap-gradient", "shap-gradient")]
)
def test_an_option_is_added_to_a_default_or_a_bare_plugin(tmp_path, written, name):
    path = write_study(tmp_path, explainer=written, variants={"v": {"explainer": {"draws": 9}}})
    variant = load_studies(path, ["explainer.background=7"])["v"].explainer
    assert (variant.name, variant.background, variant.draws) == (name, 7, 9)


def test_a_bare_name_in_an_overlay_is_not_lost_to_its_options(tmp_path):
    path = write_study(tmp_path, explainer=None, variants={"v": {"explainer": "exact-shapley"}})
    sets = ["explainer=shap-gradient", "explainer.draws=7", "variants.v.explainer.background=9"]
    base, variant = (each.explainer for each in load_studies(path, sets).values())
    assert (base.name, base.draws) == ("shap-gradient", 7)
    assert (variant.name, variant.background) == ("exact-shapley", 9)


@pytest.mark.parametrize(
    ("sets", "second"),
    [
        (["method=swelter"], "exact-shapley"),
        (["method=paper"], "shap-gradient"),
        (["method=paper", "second_explainer.draws=9"], "shap-gradient"),
        (["method=paper", "explainer=shap-gradient"], "exact-shapley"),
    ],
)
def test_the_papers_explainer_checks_ours_but_not_itself(tmp_path, sets, second):
    path = write_study(tmp_path, explainer=None, second_explainer=None)
    assert load_studies(path, sets)["base"].second_explainer.name == second


def test_a_site_with_a_number_for_a_name_can_be_removed(tmp_path):
    path = write_study(tmp_path, sites={8410: {"lat": 45, "lon": 3}})
    assert list(load_studies(path, {"sites": {8410: None}})["base"].sites) == ["here"]


def test_controls_become_variants(tmp_path):
    studies = load_studies(write_study(tmp_path, controls=["year", "noise", "no-co2"]))
    assert studies["year"].forcing.variable == "year"
    assert studies["noise"].extras.noise
    assert studies["no-co2"].forcing is None


def test_the_resolved_study_loads_as_the_same_studies(tmp_path):
    variants = {"spi": {"land": {"use": "spi", "data": "world"}}, "bare": {"land": None}}
    studies = load_studies(write_study(tmp_path, variants=variants, controls=["detrended"]))
    resolved = tmp_path / "resolved.yaml"
    resolved.write_text(as_text(as_document(studies)))
    assert load_studies(resolved) == studies


def test_paths_are_relative_to_the_study_file(tmp_path):
    path = write_study(tmp_path, data={"own": {"use": "gridded", "path": "../data/*.nc"}})
    assert load_studies(path)["base"].data["own"].path == (tmp_path.parent / "data" / "*.nc",)


@pytest.mark.parametrize(
    ("years", "expected"),
    [
        (1990, (1990,)),
        ("1990 \N{EN DASH} 1991", (1990, 1991)),
        ([1993, "1990-1991"], (1990, 1991, 1993)),
    ],
)
def test_years_as_people_write_them(years, expected):
    assert small_study(years={"validation": years}).validation_years == expected


def test_summer_follows_the_hemisphere():
    assert small_study(target={"months": "summer"}).target.months == (6, 7, 8)
    south = small_study(target={"months": "summer"}, sites={"here": {"lat": -33}})
    assert south.target.months == (12, 1, 2)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"trainig": {}}, "unknown key 'trainig'. Did you mean 'training'"),
        ({"varients": {}}, "unknown key 'varients'. Did you mean 'variants'"),
        ({"target": {"Percentile": 9}}, "target: unknown key 'Percentile'. Did you mean 'perc"),
        ({"land": {"dayz": 3}}, "land: unknown key 'dayz'. Did you mean 'days'"),
        ({"architecture": {"use": "convnet"}}, "architecture: no .* Did you mean 'convnext'"),
        ({"years": {"train": "1980-2008"}}, "train and test overlap in 2007-2008"),
        ({"years": {"reference": "1980-2007"}}, "reference and test overlap in 2007"),
        ({"years": {"test": "2012-2007"}}, "years.test: .* Write 2007-2012"),
        ({"target": {"data": "station"}}, "target.data: 'station' is not under `data`"),
        ({"target": None}, "target: this is required"),
        ({"target": {"percentile": 0.9}}, "target.percentile: should be greater .* not 0.9"),
        ({"circulation": {"lags": [-1]}}, "circulation.lags.0: should be greater"),
        ({"sites": {"../up": {"lat": 0, "lon": 0}}}, "'../up' cannot be a name"),
        ({"name": "=1+1"}, "cannot be a name"),
        ({"name": "<script>"}, "cannot be a name"),
        ({"variants": {"v": {"sed": 1}}}, "variant v: unknown key 'sed'. Did you mean 'seed'"),
        ({"variants": {"Base": {}}}, "the name 'base' is taken"),
        ({"variants": {"v": {"lnad": None}}}, "variant v: lnad: .* Did you mean 'land'"),
        ({"variants": {"v": {"sites": {"hree": None}}}}, "sites.hree: .* Did you mean 'here'"),
        ({"kind": "forecast", "controls": ["year"]}, "this kind of study has none"),
        ({"land": {"use": None}}, "land: say which .* is meant"),
        ({"controls": ["noice"]}, "Did you mean 'noise'"),
    ],
)
def test_a_mistake_gets_one_message_naming_the_file(tmp_path, changes, message):
    path = write_study(tmp_path, **changes)
    with pytest.raises(StudyError, match=message) as caught:
        load_studies(path)
    assert str(caught.value).startswith(str(path))
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_study_saved_on_windows(tmp_path, encoding):
    clean = write_study(tmp_path, name="Córdoba")
    saved = tmp_path / "windows.yaml"
    saved.write_text(clean.read_text("utf-8"), encoding=encoding, newline="\r\n")
    assert load_studies(saved) == load_studies(clean)


BOMB = "a: &a [1, 1, 1, 1, 1, 1, 1, 1, 1]\n" + "".join(
    f"{new}: &{new} [{', '.join([f'*{old}'] * 9)}]\n"
    for old, new in zip("abcdefgh", "bcdefghi", strict=True)
)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (as_text(SMALL) + "name: again\n", "duplicate key"),
        ("data:\n\tworld: 1\n", "line 2: .* not tabs"),
        ("a: " + "[" * 5000 + "]" * 5000, "nested more than 20"),
        ("a: &a [*a]", "nested more than 20"),
        (BOMB, "expands to over"),
        ("# " + "x" * 1_000_000, "at most 1,000,000 bytes"),
        ("", "expected lines of"),
    ],
    ids=["duplicate", "tab", "deep", "endless", "aliases", "large", "empty"],
)
def test_text_that_is_not_a_study(tmp_path, text, message):
    (tmp_path / "study.yaml").write_text(text)
    with pytest.raises(StudyError, match=message):
        load_studies(tmp_path / "study.yaml")


def test_a_model_is_given_another_reanalysis_only_on_request(tmp_path, caplog):
    trained = load_studies(SMALL, {"data.world": {"use": "ncep"}})["base"]
    file = write_study(tmp_path, data={"world": {"use": "core"}})
    with pytest.raises(StudyError, match="is core, but the model was trained on ncep"):
        with_sources(trained, load_studies(file)["base"].data, file)
    assert with_data(trained, file).data["world"].name == "core"
    assert "would pass for weather" in caplog.text


def test_a_model_keeps_its_own_days_when_it_is_given_a_study_file(tmp_path):
    files = {"use": "gridded", "path": "hourly.nc"}
    trained = load_studies(SMALL, {"data.world": files | {"timezone": "UTC"}})["base"]
    silent = with_data(trained, write_study(tmp_path, data={"world": files}))
    assert silent.data["world"].timezone == "UTC"
    named = write_study(tmp_path, data={"world": files | {"timezone": "UTC-8"}})
    assert with_data(trained, named).data["world"].timezone != "UTC"


@pytest.mark.parametrize("name", ["दिल्ली", "กรุงเทพมหานคร", "São Tomé", "Hà Nội", "ශ්\u200dරී"])
def test_a_name_in_any_script_has_one_spelling(tmp_path, name):
    typed = unicodedata.normalize("NFD", name)
    path = write_study(tmp_path, name=typed, variants={typed: {"seed": 1}})
    path.write_text(path.read_text("utf-8").replace("here", typed).replace("world", typed), "utf-8")
    studies = load_studies(path, [f"sites.{name}.lat=47"])
    assert list(studies) == ["base", name]
    assert (studies[name].name, studies[name].sites[name].lat) == (name, 47)
    assert list(studies[name].data) == [studies[name].land.data] == [name]


@pytest.mark.parametrize("name", ["\u093fa", "a\u202eb", "a.\u0301b", "ก" * 21])
def test_a_name_that_is_unsafe_in_a_path_is_refused_in_any_script(tmp_path, name):
    with pytest.raises(StudyError, match="cannot be a name"):
        load_studies(write_study(tmp_path, name=name))
