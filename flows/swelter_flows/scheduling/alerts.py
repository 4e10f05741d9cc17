"""Telling somebody that a scheduled run went wrong, by a command or a webhook of theirs."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import requests

from swelter.errors import StudyError

ANSWER_SECONDS = 30


def checked_target(target: str) -> str:
    """Return a webhook's address, or a command whose program is given by its whole path."""
    try:
        if _is_webhook(target) and urlsplit(target).hostname:
            return target
        program, *arguments = shlex.split(target)
    except ValueError:
        program = ""
    # Not through Path, which would turn ./script into a name to look up on PATH.
    if not (executable := shutil.which(os.path.expanduser(program))):  # noqa: PTH111
        raise StudyError(
            "--notify: this is neither an http(s) address nor a program that is installed.",
            "Write an address, or a command in quotes, as 'mail -s swelter me@example.org'.",
        )
    # The scheduler may be started in another folder.
    arguments = [str(Path(a).absolute()) if a.startswith(("./", "../")) else a for a in arguments]
    return shlex.join([str(Path(executable).absolute()), *arguments])


def describe_target(target: str) -> str:
    """Return the host or the program alone, as the rest may hold a secret."""
    return str(urlsplit(target).hostname) if _is_webhook(target) else shlex.split(target)[0]


def send(target: str, study: str, status: str, message: str) -> str | None:
    """Pass on a message whose first line is its reason. Return why that failed, if it did.

    A webhook is sent JSON with ``text``, ``study`` and ``status``. A command runs without a shell,
    with the text on its standard input and the others in ``SWELTER_STUDY`` and ``SWELTER_STATUS``.
    """
    text = f"swelter, {study}: {status}. {message}\n"
    try:
        if _is_webhook(target):
            content = {"text": text, "study": study, "status": status}
            reply = requests.post(
                target, json=content, timeout=ANSWER_SECONDS, allow_redirects=False
            )
            return f"HTTP status {reply.status_code}" if reply.status_code >= 300 else None
        done = subprocess.run(
            shlex.split(target),
            input=text.encode(),
            env=os.environ | {"SWELTER_STUDY": study, "SWELTER_STATUS": status},
            timeout=ANSWER_SECONDS,
            check=False,
        )
    except (OSError, ValueError, subprocess.TimeoutExpired) as error:
        return type(error).__name__  # its text would quote the address or the arguments
    return f"exit status {done.returncode}" if done.returncode else None


def _is_webhook(target: str) -> bool:
    return target.startswith(("http://", "https://"))
