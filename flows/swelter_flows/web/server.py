"""The server of ``swelter ui``: ``python -m swelter_flows.web.server PORT SCRATCH``.

It serves the front page, MLflow's pages and Prefect's on one port, behind one token. It makes the
token itself and tells only its parent, so that no command line or variable holds it.
"""

import json
import os
import socket
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from swelter.util.files import home
from swelter_flows.api.ui import OTHER_MLFLOW, OTHER_PREFECT
from swelter_flows.servers.process import become_server

if TYPE_CHECKING:
    from starlette.types import ASGIApp

    from swelter_flows.web.access import Access

LOOPBACK = "127.0.0.1"


def _app(access: "Access", scratch: Path) -> tuple["ASGIApp", list[str]]:
    """Return all the pages behind their guard, and the names of the servers mounted among them."""
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    from swelter.registry.store import web_app

    mounted = {}
    mlflow, prefect = os.environ.get(OTHER_MLFLOW), os.environ.get(OTHER_PREFECT)
    if not prefect and os.access(home() / "prefect", os.W_OK):  # even to read, it must write
        mounted["prefect"] = _prefect_app(base := f"{access.root}/prefect", scratch)
        prefect = base
    if not mlflow:
        mounted["mlflow"], mlflow = web_app(), f"{access.root}/mlflow"

    from swelter_flows.web.pages import Links, Site

    site = Site(Links(access.root, mlflow, prefect), scratch)
    site.front_page()  # the first visitor need not wait for its imports and templates
    guarded = access.guard(site.app(mounted))
    return TrustedHostMiddleware(guarded, [LOOPBACK, "localhost"]), list(mounted)


def _prefect_app(base: str, scratch: Path) -> "ASGIApp":
    from swelter_flows.servers.prefect import database_path
    from swelter_flows.servers.prefect_internals import create_app
    from swelter_flows.web.access import read_only

    os.environ.update(
        PREFECT_UI_ENABLED="true",
        PREFECT_UI_SERVE_BASE=base,
        PREFECT_UI_API_URL=f"{base}/api",
        PREFECT_SERVER_API_BASE_PATH=f"{base}/api",
        PREFECT_UI_STATIC_DIRECTORY=str(scratch / "prefect"),  # its files are given `base`
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS="",
    )
    return read_only(create_app(database_path(), webserver_only=True), base)


def _listen(port: int) -> socket.socket:
    """Listen on a port, or on any free one if that is taken."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError:
        return socket.create_server((LOOPBACK, 0))


def main(port: int, scratch: Path) -> None:
    """Serve until the parent is gone. Its reply is JSON: where it listens, or why it cannot."""
    reply = become_server()
    import uvicorn

    from swelter.errors import SwelterError
    from swelter_flows.web.access import Access

    access = Access()
    try:
        app, mounted = _app(access, scratch)
    except SwelterError as error:
        reply(json.dumps({"cause": error.cause, "remedy": error.remedy}))
        return
    listener = _listen(port)
    origin = f"http://{LOOPBACK}:{listener.getsockname()[1]}"
    reply(json.dumps({"origin": origin, "token": access.token, "mounted": mounted}))
    # No log of requests, as the first one holds the token.
    config = uvicorn.Config(
        app, lifespan="off", log_level="error", access_log=False, timeout_graceful_shutdown=1
    )
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    main(int(sys.argv[1]), Path(sys.argv[2]))
