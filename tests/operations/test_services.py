"""docker/: its files, and its services run as plain processes."""

import os
import re
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import httpx
import psutil
import pytest

import swelter_flows
from composing import DOCKER, PASSWORDS, SERVICES, services_in
from crashing import finished_members, tables
from growing import NAME, working_in, write_data

COMPOSE = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]


def test_ports_are_on_loopback_and_nothing_runs_as_root():
    ports = [port for service in SERVICES.values() for port in service.get("ports", ())]
    assert ports == ["127.0.0.1:5001:5001", "127.0.0.1:4200:4200"]
    lines = (DOCKER / "Dockerfile").read_text().splitlines()
    assert [line for line in lines if line.startswith("USER")] == ["USER 1000"]
    for line in (DOCKER / "Dockerfile.dockerignore").read_text().splitlines():
        assert not line.startswith("!") or (DOCKER.parent / line[1:]).exists()


def test_compose_accepts_the_file_only_with_passwords(tmp_path):
    if not shutil.which(COMPOSE[0]) or subprocess.run([*COMPOSE, "version"]).returncode:
        pytest.skip("install Docker Compose to run this test")

    def config(**variables):
        (tmp_path / "empty").touch()
        command = [*COMPOSE, "--env-file", tmp_path / "empty", "config"]
        environment = {"PATH": os.environ["PATH"], "STUDIES": str(tmp_path), **variables}
        return subprocess.run(command, cwd=DOCKER, env=environment, capture_output=True, text=True)

    assert config(**PASSWORDS).returncode == 0
    for name in PASSWORDS:
        refusal = config(**PASSWORDS | {name: ""})
        assert refusal.returncode != 0
        assert f"set {name}" in refusal.stderr


@pytest.fixture(scope="module")
def services(tmp_path_factory):
    with services_in(tmp_path_factory.mktemp("services")) as services:
        services.start_postgres()
        servers = {name: services.start(name) for name in ("mlflow", "prefect", "dask")}
        for name in ("mlflow", "prefect"):
            servers[name].until(lambda name=name: services.is_healthy(name), every=3)
        yield services


@pytest.fixture(scope="module")
def first_run(undisturbed, services):
    """A run on the services, given their logins in URLs, that loses a worker while it trains."""
    workers = [services.start("worker") for _ in range(2)]
    settings = services.environment("scheduler")
    logins = {
        "MLFLOW_TRACKING_URI": f"swelter:{settings['MLFLOW_TRACKING_PASSWORD']}",
        "PREFECT_API_URL": settings["PREFECT_API_AUTH_STRING"],
    }

    def kill_a_worker():
        workers[0].until(lambda: finished_members(services.folder / "mlruns"), every=0.1)
        for process in workers[0].family():
            process.kill()

    with working_in(services.folder), mock.patch.dict(os.environ), ThreadPoolExecutor() as thread:
        for name in ("MLFLOW_TRACKING_URI", "PREFECT_API_URL", "SWELTER_CLUSTER"):
            os.environ[name] = settings[name].replace("http://", f"http://{logins.get(name)}@")
        write_data(services.folder)
        shutil.copy(undisturbed / "study.yaml", services.folder)
        killing = thread.submit(kill_a_worker)
        outcome = swelter_flows.run("study.yaml", out="results")
        killing.result()
        yield outcome


def test_the_registry_takes_no_request_without_its_password(services):
    api = f"http://127.0.0.1:{services.ports['mlflow']}/api/2.0/mlflow/registered-models"
    for login, status in [
        (None, 401),
        (("swelter", "not-the-password"), 401),
        (("swelter", PASSWORDS["MLFLOW_PASSWORD"]), 200),
    ]:
        reply = httpx.post(f"{api}/create", json={"name": "new"}, auth=login, trust_env=False)
        assert reply.status_code == status


def standing():
    return {entry.version: entry.aliases for entry in swelter_flows.list_models()}


def test_servers_and_dask_give_the_tables_of_one_process(undisturbed, services, first_run):
    assert tables(first_run.folder) == tables(undisturbed / "results")
    assert standing() == {1: ["champion"]}
    assert not list(services.folder.rglob("*.db"))
    assert services.query("mlflow", "SELECT DISTINCT status FROM runs") == [("FINISHED",)]


def test_a_schedule_promotes_one_more_summer_and_refuses_corrupt_data(services, first_run):
    scheduler = services.start("scheduler")

    def fire():
        """Let the schedule come due until one run begins, and return what came of that."""
        begun = scheduler.output.count("Retraining")
        earlier = swelter_flows.schedule("study.yaml", "* * * * * */2").last_outcome()
        scheduler.until(lambda: scheduler.output.count("Retraining") > begun)
        schedule = swelter_flows.schedule("study.yaml", "0 3 29 2 *")
        scheduler.until(lambda: schedule.last_outcome() != earlier)
        return schedule.last_outcome()

    write_data(services.folder, "2013-09-05")
    assert "promoted" in fire()
    assert standing() == {1: ["previous"], 2: ["champion"]}

    write_data(services.folder, "2014-09-05", station=lambda d: d.assign(tasmax=d.tasmax + 900))
    assert re.search("Error: .*tasmax", fire())
    assert standing() == {1: ["previous"], 2: ["champion"]}
    assert swelter_flows.show_model(NAME)["years"]["test"] == ["2008-2013"]

    ran = """SELECT state_type::text FROM flow_run
        WHERE deployment_id IS NOT NULL AND run_count > 0 ORDER BY start_time"""
    scheduler.until(lambda: ("RUNNING",) not in services.query("prefect", ran))
    assert services.query("prefect", ran)[:2] == [("COMPLETED",), ("FAILED",)]
    scheduler.interrupt()


def test_services_listen_on_loopback_and_no_password_is_written(services, first_run):
    processes = [process for service in services.running for process in service.family()]
    listening = [
        (connection.laddr.ip, process.cmdline())
        for process in processes
        for connection in process.net_connections()
        if connection.status == psutil.CONN_LISTEN
    ]
    assert {address for address, _ in listening} == {"127.0.0.1"}, listening

    stored = [
        services.query("mlflow", "SELECT value FROM params UNION SELECT value FROM tags"),
        services.query("mlflow", "SELECT value FROM model_version_tags"),
        services.query("prefect", "SELECT message FROM flow_run_state"),
    ]
    assert "s3cret" not in repr([stored, [service.output for service in services.running]])
    files = [path for path in services.folder.rglob("*") if path.is_file()]
    assert any("artifacts" in path.parts for path in files)
    assert not [path for path in files if b"s3cret" in path.read_bytes()]
