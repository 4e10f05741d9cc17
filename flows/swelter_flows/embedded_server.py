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


async def _migrate() -> None:
    from prefect.server.database import provide_database_interface

    interface = provide_database_interface()
    await interface.create_db()
    await (await interface.engine()).dispose()


def prepare_database(database: Path) -> None:
    """Create or upgrade the database so that neither a race nor a kill can break it."""
    stamp = database.with_suffix(".version")
    with FileLock(database.with_suffix(".lock")):
        if not stamp.exists():  # whatever is there is from a first start that did not finish
            for leftover in database.parent.glob(f"{database.name}*"):
                leftover.unlink()
        elif database.exists() and stamp.read_text() == version("prefect"):
            return
        if not database.exists():
            stamp.unlink(missing_ok=True)
        asyncio.run(_migrate())
        with atomically(stamp) as temporary:
            temporary.write_text(version("prefect"))


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def main(database: Path) -> None:
    """Serve until standard input closes."""
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = f"sqlite+aiosqlite:///{database}"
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
