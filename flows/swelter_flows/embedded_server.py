"""The Prefect server of one command: ``python -m swelter_flows.embedded_server DATABASE``.

It prints its port once it answers, and exits when its standard input closes. It thus cannot
outlive its parent, as Prefect's own temporary server does when that is killed.
"""

import asyncio
import gc
import os
import socket
import sys
import threading
from importlib.metadata import version
from pathlib import Path

from filelock import FileLock

from swelter.files import atomically


def _url(database: Path) -> str:
    return f"sqlite+aiosqlite:///{database.as_posix()}"


async def _migrate(database: Path) -> None:
    from prefect.server.database import provide_database_interface
    from prefect.settings import PREFECT_API_DATABASE_CONNECTION_URL, temporary_settings

    with temporary_settings({PREFECT_API_DATABASE_CONNECTION_URL: _url(database)}):
        interface = provide_database_interface()
        await interface.create_db()
        await (await interface.engine()).dispose()


def prepare_database(database: Path) -> None:
    """Create or upgrade the database so that neither a race nor a kill can break it."""
    database.parent.mkdir(parents=True, exist_ok=True)
    stamp = database.with_suffix(".version")
    with FileLock(database.with_suffix(".lock")):
        if not database.exists():
            with atomically(database) as temporary:
                asyncio.run(_migrate(temporary))
        elif not stamp.exists() or stamp.read_text() != version("prefect"):
            asyncio.run(_migrate(database))
        stamp.write_text(version("prefect"))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(database: Path) -> None:
    """Serve until standard input closes."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = _url(database)
    gc.disable()  # start-up makes millions of objects and no garbage
    import uvicorn
    from prefect.server.api.server import create_app

    prepare_database(database)
    app = create_app(ephemeral=True, final=True)
    gc.freeze()
    gc.enable()
    listener = socket.create_server(("127.0.0.1", 0))
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe from here on
    uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")).run([listener])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
