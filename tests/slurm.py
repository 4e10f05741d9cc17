"""A real Slurm of one node on loopback, with its own key, ports and state."""

import getpass
import os
import shutil
import socket
import subprocess
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest

from composing import free_port
from crashing import Process

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={controller_port}
SlurmdPort={node_port}
SlurmUser={user}
SlurmdUser={user}
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000
PartitionName=short Nodes=ALL Default=YES State=UP
"""


class Slurm:
    def __init__(self, configuration):
        self.environment = {"SLURM_CONF": str(configuration)}

    def __call__(self, *command):
        """Return what one of Slurm's commands prints."""
        environment = os.environ | self.environment
        return subprocess.run(command, env=environment, capture_output=True, text=True).stdout

    def jobs(self, states="PENDING,RUNNING"):
        return self("squeue", "--noheader", "--format=%i", f"--states={states}").split()


@contextmanager
def slurm_on_loopback():
    places = os.pathsep.join([os.environ["PATH"], "/usr/sbin"])
    programs = {name: shutil.which(name, path=places) for name in ("munged", "slurmctld", "slurmd")}
    if not all(programs.values()):
        pytest.skip("install slurmctld, slurmd, slurm-client and munge to run this test")
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))  # short, for a socket
        (folder / "slurm.conf").write_text(
            CONFIGURATION.format(
                host=socket.gethostname().partition(".")[0],
                user=getpass.getuser(),
                folder=folder,
                controller_port=free_port(),
                node_port=free_port(),
            )
        )
        (folder / "munge.key").write_bytes(os.urandom(64))
        (folder / "munge.key").chmod(0o600)
        slurm = Slurm(folder / "slurm.conf")

        def start(program, *arguments):
            process = Process(programs[program], *arguments, cwd=folder, **slurm.environment)
            return stack.enter_context(process)

        files = [f"--{name}-file={folder}/munge.{name}" for name in ("key", "pid", "log", "seed")]
        munge = start(
            "munged", "--foreground", "--force", f"--socket={folder}/munge.socket", *files
        )
        munge.until((folder / "munge.socket").exists)
        start("slurmctld", "-D")
        node = start("slurmd", "-D")
        node.until(lambda: slurm("sinfo", "--noheader", "--format=%t").strip() == "idle")
        try:
            yield slurm
        finally:
            if jobs := slurm.jobs():
                slurm("scancel", *jobs)
            node.until(lambda: not slurm.jobs("PENDING,RUNNING,COMPLETING"))
