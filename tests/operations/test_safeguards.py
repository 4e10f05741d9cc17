"""What a run must not lose, mix up or hide, tried on a kind of study that takes no time."""

import os
import re
import shutil
import sys
import time
from pathlib import Path

import pytest

import swelter
from swelter.errors import DataError, StudyError, SwelterError
from swelter.kinds import kind_named
from swelter.provenance import installed_version
from swelter.tables import case_columns, day, number, schema
from swelter_flows import cache
from swelter_flows.api import run as running
from swelter_flows.engine.stages import Reading
from swelter_flows.servers.prefect import connected

pytestmark = pytest.mark.usefixtures("blank_figures")


def mean_of(results):
    return results.table("means")["mean"].item()


def test_a_file_that_is_written_during_a_run_is_never_cached_as_another(toy, monkeypatch):
    original, read = Path("station.csv").read_text(), Reading.read

    def write_and_read(reading):
        Path(file).write_text("date,tx\n2003-08-03,40\n2003-08-04,40\n")
        return read(reading)

    for file in ("station.csv", "station-2.csv"):  # the second is new to the glob
        with monkeypatch.context() as patch:
            patch.setattr(Reading, "read", write_and_read)
            with pytest.raises(DataError, match=r"station.*\.csv changed during the run"):
                swelter.run(toy)
        Path(file).unlink()
        Path("station.csv").write_text(original)
    assert mean_of(swelter.run(toy)) == 31


def test_one_name_and_one_folder_belong_to_one_study(toy):
    swelter.run(toy)
    with pytest.raises(StudyError, match="holds the results of the study 'toy'"):
        swelter.run(toy, {"name": "other"}, out="results/toy")
    swelter.check(twin := Path(shutil.copy(toy, "copy.yaml")))

    twin.write_text(toy.read_text().replace("46.5", "40"))
    for use in (
        swelter.check,
        swelter.run,
        swelter.retrain,
        lambda s: swelter.schedule(s, "@daily"),
    ):
        with pytest.raises(StudyError, match=r"the name 'toy' belongs to .*study\.yaml"):
            use(twin)
    toy.unlink()
    assert [model.alias for model in swelter.run(twin).models] == ["challenger"]


def test_the_report_is_stored_once_however_many_variants_share_it(toy, empty_registry, monkeypatch):
    import toy_kind

    def large_page(page, path):  # a real report has some figures for each variant
        path.write_bytes(bytes(100_000 * len(page.sections[0].blocks)))

    monkeypatch.setattr(toy_kind, "write_page", large_page)
    sizes = []
    for count in (1, 10):
        monkeypatch.setenv("SWELTER_HOME", shutil.copytree(empty_registry, f"home-{count}"))
        swelter.run(toy, {"variants": {f"v{n}": {"seed": n} for n in range(1, count)}})
        files = [path for path in Path(f"home-{count}/artifacts").rglob("*") if path.is_file()]
        assert sum(path.name == "report.html" for path in files) == 1
        sizes.append(sum(path.stat().st_size for path in files))
    assert sizes[1] < 12 * sizes[0]


def test_a_later_report_replaces_the_stored_one_unless_that_covers_more_or_is_pinned(toy):
    def stored():
        return Path(swelter.show_model("toy.here.base")["study_folder"], "study.yaml").read_text()

    swelter.run(toy)
    swelter.run(toy, {"variants": {"wider": {"seed": 1}}})
    assert "wider" in stored()
    assert len(list(Path("mlruns/artifacts").rglob("report.html"))) == 1
    swelter.run(toy)
    assert "wider" in stored()
    swelter.pin("toy.here.base")
    swelter.run(toy, {"variants": {"later": {"seed": 2}}})
    assert "wider" in stored()


def test_prefect_names_the_site_that_a_run_lost_and_why(toy):
    Path("bad.csv").write_text("date,tx\n2003-08-01,300\n2003-08-02,32\n")
    with pytest.raises(swelter.IncompleteError):
        swelter.run(toy, {"name": "lossy", "variants.typo.data.station.path": "bad.csv"})
    with connected(os.environ["PREFECT_API_URL"]):
        from prefect import get_client

        with get_client(sync_client=True) as client:
            (run,) = (each for each in client.read_flow_runs() if each.name.startswith("lossy"))
            for _ in range(100):  # the server stores task states in batches
                tasks = [t for t in client.read_task_runs() if t.flow_run_id == run.id]
                if failed := [task for task in tasks if task.state.is_failed()]:
                    break
                time.sleep(0.2)
    assert run.state.is_failed()
    assert re.search(r"here \(typo\): .*tasmax is 300", run.state.message)
    assert [task.name for task in failed] == ["average: here (typo)"]
    assert "tasmax is 300" in failed[0].state.message


