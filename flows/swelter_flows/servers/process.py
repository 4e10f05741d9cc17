"""Child processes that never outlive their parent, and servers among them."""

import functools
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

PARENT = "SWELTER_PARENT"
GRACE_SECONDS = 8
WATCH_SECONDS = 0.3
STOP = getattr(signal, "SIGBREAK", signal.SIGTERM)
"""What asks a child to finish. On Windows, SIGTERM kills outright."""


@contextmanager
def child_process(
    module: str, *arguments: str, environment: Mapping[str, str], **streams: Any
) -> Iterator[subprocess.Popen[bytes]]:
    """Run a module until the block ends, when it gets `STOP` and a few seconds to finish.

    Ctrl-C does not reach it. The module calls `exit_with_parent`, in case this process is killed.
    """
    with subprocess.Popen(
        [sys.executable, "-Pm", module, *arguments],
        stdin=subprocess.DEVNULL,
        env={**environment, PARENT: str(os.getpid())},
        start_new_session=True,
        creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # the same, on Windows
        **streams,
    ) as process:
        try:
            yield process
        finally:
            try:
                with suppress(OSError):  # a Windows service has no console to signal through
                    process.send_signal(getattr(signal, "CTRL_BREAK_EVENT", signal.SIGTERM))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(GRACE_SECONDS)
            finally:
                process.kill()


def exit_with_parent(*, gently: bool = False) -> None:
    """Make this process exit once the one that `PARENT` names is gone, even if that was killed.

    With ``gently`` it first gets `STOP`, and a few seconds to finish.
    """
    pid = int(os.environ[PARENT])  # on Windows the direct parent is only a launcher

    def watch() -> None:
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(pid)
            while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
                time.sleep(WATCH_SECONDS)
        if gently:
            signal.raise_signal(STOP)
            time.sleep(GRACE_SECONDS)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@dataclass(frozen=True)
class Server:
    """A server in a child process, which may still be starting."""

    reply: Callable[[], str]
    """Waits for the line in which it says where it listens. Empty if it could not start."""
    wait: Callable[[], object]
    """Blocks until it has ended."""


@contextmanager
def serving(
    module: str, *arguments: str, environment: Mapping[str, str], log: Path
) -> Iterator[Server]:
    """Start a module that calls `become_server`, with its errors appended to ``log``."""
    with (
        log.open("ab") as errors,
        child_process(
            module, *arguments, environment=environment, stdout=subprocess.PIPE, stderr=errors
        ) as process,
    ):
        assert process.stdout
        read = process.stdout.readline
        yield Server(functools.cache(lambda: read().decode().strip()), process.wait)


def become_server() -> Callable[[str], None]:
    """Tie this process to `serving`, and return the function by which it says where it listens."""
    exit_with_parent(gently=True)
    pipe = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # the pipe is for that line alone
    return lambda line: print(line, file=pipe, flush=True)
