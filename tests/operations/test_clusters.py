"""Choosing where to compute and which servers to use, and what is said when that fails."""

import functools
import os
import pickle
import signal
import sys
import traceback
from contextlib import closing
from unittest import mock

import httpx
import psutil
import pytest
from distributed import Client, get_worker

from composing import free_port
from crashing import finished_tasks, start, tables
from growing import working_in
from slurm import slurm_on_loopback
from swelter.errors import PluginError, RegistryError, StudyError
from swelter.registry.listing import list_models
from swelter.registry.store import open_registry
from swelter.util.memory import memory_limit
from swelter_flows import cache
from swelter_flows.compute import clusters, remote, slurm
from swelter_flows.compute.clusters import choose_workers
from swelter_flows.errors import MachineError
from swelter_flows.servers.prefect import connected, prefect_server

SLURM = """
use: slurm
cores: 1
memory: 4GB
walltime: 02:00:00
queue: short
account: heat
interface: lo
directives: [--comment=trial]
prologue: [export LOADED=modules]
"""


@pytest.fixture(autouse=True)
def in_a_run(tmp_path):
    with working_in(tmp_path), mock.patch.dict(os.environ), cache.in_use():
        yield


@pytest.fixture(scope="module")
def real_slurm():
    with slurm_on_loopback() as running:
        yield running


@pytest.fixture
def cluster(real_slurm, tmp_path, monkeypatch):
    (tmp_path / "slurm.yaml").write_text(SLURM)
    monkeypatch.setenv("SLURM_CONF", real_slurm.environment["SLURM_CONF"])
    monkeypatch.setenv("SWELTER_CLUSTER", "slurm.yaml")
    monkeypatch.setattr(slurm, "WATCH_SECONDS", 0.2)
    monkeypatch.setattr(slurm, "QUEUE_SECONDS", 1)
    return real_slurm


def pages_served(workers):
    """Return which of Dask's pages the cluster's scheduler and a worker of it answer."""
    (worker,) = workers.compute([lambda: get_worker().http_server.port])
    scheduler = workers._client.scheduler_info()["services"]["dashboard"]
    pages = [f"{scheduler}/info/main/logs.html", f"{scheduler}/health", f"{worker}/health"]
    replies = {page: httpx.get(f"http://127.0.0.1:{page}", trust_env=False) for page in pages}
    return [page for page in pages if replies[page].is_success]


def test_jobs_that_die_before_they_connect_end_the_run(tmp_path, cluster):
    (tmp_path / "slurm.yaml").write_text(SLURM.replace("export LOADED=modules", "exec modul load"))
    complaint = r"(?s)ended before its workers.*modul: not found"
    with closing(choose_workers()) as workers, pytest.raises(MachineError, match=complaint):
        workers.compute([os.getpid])
    assert len(cluster.jobs("FAILED")) == 1 + slurm.RETRIES


def test_a_job_that_slurm_refuses_ends_the_run(tmp_path, cluster):
    (tmp_path / "slurm.yaml").write_text(SLURM.replace("short", "long"))
    with (
        closing(choose_workers()) as workers,
        pytest.raises(MachineError, match="nvalid partition"),
    ):
        workers.compute([os.getpid])


def test_a_job_is_as_the_file_asks_and_its_workers_know_its_memory(cluster):
    on_ctrl_c = signal.getsignal(signal.SIGINT)
    with closing(choose_workers()) as workers:
        assert not cluster.jobs()
        assert workers.compute([functools.partial(os.getenv, "LOADED")]) == ["modules"]
        assert workers.compute([lambda: get_worker().memory_manager.memory_limit]) == [None]
        assert workers.compute([memory_limit]) == [min(memory_limit(), 4 * 2**30)]
        assert pages_served(workers) == []
        (job,) = cluster.jobs()
        facts = cluster("scontrol", "show", "job", job).split()
        assert "tls://127.0.0.1:" in cluster("scontrol", "write", "batch_script", job, "-")
    assert set(facts) >= {
        *("Partition=short", "Account=heat", "CPUs/Task=1", "MinMemoryNode=4G"),
        *("TimeLimit=02:00:00", "Comment=trial"),
    }
    assert not cluster.jobs()
    assert signal.getsignal(signal.SIGINT) is on_ctrl_c


