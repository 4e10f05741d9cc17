import json
import re
import shutil
import zipfile
from pathlib import Path

import mlflow
import pandas as pd
import pytest
import xarray as xr

import swelter_flows
from commanding import command, refusal
from growing import NAME, working_in
from providers.servers.loopback import Files
from swelter.errors import PluginError, RegistryError, SwelterError
from swelter.registry import archive
from swelter.registry.store import connect, tracking_uri
from swelter.saved import seal
from swelter.study.document import as_text, parse
from swelter.study.overlay import merge


@pytest.fixture(scope="module")
def bundle(one_version, tmp_path_factory):
    with working_in(one_version):
        return swelter_flows.export_model(NAME, tmp_path_factory.mktemp("sent") / "model.zip")


@pytest.fixture
def empty(tmp_path):
    (tmp_path / "other").mkdir()
    with working_in(tmp_path / "other") as folder:
        yield folder


def edited(bundle, name, old, new):
    """Return a bundle as someone would leave it who changed a file and made its digests right."""
    shutil.unpack_archive(bundle, folder := Path("edited"))
    text = (folder / name).read_text()
    assert old in text
    (folder / name).write_text(text.replace(old, new))
    for sealed in (folder / "results" / "ensemble", folder):
        facts = json.loads((sealed / "manifest.json").read_text())
        seal(sealed, **{key: facts[key] for key in facts.keys() - {"format", "files"}})
    return shutil.make_archive("edited", "zip", folder)


def test_a_bundle_predicts_on_an_empty_home(one_version, bundle, empty, monkeypatch):
    (model,) = swelter_flows.import_model(bundle)
    assert (model.name, model.alias) == (NAME, "champion")
    assert not swelter_flows.import_model(bundle)[0].new
    found, shown = swelter_flows.predict(NAME), swelter_flows.show_model(NAME)
    assert len(connect().search_model_versions()) == 1 + 2 + 3
    assert shown["lineage"]["imported_from"] == "model.zip"
    monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
    member = mlflow.pyfunc.load_model(f"models:/{NAME}.members/1")
    assert member.predict(None).probability.iloc[-1] == pytest.approx(found.probability[0])
    assert zipfile.is_zipfile(swelter_flows.export_model(NAME))
    monkeypatch.delenv("MLFLOW_TRACKING_URI")

    with working_in(one_version):
        pd.testing.assert_frame_equal(found, swelter_flows.predict(NAME))
        original = swelter_flows.show_model(NAME)
    for key in ("scores", "skill", "shares", "years", "members"):
        assert shown[key] == original[key]


@pytest.mark.parametrize(
    ("kind", "table", "column"),
    [
        ("attribution", "days", "tasmax"),
        ("forecast", "forecasts", "observed_temperature"),
        ("extremes", "years", "value"),
    ],
)
def test_observations_are_left_out_unless_asked_for(empty, kind, table, column):
    stored = Path(__file__).with_name("stored") / "format-2" / f"{kind}.zip"
    name = swelter_flows.import_model(stored)[0].name
    for option, path in (((), "bare"), (("--with-data",), "whole")):
        command("models", "export", name, "--out", f"{path}.zip", *option)
        shutil.unpack_archive(f"{path}.zip", path)
    observed = pd.read_csv(f"whole/results/{table}.csv", dtype=str)[column].dropna()
    for path in Path("bare").rglob("*.csv"):
        assert observed.isin(pd.read_csv(path, dtype=str).stack()).mean() < 0.2, path
    for path in Path("bare").rglob("*.nc"):
        assert not {"degrees", "local_anomaly", "observed"} & set(xr.load_dataset(path)), path
    (elsewhere := empty / "elsewhere").mkdir()
    with working_in(elsewhere):
        swelter_flows.import_model(empty / "bare.zip")
        assert name in command("models", "show", name)
        assert zipfile.is_zipfile(swelter_flows.export_model(name))


def test_a_champion_without_its_observations_is_compared_but_not_retrained(bundle, trained):
    swelter_flows.promote(swelter_flows.import_model(bundle)[0].reference)
    assert swelter_flows.compare([f"{NAME}/1", f"{NAME}/2"]).report.exists()
    assert "without its observations" in refusal("retrain", "study.yaml", "--set", "seed=1")


def test_an_import_replaces_no_champion(bundle, trained):
    assert [(m.version, m.alias) for m in swelter_flows.import_model(bundle)] == [(2, "challenger")]


def test_the_methods_state_the_results_and_every_citation_is_listed(one_version, bundle):
    with zipfile.ZipFile(bundle) as contents:
        methods, cited = (contents.read(name).decode() for name in ("methods.md", "citations.bib"))
        assert {"results/provenance.json", "results/report.html"} <= set(contents.namelist())
    share = pd.read_csv(one_version / "results/small/shares.csv").iloc[0]
    assert f"circulation {share.share:.1f}% ({share.low:.1f} to {share.high:.1f})" in methods
    assert "552 test days of 2007-2012" in methods
    assert re.findall(r"(\d{4})\)", methods) == re.findall(r"year = \{(\d{4})\}", cited)


