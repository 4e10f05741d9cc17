"""The pages' server: ``python -m swelter_flows.servers.ui_process mlflow=5000 prefect=4200``.

One process serves both. It prints their ports as JSON once they answer, and exits when its
standard input closes, so that it cannot outlive its parent.
"""

import asyncio
import gc
import json
import os
import re
import socket
import sys
import threading
from typing import Any

from swelter.util.files import home

LOOPBACK = "127.0.0.1"
# Prefect's pages ask their questions by POST and by websocket too.
QUERIES = (
    r"/api/(ui/[\w/-]+|events/count-by/\w+|\w+/(filter|count|history|paginate|lateness|out))/?"
)


def _mlflow_app(port: int) -> Any:
    from swelter.registry.pages import web_app

    return web_app()


def _prefect_app(port: int) -> Any:
    from sqlalchemy import URL

    from swelter_flows.servers.prefect_process import prepare_database

    database = home() / "prefect" / "prefect.db"
    connection = URL.create("sqlite+aiosqlite", database=str(database)).render_as_string()
    os.environ.update(
        PREFECT_SERVER_DATABASE_CONNECTION_URL=connection,
        PREFECT_UI_ENABLED="true",
        PREFECT_UI_API_URL="/api",
        PREFECT_UI_STATIC_DIRECTORY=str(home() / "prefect" / "pages"),
        PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT="false",
        # By default any site that the browser has open could call the API.
        PREFECT_SERVER_CORS_ALLOWED_ORIGINS=f"http://{LOOPBACK}:{port}",
    )
    from prefect.server.api.server import create_app
    from starlette.middleware.trustedhost import TrustedHostMiddleware

    prepare_database(database)
    app = _read_only(create_app(webserver_only=True))
    return TrustedHostMiddleware(app, [LOOPBACK, "localhost"])


def _read_only(app: Any) -> Any:
    """Refuse changes: these pages ask for no login, and schedules are run from their database."""
    from starlette.responses import JSONResponse

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        method, path = scope.get("method"), scope.get("path", "")
        if (
            scope["type"] == "lifespan"
            or method in ("GET", "HEAD")
            or (method in ("POST", None) and re.fullmatch(QUERIES, path))
        ):
            await app(scope, receive, send)
        elif method:
            await JSONResponse({"detail": "These pages only read."}, 403)(scope, receive, send)
        else:
            await send({"type": "websocket.close"})

    return guarded


def _listen(port: int) -> socket.socket:
    """Listen on a port, or on any free one if that is taken."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError:
        return socket.create_server((LOOPBACK, 0))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(wanted: dict[str, int]) -> None:
    """Serve until standard input closes."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    reply = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # the pipe is for the ports alone
    gc.disable()  # start-up makes millions of objects and no garbage
    import uvicorn

    listeners = {name: _listen(port) for name, port in wanted.items()}
    ports = {name: listener.getsockname()[1] for name, listener in listeners.items()}
    makers = {"mlflow": _mlflow_app, "prefect": _prefect_app}
    configs = {n: uvicorn.Config(makers[n](ports[n]), log_level="error") for n in listeners}
    gc.freeze()
    gc.enable()

    async def serve() -> None:
        print(json.dumps(ports), file=reply, flush=True)
        await asyncio.gather(*(uvicorn.Server(configs[n]).serve([listeners[n]]) for n in listeners))

    asyncio.run(serve())


if __name__ == "__main__":
    main({name: int(port) for name, port in (each.split("=") for each in sys.argv[1:])})
