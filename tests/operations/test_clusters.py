"""Choosing where to compute and which servers to use, and what is said when that fails."""

import functools
import os
import pickle
import signal
import sys
import time
import traceback
from contextlib import closing
from unittest import mock

import httpx
import psutil
import pytest
from distributed import Client, get_worker

from composing import free_port
from growing import working_in
from swelter.errors import PluginError, RegistryError, StudyError
from swelter.registry.listing import list_models
from swelter.registry.store import open_registry
from swelter_flows import cache
from swelter_flows.compute import clusters, remote, slurm
from swelter_flows.compute.clusters import choose_workers
from swelter_flows.errors import MachineError
from swelter_flows.servers.prefect import connected, prefect_server

SLURM = """
use: slurm
cores: 2
memory: 4GB
walltime: 02:00:00
queue: short
account: heat
interface: lo
directives: [--qos=test]
prologue: [export LOADED=modules]
"""
# Stand-ins for Slurm's commands, which run the job on this machine.
SBATCH = """#!/bin/sh
cp "$1" job.sh
setsid bash -c 'exec bash job.sh > mlruns/slurm/swelter-$$.err 2>&1' > /dev/null 2>&1 &
echo $! >> submitted
echo Submitted job $!
"""
SCANCEL = '#!/bin/bash\nkill -- "-$1"\necho "$1" > cancelled\n'
SQUEUE = "#!/bin/sh\nps -o pid=,stat= -p $(paste -sd, submitted) | awk '$2 !~ /Z/ {print $1}'\n"


@pytest.fixture(autouse=True)
def in_a_run(tmp_path):
    with working_in(tmp_path), mock.patch.dict(os.environ), cache.in_use():
        yield


@pytest.fixture
def stand_in_slurm(tmp_path, monkeypatch):
    files = {"sbatch": SBATCH, "scancel": SCANCEL, "squeue": SQUEUE, "slurm.yaml": SLURM}
    for name, script in files.items():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setenv("SWELTER_CLUSTER", "slurm.yaml")
    monkeypatch.setattr(slurm, "WATCH_SECONDS", 0.2)
    monkeypatch.setattr(slurm, "QUEUE_SECONDS", 0.5)


def pages_served(workers):
    """Return which of Dask's pages the cluster's scheduler and a worker of it answer."""
    (worker,) = workers.compute([lambda: get_worker().http_server.port])
    scheduler = workers._client.scheduler_info()["services"]["dashboard"]
    pages = [f"{scheduler}/info/main/logs.html", f"{scheduler}/health", f"{worker}/health"]
    replies = {page: httpx.get(f"http://127.0.0.1:{page}", trust_env=False) for page in pages}
    return [page for page in pages if replies[page].is_success]


def test_jobs_that_die_before_they_connect_end_the_run(tmp_path, stand_in_slurm):
    (tmp_path / "slurm.yaml").write_text(SLURM.replace("export LOADED=modules", "exec modul load"))
    complaint = r"(?s)ended before its workers.*modul: not found"
    with closing(choose_workers()) as workers, pytest.raises(MachineError, match=complaint):
        workers.compute([os.getpid])
    assert len((tmp_path / "submitted").read_text().split()) == 1 + slurm.RETRIES


def test_a_job_that_slurm_refuses_ends_the_run(tmp_path, stand_in_slurm):
    (tmp_path / "sbatch").write_text("#!/bin/sh\necho Invalid account >&2\nexit 1\n")
    with closing(choose_workers()) as workers, pytest.raises(MachineError, match="Invalid account"):
        workers.compute([os.getpid])


def test_a_slurm_job_starts_workers_is_replaced_and_is_cancelled(tmp_path, stand_in_slurm):
    with closing(choose_workers()) as workers:
        assert not (tmp_path / "job.sh").exists()
        assert workers.compute([functools.partial(os.getenv, "LOADED")]) == ["modules"]
        assert workers.compute([lambda: get_worker().memory_manager.memory_limit]) == [None]
        assert pages_served(workers) == []
        (job,) = workers.compute([os.getpgrp])
        time.sleep(2 * slurm.WATCH_SECONDS)
        os.killpg(job, signal.SIGKILL)  # as at its time limit
        assert workers.compute([os.getpgrp]) != [job]
    script = (tmp_path / "job.sh").read_text()
    for line in (
        "-p short",
        "-A heat",
        "--cpus-per-task=2",
        "--mem=4G",
        "-t 02:00:00",
        "--qos=test",
    ):
        assert f"#SBATCH {line}\n" in script
    assert "tls://127.0.0.1:" in script
    assert (tmp_path / "cancelled").exists()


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
