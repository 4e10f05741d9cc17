"""HTTP that paces its requests, outlasts outages, and resumes a broken transfer."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry
from urllib3.exceptions import HTTPError as TransportError
from urllib3.exceptions import InvalidHeader, MaxRetryError

from swelter.data.downloads import clock, retries
from swelter.data.downloads.retries import RESUMES, Backoff
from swelter.errors import DownloadError

TIMEOUT_SECONDS = (20, 300)  # to connect, and between bytes: subsetting servers are slow to start
PASSING = frozenset({408, 429, 500, 502, 503, 504})
ABSENT = frozenset({403, 404})  # object stores answer 403 for a name that they lack
BROKEN = (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError)


class RefusedError(DownloadError):
    """A server answered with an error, for which a route may know a better remedy."""

    def __init__(self, message: str, status: int = 0, text: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.text = text


class _PatientAdapter(HTTPAdapter):
    """Repeats a request. urllib3's `Retry` counts tries, not hours, and stops at the headers."""

    def __init__(self, passing: Collection[int], pace: float) -> None:
        super().__init__()
        self.passing, self.pace, self.slowest_pace = passing, pace, 4 * pace
        self.answered = retries.hosts_that_answered()
        self.next_at = 0.0

    def send(
        self, request: requests.PreparedRequest, stream: bool = False, *args: Any, **options: Any
    ) -> requests.Response:
        host, backoff = urlsplit(shown(request.url or "")).netloc, Backoff()
        while True:
            if (early := self.next_at - clock.now()) > 0:
                clock.sleep(early)
            self.next_at = clock.now() + self.pace if self.pace else 0
            try:
                reply = super().send(request, stream, *args, **options)
                if not (stream and reply.ok):
                    _ = reply.content  # read here, where a break can be retried
            except BROKEN as error:
                connected = not (error.args and isinstance(error.args[0], MaxRetryError))
                if backoff.wait(f"{host} is out of reach", self._patience(host, connected)):
                    continue
                raise
            if reply.status_code not in self.passing:
                self.answered.add(host)
                return reply
            if reply.status_code == requests.codes.too_many_requests and not backoff.tries:
                self.pace = min(2 * self.pace, self.slowest_pace)
            reason = f"{host} answered {reply.status_code}"
            if not backoff.wait(reason, self._patience(host, True), _retry_after(reply)):
                return reply

    def _patience(self, host: str, connected: bool) -> float:
        if host in self.answered:
            return retries.AFTER_FIRST_ANSWER
        return retries.BEFORE_FIRST_ANSWER if connected or self.answered else retries.BRIEFLY


def _retry_after(reply: requests.Response) -> float | None:
    with suppress(InvalidHeader):
        return Retry().get_retry_after(reply.raw)
    return None


def patient(
    session: requests.Session | None = None, passing: Collection[int] = PASSING, pace: float = 0
) -> requests.Session:
    """Return a session that tries again after a fault, and honours ``Retry-After``.

    Parameters
    ----------
    session
        One to equip, such as a provider's client has signed in with. By default a new one.
    passing
        The statuses by which the provider says that it is busy.
    pace
        The least seconds from the start of one request to that of the next. It is doubled, at
        most twice, when the provider answers 429.
    """
    session = session or requests.Session()
    adapter = _PatientAdapter(passing, pace)
    for scheme in ("http://", "https://"):
        session.mount(scheme, adapter)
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
        remedy = (
            "Other providers answer, so it is probably down: try again later."
            if retries.hosts_that_answered() - {urlsplit(shown(url)).netloc}
            else "Check the network and any proxy, or run `swelter fetch` on a machine that is "
            "online."
        )
        raise retries.UnreachableError(
            f"{shown(url)} cannot be reached ({type(error).__name__}).", f"{remedy} {RESUMES}"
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


def byte_range(
    session: requests.Session, url: str, first: int, last: int | None
) -> requests.Response:
    """Return the reply with a range of a file's bytes, ``last`` included; None for the rest."""
    headers = {"Range": f"bytes={first}-{'' if last is None else last}"}
    headers["Accept-Encoding"] = "identity"
    backoff = Backoff()
    while True:
        # As a stream, lest a server that ignores the range send gigabytes.
        with get(session, url, headers=headers, stream=True) as reply, reaching(url):
            if not _is_part(reply):
                raise DownloadError(
                    f"{shown(url)} is not served in parts.",
                    "Download what you need yourself, unpack it, and name it in `path`.",
                )
            try:
                _ = reply.content
            except BROKEN:
                if backoff.wait(f"the transfer from {shown(url)} broke off"):
                    continue
                raise
            return reply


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
    backoff = Backoff()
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
            except BROKEN:
                if held and part.stat().st_size > held and _is_part(reply):
                    backoff = Backoff()  # it got further
                if backoff.wait(f"the transfer from {shown(url)} broke off"):
                    continue
                raise
        part.replace(path)
        note.unlink()
        return version_of(reply)


def _is_part(reply: requests.Response) -> bool:
    return reply.status_code == requests.codes.partial_content


def refuse_web_page(reply: requests.Response) -> None:
    """Raise `RefusedError` if a reply that should be data is a page, as a hotel's network sends."""
    if reply.headers.get("Content-Type", "").startswith("text/html"):
        raise RefusedError(
            f"{shown(reply.url)} sent a web page in place of data ({brief(reply.text)}). Check "
            "whether the network wants a login, or try again later.",
            reply.status_code,
        )


def _receive(reply: requests.Response, part: Path, note: Path) -> None:
    refuse_web_page(reply)
    with part.open("ab" if _is_part(reply) else "wb") as stream:
        # A compressed reply is unpacked as it arrives, so its length here is no offset there.
        note.write_text("" if "Content-Encoding" in reply.headers else version_of(reply))
        for block in reply.iter_content(1 << 16):
            stream.write(block)
