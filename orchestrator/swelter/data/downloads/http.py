"""HTTP that retries, waits when told to, and resumes a broken transfer."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import BaseHTTPResponse, Retry
from urllib3.exceptions import HTTPError as TransportError

from swelter.data.downloads import clock
from swelter.errors import DownloadError

TRIES = 6
TIMEOUT_SECONDS = (20, 300)  # to connect, and between bytes: subsetting servers are slow to start
LONGEST_WAIT_SECONDS = 3600
PASSING = frozenset({408, 429, 500, 502, 503, 504})
ABSENT = frozenset({403, 404})  # object stores answer 403 for a name that they lack
RESUMES = "What has arrived is kept, and the next try goes on from there."


class RefusedError(DownloadError):
    """A server answered with an error, for which a route may know a better remedy."""

    def __init__(self, message: str, status: int = 0, text: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.text = text


class _Patient(Retry):
    def sleep(self, response: BaseHTTPResponse | None = None) -> None:
        asked = self.get_retry_after(response) if response else None
        if asked and asked > LONGEST_WAIT_SECONDS:
            raise DownloadError(
                f"The provider asks for a pause of {asked / 3600:.1f} hours or more.",
                f"Try again after that. {RESUMES}",
            )
        clock.pause(asked or 2.0 ** len(self.history), "the provider is busy or out of reach")


def patient(
    session: requests.Session | None = None, passing: Collection[int] = PASSING
) -> requests.Session:
    """Return a session that retries on ``passing`` statuses, and honours ``Retry-After``."""
    session = session or requests.Session()
    retry = _Patient(
        total=TRIES - 1,
        connect=2,
        other=0,
        status_forcelist=passing,
        allowed_methods=None,
        raise_on_status=False,
    )
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


def shown(url: str) -> str:
    """Return an address without its login and its query, which may hold a signature."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


def brief(text: str) -> str:
    """Return the start of a server's message as one line, without markup."""
    return " ".join(re.sub(r"<[^<>]*>", " ", text[:4000]).split())[:300]


@contextmanager
def reaching(url: str) -> Iterator[None]:
    """Turn a failure of the network into one message."""
    try:
        yield
    except (requests.RequestException, TransportError) as error:
        # The library's own message quotes headers and queries, so only its kind is passed on.
        raise DownloadError(
            f"{shown(url)} cannot be reached ({type(error).__name__}).",
            "Check the network and any "
            f"proxy, or run `swelter fetch` on a machine that is online. {RESUMES}",
        ) from None


def get(session: requests.Session, url: str, **options: Any) -> requests.Response:
    """Return the reply to a GET, or raise `RefusedError`."""
    with reaching(url):
        reply = session.get(url, timeout=TIMEOUT_SECONDS, **options)
        if reply.ok:
            return reply
        status, text = reply.status_code, brief(reply.text)
    remedy = "Try again later." if status in PASSING else "Check the source's options."
    raise RefusedError(f"{shown(url)} answered {status} ({text}). {remedy} {RESUMES}", status, text)


def content(session: requests.Session, url: str) -> bytes:
    """Return what is at an address, resuming as `save` does."""
    with TemporaryDirectory() as folder:
        save(session, url, Path(folder, "content"))
        return Path(folder, "content").read_bytes()


def version_of(reply: requests.Response) -> str:
    """Return what identifies this edition of a file, as ``If-Range`` accepts it; or nothing."""
    tag = reply.headers.get("ETag", "")
    return tag if tag.startswith('"') else reply.headers.get("Last-Modified", "")


def save(
    session: requests.Session,
    url: str,
    path: Path,
    params: Mapping[str, Any] | None = None,
    unless: str = "",
) -> str | None:
    """Download to ``path``, going on from where an earlier try broke off.

    Returns
    -------
    str or None
        The file's version. None if it is still the version ``unless``, and was left alone.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    part, note = (path.with_name(f"{path.name}.{ending}") for ending in ("part", "part-version"))
    stalls = 0
    while True:
        version = note.read_text() if note.exists() and part.exists() else ""
        # Without a version, the rest might belong to another file than the start.
        held = part.stat().st_size if version else 0
        headers = {"Accept-Encoding": "identity"}
        if held:
            headers |= {"Range": f"bytes={held}-", "If-Range": version}
        elif unless:
            headers["If-None-Match" if unless.startswith('"') else "If-Modified-Since"] = unless
        try:
            reply = get(session, url, params=params, headers=headers, stream=True)
        except RefusedError as refusal:
            if not (held and refusal.status == requests.codes.range_not_satisfiable):
                raise
            part.unlink()
            continue
        with reply, reaching(url):
            if reply.status_code == requests.codes.not_modified:
                return None
            try:
                _receive(reply, part, note)
            except (requests.ConnectionError, requests.exceptions.ChunkedEncodingError):
                stalls = (
                    0 if held and part.stat().st_size > held and _resumed(reply) else stalls + 1
                )
                if stalls == TRIES:
                    raise
                clock.pause(2.0**stalls, f"the transfer from {shown(url)} broke off")
                continue
        part.replace(path)
        note.unlink()
        return version_of(reply)


def _resumed(reply: requests.Response) -> bool:
    return reply.status_code == requests.codes.partial_content


def _receive(reply: requests.Response, part: Path, note: Path) -> None:
    if reply.headers.get("Content-Type", "").startswith("text/html"):
        raise RefusedError(
            f"{shown(reply.url)} sent a web page in place of data ({brief(reply.text)}). Check "
            "whether the network wants a login, or try again later.",
            reply.status_code,
        )
    with part.open("ab" if _resumed(reply) else "wb") as stream:
        # A compressed reply is unpacked as it arrives, so its length here is no offset there.
        note.write_text("" if "Content-Encoding" in reply.headers else version_of(reply))
        for block in reply.iter_content(1 << 16):
            stream.write(block)
