"""Local workers: which process computes what, and how they come to be."""

import os
import subprocess
import sys
from contextlib import closing

import pytest

from swelter_flows.compute.clusters import Cluster
from swelter_flows.compute.environment import WORKER_ENVIRONMENT
from swelter_flows.compute.workers import Processes

WHO_IMPORTED = """
import sys, threading
from swelter_flows.compute.workers import Processes, computing_on, compute, compute_each
sys.modules["this_process"] = sys
if sys.argv[1] == "threaded":
    threading.Thread(target=threading.Event().wait, daemon=True).start()
workers = Processes(2)
with computing_on(workers):
    workers.start()
    has = lambda name: name in sys.modules
    print(compute(lambda: [has("this_process"), *compute_each(abs, [-1])]))
workers.close()
"""


def test_all_the_work_for_a_gpu_goes_to_one_process_of_its_own():
    with closing(Processes(2)) as workers:
        on_gpu = set(workers.compute_on_gpu([os.getpid] * 20))
        others = workers.compute([os.getpid] * 20)
    assert len(on_gpu) == 1
    assert on_gpu.isdisjoint({*others, os.getpid()})


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("queue: short", False),
        ("directives: ['--exclude=gpu01']", False),
        ("directives: ['--gres=gpu:1']", True),
        ("directives: ['-G 1']", True),
    ],
)
def test_a_login_node_goes_by_what_the_jobs_ask_for(line, expected, tmp_path):
    (file := tmp_path / "cluster.yaml").write_text(f"use: slurm\ncores: 1\nmemory: 4GB\n{line}")
    cluster = Cluster(str(file))
    assert cluster.has_gpu("auto", lambda: "auto") == expected
    assert not cluster.has_gpu("auto", lambda: "cpu")
    assert cluster.has_gpu("cuda", lambda: "cuda")


@pytest.mark.skipif(sys.platform != "linux", reason="only there are workers forked")
@pytest.mark.parametrize(
    ("environment", "threads", "is_copy"),
    [
        (WORKER_ENVIRONMENT, "alone", True),
        (WORKER_ENVIRONMENT, "threaded", False),
        ({}, "alone", False),
    ],
)
def test_workers_are_copies_only_of_a_process_that_is_set_up_and_has_no_threads(
    environment, threads, is_copy
):
    command = [sys.executable, "-c", WHO_IMPORTED, threads]
    said = subprocess.check_output(command, env=os.environ | environment, text=True, timeout=120)
    assert said.strip() == str([is_copy, 1])