@pytest.mark.parametrize(
    "name",
    [
        "../outside.csv",
        "results/../../outside.csv",
        "{tmp}/outside.csv",
        "results\\..\\outside.csv",
        "results/ensemble/MLmodel",
        "results/ensemble/code/loader.py",
        "results/ensemble/model.pkl",
    ],
)
def test_only_data_files_under_plain_names_are_unpacked(bundle, tmp_path, name):
    with zipfile.ZipFile(shutil.copy(bundle, tmp_path / "odd.zip"), "a") as contents:
        contents.writestr(name.format(tmp=tmp_path), "x")
    (folder := tmp_path / "into").mkdir()
    with pytest.raises(RegistryError, match="holds only data files"):
        archive.unpack(tmp_path / "odd.zip", folder)
    assert sorted(tmp_path.rglob("*")) == [folder, tmp_path / "odd.zip"]


def test_damaged_and_oversized_bundles_register_nothing(bundle, empty, monkeypatch):
    Path("cut.zip").write_bytes(bundle.read_bytes()[:-1000])
    shutil.unpack_archive(bundle, "changed")
    Path("changed/results/shares.csv").write_text("share\n100\n")
    for path, complaint in {
        "none.zip": "No such file",
        "cut.zip": "is damaged",
        shutil.make_archive(
            "changed", "zip", "changed"
        ): "zip: results/shares.csv is missing or dam",
    }.items():
        with pytest.raises(RegistryError, match=complaint):
            swelter_flows.import_model(path)
    monkeypatch.setattr(archive, "MAX_BYTES", 100_000)
    with pytest.raises(RegistryError, match="the limits are"):
        swelter_flows.import_model(bundle)
    assert swelter_flows.list_models() == []


@pytest.mark.parametrize(
    ("file", "old", "new", "error", "complaint"),
    [
        ("bundle.json", '"ensemble": [', '"../ensemble": [', RegistryError, "pattern"),
        ("bundle.json", f'"{NAME}"', '"yours.here.base"', RegistryError, "outside small"),
        ("results/ensemble/manifest.json", '"ensemble"', '"os:getcwd"', RegistryError, "no loader"),
        ("results/ensemble/manifest.json", '"logistic"', '"theirs"', PluginError, "Install the"),
        ("results/ensemble/manifest.json", '"base"', '"=1+1"', RegistryError, "another model"),
    ],
)
def test_a_bundle_names_neither_code_nor_other_models(
    bundle, empty, file, old, new, error, complaint
):
    with pytest.raises(error, match=complaint):
        swelter_flows.import_model(edited(bundle, file, old, new))
    assert swelter_flows.list_models() == []


def test_an_imported_model_says_what_it_reads_and_downloads_nothing(
    one_version, bundle, empty, logged, monkeypatch
):
    with zipfile.ZipFile(bundle) as contents, Files() as sender:
        text = contents.read("results/ensemble/study.yaml").decode()
        changes = {"data": {"co2": {"use": "mauna-loa", "url": sender.url}}}
        theirs = merge(parse(text, "study"), changes | {"forcing": {"data": "co2"}})
        swelter_flows.import_model(
            edited(bundle, "results/ensemble/study.yaml", text, as_text(theirs))
        )
        monkeypatch.setenv("MLFLOW_TRACKING_URI", tracking_uri())
        for use in (
            lambda: mlflow.pyfunc.load_model(f"models:/{NAME}@champion").predict(None),
            lambda: swelter_flows.predict(NAME),
            lambda: swelter_flows.load_model(NAME).predict(trust_data=True),
            lambda: swelter_flows.event(NAME, "2010-07-01", "2010-07-03"),
        ):
            with pytest.raises(RegistryError, match="came in a bundle, and would download"):
                use()
    assert not sender.calls
    assert str(one_version / "fields.nc") in logged.text
    own = {"co2": xr.load_dataset(one_version / "station.nc")}
    assert len(swelter_flows.predict(NAME, data=own)) == 1


def test_an_archive_cannot_pass_for_a_data_file(bundle, tmp_path):
    with zipfile.ZipFile(shutil.copy(bundle, tmp_path / "odd.zip"), "a") as contents:
        contents.writestr("results/fields.nc", bundle.read_bytes())
    with pytest.raises(RegistryError, match="an archive itself"):
        archive.unpack(tmp_path / "odd.zip", tmp_path)


def test_a_study_in_a_bundle_builds_no_python_object(bundle, empty):
    call = "!!python/object/apply:os.mkdir [made]"
    path = edited(bundle, "results/ensemble/study.yaml", "name: small", f"name: {call}")
    with pytest.raises(SwelterError, match="python/object"):
        swelter_flows.import_model(path)
    assert not Path("made").exists()


def test_damaged_shap_values_of_a_member_are_not_exported(trained):
    (path,) = trained.glob("mlruns/artifacts/*/artifacts/shap/0.nc")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(RegistryError, match=r"shap/1: .* is missing or damaged"):
        swelter_flows.export_model(NAME)
    assert not list(trained.glob("*.zip"))
