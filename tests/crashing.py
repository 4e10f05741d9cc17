"""Starting the command, stopping it at a chosen moment, and auditing what it leaves.

The audit reads the files and databases itself, and not through swelter.
"""

import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import psutil

PATIENCE_SECONDS = 400
UNFINISHED = "state_type IN ('PENDING', 'RUNNING', 'CANCELLING')"


class Process:
    """A program in the background, which ends with the block, as do all that it started."""

    def __init__(self, *command, cwd, **environment):
        own = ("SWELTER_", "PREFECT_", "MLFLOW_")
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(own)}
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._family = set()
        self.popen = psutil.Popen(
            list(map(str, command)),
            cwd=cwd,
            env=inherited | environment,
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            start_new_session=True,
            # A shell's background job would hand down a deafness to Ctrl-C.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.popen.wait()
        self._log.close()

    @property
    def output(self):
        return os.pread(self._log.fileno(), 10**8, 0).decode()

    def family(self):
        """Return those still alive of the process and of all the descendants that it has had."""
        with suppress(psutil.NoSuchProcess):
            if self.popen.poll() is None:
                self._family |= {self.popen, *self.popen.children(recursive=True)}
        return [process for process in self._family if _is_alive(process)]

    def until(self, condition, every=0.2):
        """Wait for a condition, during which the process must not end."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (value := condition()):
            assert self.popen.poll() is None, self.output
            assert time.monotonic() < deadline, self.output
            time.sleep(every)
        return value

    def finish(self, status=0):
        """Wait for the end of the process and of all it started, and return what it wrote."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.family() and self.popen.poll() is None:
            assert time.monotonic() < deadline, self.output
            time.sleep(0.5)
        assert self.popen.wait() == status, self.output
        deadline = time.monotonic() + 30
        while orphans := self.family():
            assert time.monotonic() < deadline, [each.cmdline() for each in orphans]
            time.sleep(0.1)
        return self.output

    def kill(self):
        """Send SIGKILL to this process alone."""
        self.popen.suspend()  # so that it starts nothing unseen
        self.family()
        self.popen.kill()
        return self.finish(-signal.SIGKILL)

    def interrupt(self):
        """Press Ctrl-C, which a terminal sends to the whole process group."""
        self.family()
        os.killpg(self.popen.pid, signal.SIGINT)
        return self.finish(130)


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def start(*arguments, cwd, **environment):
    """Start swelter, by default with its home in ``cwd``."""
    return Process(sys.executable, "-m", "swelter_flows", *arguments, cwd=cwd, **environment)


@contextmanager
def small_disk(folder, megabytes):
    """Mount a file system of a few megabytes. Raise PermissionError where that is not allowed."""
    mount = ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "swelter", folder]
    if subprocess.run(mount, capture_output=True, check=False).returncode:
        raise PermissionError("mounting a tmpfs needs root on Linux")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


def query(database, statement):
    with closing(sqlite3.connect(f"{database.as_uri()}?mode=rw", uri=True, timeout=60)) as opened:
        return opened.execute(statement).fetchall()


def finished_tasks(home):
    """Return when each cached task finished. One that is computed again gets a new time."""
    keys = (home / "cache" / "keys").glob("[0-9a-f]" * 64)
    return {key.name: key.stat().st_mtime_ns for key in keys}


def finished_members(home):
    """Return the folders of the trained networks: members, refits and baselines."""
    return set((home / "cache" / "results").glob("*/[0-9]*/history.csv"))


def tables(results):
    """Return the bytes of each result table and NetCDF file, but for the timings."""
    files = [path for path in Path(results).rglob("*") if path.suffix in (".csv", ".nc")]
    assert files
    return {f.relative_to(results): f.read_bytes() for f in files if f.name != "timings.csv"}


def registered(home):
    """Return how many versions each name has, and its aliases."""
    return query(
        home / "mlflow.db",
        """SELECT name,
            (SELECT count(*) FROM model_versions v
             WHERE v.name = m.name AND current_stage != 'Deleted_Internal'),
            (SELECT group_concat(alias) FROM registered_model_aliases a WHERE a.name = m.name)
        FROM registered_models m ORDER BY name""",
    )


def damage(home):
    """Return all that is broken, half done or stuck in a home in which nothing runs."""
    mlflow, prefect = home / "mlflow.db", home / "prefect" / "prefect.db"
    checks = [
        (mlflow, "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'"),
        (mlflow, "SELECT name, status FROM runs WHERE status = 'RUNNING'"),
        (
            mlflow,
            """SELECT v.name, version FROM model_versions v JOIN runs ON run_id = run_uuid
            WHERE current_stage != 'Deleted_Internal'
            AND (runs.status != 'FINISHED' OR lifecycle_stage != 'active')""",
        ),
        (prefect, "SELECT * FROM pragma_integrity_check WHERE integrity_check != 'ok'"),
        (prefect, f"SELECT name, state_type FROM flow_run WHERE {UNFINISHED}"),
        (prefect, f"SELECT name, state_type FROM task_run WHERE {UNFINISHED}"),
    ]
    rows = [
        row for database, check in checks if database.exists() for row in query(database, check)
    ]
    return [*rows, *home.rglob(".partial-*"), *home.glob("cache/runs/*/*/")]