def test_prefect_has_the_stages_as_a_graph_under_the_studys_tag(toy):
    swelter.run(toy, {"name": "drawn"})
    with connected(os.environ["PREFECT_API_URL"]):
        from prefect import get_client
        from prefect.client.schemas.filters import FlowRunFilter

        with get_client(sync_client=True) as client:
            tagged = FlowRunFilter(tags={"all_": ["study:drawn"]})
            (run,) = client.read_flow_runs(flow_run_filter=tagged)
            for _ in range(100):  # the server stores task states in batches
                tasks = client.read_task_runs(flow_run_filter=tagged)
                names = {task.id: task.name.partition(":")[0] for task in tasks}
                if "register" in names.values():
                    break
                time.sleep(0.2)
    arrows = {(names[each.id], names[t.id]) for t in tasks for each in t.task_inputs["work"]}
    assert run.name.startswith("drawn")
    assert arrows >= {("average", "report"), ("report", "publish"), ("report", "register")}


def test_a_task_of_many_calls_loses_only_the_case_that_fails(toy, monkeypatch):
    monkeypatch.setattr("swelter_flows.engine.flow.MAX_TASKS", 1)
    monkeypatch.setattr("swelter_flows.engine.flow.TASKS_PER_THREAD", 1)
    Path("bad.csv").write_text("date,tx\n2003-08-01,300\n2003-08-02,32\n")
    Path("hot.csv").write_text("date,tx\n2003-08-01,40\n2003-08-02,42\n")
    with pytest.raises(swelter.IncompleteError) as caught:
        swelter.run(toy, {f"variants.{v}.data.station.path": f"{v}.csv" for v in ("bad", "hot")})
    assert list(caught.value.outcome.failures) == [("here", "bad")]
    assert caught.value.outcome.table("means")["mean"].tolist() == [31, 41]


def test_a_new_library_repeats_only_the_stages_that_used_it(toy, monkeypatch):
    def repeated_after_upgrading(library):
        with monkeypatch.context() as patch:
            patch.setattr(
                cache, "installed_version", lambda n: "99" if n == library else installed_version(n)
            )
            computed = swelter.run(toy).computed
        return {stage for stage in ("average", "report") if computed[stage]}

    swelter.run(toy)
    assert repeated_after_upgrading("timm") == set()
    assert repeated_after_upgrading("numpy") == {"average", "report"}


def test_a_table_that_does_not_fit_its_schema_replaces_nothing(toy, monkeypatch):
    first = swelter.run(toy)
    Path("station.csv").write_text("date,tx\n2003-08-01,40\n2003-08-02,42\n")
    columns = case_columns("site") | {"first": day("A day"), "last": day("A day")}
    for schemas, complaint in [
        ({"others": schema("", columns)}, r"means\.csv has no schema"),
        ({"means": schema("", columns)}, r"means\.csv does not fit.*mean"),
        ({"means": schema("", columns | {"mean": number("", high=35)})}, r"mean: less.*35.*41"),
    ]:
        monkeypatch.setattr(type(kind_named("mean")), "schemas", schemas)
        with pytest.raises(SwelterError, match=complaint):
            swelter.run(toy)
        assert mean_of(first) == 31
    assert all(kind_named(name).schemas for name in ("attribution", "extremes", "forecast"))


def test_a_check_and_an_unchanged_run_need_no_server_and_no_registry(toy, monkeypatch):
    first = swelter.run(toy)
    monkeypatch.setattr(running, "prefect_server", None)
    monkeypatch.setitem(sys.modules, "prefect", None)
    monkeypatch.setitem(sys.modules, "mlflow", None)
    assert swelter.check(toy).descriptions
    again = swelter.run(toy, out="again")
    assert (mean_of(again), again.models[0].run_id) == (31, first.models[0].run_id)
    assert not again.models[0].new