def test_the_command_outlives_a_cancelled_job_and_ctrl_c_leaves_none(
    cluster, undisturbed, tmp_path
):
    def run():
        arguments = "run", undisturbed / "study.yaml", "--out", "results", "--cluster", "slurm.yaml"
        return start(*arguments, cwd=tmp_path)

    with run() as stopped:
        stopped.until(cluster.jobs)
        assert "Traceback" not in stopped.interrupt()
    assert not cluster.jobs()
    with run() as running:
        running.until(lambda: finished_tasks(tmp_path / "mlruns"), every=0.1)
        cluster("scancel", *cluster.jobs())
        assert "A Slurm job has ended" in running.finish()
        assert "Traceback" not in running.output
    assert not cluster.jobs()
    assert tables(tmp_path / "results") == tables(undisturbed / "results")


def test_a_call_is_repeated_when_its_worker_is_killed(tmp_path):
    def die_once():
        if not (tmp_path / "died").exists():
            (tmp_path / "died").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGKILL)
        return os.getpid()

    with closing(choose_workers("local:2")) as workers:
        (survivor,) = workers.compute([die_once])
        assert pages_served(workers) == []
        on_ctrl_c = functools.partial(signal.getsignal, signal.SIGINT)
        assert workers.compute([on_ctrl_c]) == [signal.SIG_IGN]
        sockets = [*psutil.Process().net_connections(), *psutil.Process(survivor).net_connections()]
    assert {each.laddr.ip for each in sockets if each.status == psutil.CONN_LISTEN} == {"127.0.0.1"}
    assert survivor not in (os.getpid(), int((tmp_path / "died").read_text()))


def test_a_worker_with_other_files_or_code_refuses(tmp_path):
    with pytest.raises(MachineError, match="does not see"):
        remote.unpack_and_call(remote.pack(os.getpid, tmp_path / "elsewhere"))
    *places, versions, call = pickle.loads(remote.pack(os.getpid, tmp_path))
    with pytest.raises(MachineError, match="another version of torch"):
        remote.unpack_and_call(pickle.dumps((*places, versions | {"torch": "1.0"}, call)))


def test_a_scheduler_that_does_not_answer_is_named(monkeypatch):
    monkeypatch.setattr(clusters, "CONNECT_SECONDS", 0.2)
    address = f"tcp://127.0.0.1:{free_port()}"
    with closing(choose_workers(address)) as workers, pytest.raises(MachineError, match=address):
        workers.compute([os.getpid])


def test_a_notebooks_own_client_is_not_used_in_place_of_the_cluster():
    private = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with Client(processes=False, n_workers=0, **private), closing(choose_workers("local:1")) as own:
        assert own.compute([os.getpid]) != [os.getpid()]


def test_a_mistaken_cluster_is_refused(tmp_path):
    with pytest.raises(StudyError, match="not a cluster"):
        choose_workers("local:0")
    (tmp_path / "slurm.yaml").write_text(SLURM.replace("queue", "queu"))
    with pytest.raises(StudyError, match=r"slurm\.yaml.*Did you mean 'queue'"):
        choose_workers("slurm.yaml")


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "dask_jobqueue", None)
    with pytest.raises(PluginError, match=r"swelter\[cluster\]"):
        choose_workers("local")
    monkeypatch.setitem(sys.modules, "psycopg2", None)
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"postgresql+psycopg2://127.0.0.1:{free_port()}/db")
    for use in (open_registry, list_models):
        with pytest.raises(PluginError, match=r"swelter\[postgres\]"):
            use()


def open_prefect():
    with prefect_server() as server, connected(server()):
        pass


@pytest.mark.parametrize("login", ["me:s3cret", "me:s3cret%2Fencoded"])
@pytest.mark.parametrize(
    ("variable", "url", "use"),
    [
        ("MLFLOW_TRACKING_URI", "http://{}", open_registry),
        ("MLFLOW_TRACKING_URI", "http://{}", list_models),
        ("MLFLOW_TRACKING_URI", "postgresql+psycopg2://{}/mlflow", open_registry),
        ("PREFECT_API_URL", "http://{}/api", open_prefect),
        ("SWELTER_CLUSTER", "tcp://{}", choose_workers),
    ],
)
def test_a_login_stays_out_of_errors_and_logs(capfd, variable, url, use, login):
    place = f"127.0.0.1:{free_port()}"
    os.environ[variable] = url.format(f"{login}@{place}")
    with pytest.raises((RegistryError, MachineError, StudyError), match=place) as caught:
        use()
    assert "s3cret" not in "".join([*traceback.format_exception(caught.value), *capfd.readouterr()])
