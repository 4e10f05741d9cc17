"""An HTTP server on this machine, with ranges, validators and planned faults."""

import hashlib
import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, unquote, urlsplit

from swelter.data.downloads import clock


@dataclass
class Call:
    method: str
    path: str
    query: dict
    headers: dict
    body: bytes


@dataclass
class Reply:
    body: bytes = b""
    status: int = 200
    headers: dict = field(default_factory=dict)
    break_after: int | None = None


def as_json(content, status=200, **headers):
    return Reply(
        json.dumps(content).encode(), status, {"Content-Type": "application/json", **headers}
    )


def as_file(call, content):
    """Serve bytes as an object store does (RFC 9110)."""
    tag = f'"{hashlib.md5(content).hexdigest()}"'
    if call.headers.get("If-None-Match") == tag:
        return Reply(status=304)
    if "Range" not in call.headers or call.headers.get("If-Range", tag) != tag:
        return Reply(content, headers={"ETag": tag})
    first, last = call.headers["Range"].removeprefix("bytes=").split("-")
    start, end = int(first), min(int(last or len(content)) + 1, len(content))
    if start >= len(content):
        return Reply(status=416)
    span = f"bytes {start}-{end - 1}/{len(content)}"
    return Reply(content[start:end], 206, {"ETag": tag, "Content-Range": span})


class Server:
    """Subclasses give `respond`. `calls` records every request, and `sent` the bytes served."""

    def __init__(self, tls=None):
        self.calls, self.faults, self.sent = [], [], 0
        self.outages, self.down_until, self.dropped = {}, 0, 0
        self.lock = threading.Lock()
        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.http.owner = self
        if tls:
            self.http.socket = tls.wrap_socket(self.http.socket, server_side=True)
        self.host = f"127.0.0.1:{self.http.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.host}"

    def __enter__(self):
        threading.Thread(target=self.http.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.stop()

    def stop(self):
        self.http.shutdown()
        self.http.server_close()

    def fail(self, fault, where="", times=1, after=0):
        """Where a path holds `where`, send a Reply instead, or break off after so many bytes."""
        self.faults += [(where, None)] * after + [(where, fault)] * times

    def go_down(self, seconds, after=0):
        """After so many more calls, drop every connection until the clock has moved on."""
        self.outages[len(self.calls) + after] = seconds

    def answer(self, call):
        with self.lock:
            if len(self.calls) in self.outages:
                self.down_until = clock.now() + self.outages.pop(len(self.calls))
            if clock.now() < self.down_until:
                self.dropped += 1
                return None
            self.calls.append(call)
            due = next((n for n, (where, _) in enumerate(self.faults) if where in call.path), None)
            fault = None if due is None else self.faults.pop(due)[1]
            if isinstance(fault, Reply):
                return fault
            reply = self.respond(call)
            reply.break_after = fault
            self.sent += len(reply.body[:fault])
            return reply


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        call = Call(self.command, unquote(url.path), dict(parse_qsl(url.query)), self.headers, body)
        reply = self.server.owner.answer(call)
        if reply is None:
            return
        self.send_response(reply.status)
        for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(reply.body[: reply.break_after])

    do_POST = do_GET  # noqa: N815

    def log_message(self, *args):
        pass


class Files(Server):
    """Serves `files`, a mapping from path to bytes."""

    def __init__(self):
        super().__init__()
        self.files = {}

    def respond(self, call):
        if call.path not in self.files:
            return Reply(b"<Error><Code>NoSuchKey</Code></Error>", 404)
        return as_file(call, self.files[call.path])
