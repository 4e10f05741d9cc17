"""A command's Prefect server: ``python -m swelter_flows.servers.prefect_process DATABASE [full]``.

It prints its port once it answers, and exits when its standard input closes. It thus cannot
outlive its parent, as Prefect's own temporary server does when that is killed.
"""

import asyncio
import gc
import os
import socket
import sqlite3
import sys
import threading
import time
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock

from swelter.util.files import atomically

GRACE_SECONDS = 5


def prepare_database(database: Path) -> None:
    """Create or upgrade the database so that neither a race nor a kill can break it.

    It holds only the history of runs, so one that cannot be used is set aside for a new one.
    """
    stamp = database.with_suffix(".version")
    with FileLock(database.with_suffix(".lock")):
        current = stamp.exists() and stamp.read_text() == version("prefect")
        if database.exists() and not (_is_sound(database) and (current or _upgraded())):
            database.replace(database.with_suffix(".unusable"))
        if not database.exists():
            for pattern in (f"{database.name}-*", ".partial-*"):
                for leftover in database.parent.glob(pattern):
                    leftover.unlink()
            with atomically(database) as temporary:
                _create(temporary)
        if not current:
            with atomically(stamp) as temporary:
                temporary.write_text(version("prefect"))


def _is_sound(database: Path) -> bool:
    try:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            query = "SELECT 1 FROM sqlite_master WHERE name = 'flow_run'"
            return connection.execute(query).fetchone() is not None
    except sqlite3.OperationalError:  # a full disk or a lock is not the file's fault
        raise
    except sqlite3.DatabaseError:
        return False


def _create(database: Path) -> None:
    """Build the tables from Prefect's models. Replaying its migrations takes ten times as long."""
    import sqlalchemy
    from alembic.runtime.migration import MigrationContext
    from alembic.script import ScriptDirectory
    from prefect.server.database.orm_models import AioSqliteORMConfiguration, Base

    versions = AioSqliteORMConfiguration().versions_dir
    scripts = ScriptDirectory(str(versions.parents[1]), version_locations=[str(versions)])
    engine = sqlalchemy.create_engine(sqlalchemy.URL.create("sqlite", database=str(database)))
    with engine.begin() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode = WAL")  # switching later could be raced
        for table in Base.metadata.tables.values():
            connection.execute(sqlalchemy.schema.CreateTable(table))
            for index in table.indexes:  # one of them is declared twice
                connection.execute(sqlalchemy.schema.CreateIndex(index, if_not_exists=True))
        MigrationContext.configure(connection).stamp(scripts, "head")
    engine.dispose()


def _upgraded() -> bool:
    from prefect.server.database import provide_database_interface

    async def migrate() -> None:
        interface = provide_database_interface()
        try:
            await interface.create_db()
        finally:
            await (await interface.engine()).dispose()

    with suppress(Exception):
        asyncio.run(migrate())
        return True
    return False


def _stop_with_parent(serving: list[Any]) -> None:
    os.read(sys.stdin.fileno(), 1)
    for server in serving:
        server.should_exit = True  # it first stores the task states that it has been sent
        time.sleep(GRACE_SECONDS)
    os._exit(0)


def main(database: Path, full: bool) -> None:
    """Serve until standard input closes. Only a ``full`` server turns schedules into runs."""
    serving: list[Any] = []
    threading.Thread(target=_stop_with_parent, args=(serving,), daemon=True).start()
    gc.disable()  # start-up makes millions of objects and no garbage
    import sqlalchemy
    import uvicorn

    url = sqlalchemy.URL.create("sqlite+aiosqlite", database=str(database))
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url.render_as_string()
    from prefect.server import api
    from prefect.server.api import server

    prepare_database(database)
    # A request makes FastAPI build every router ahead of its own, so those that flows use go first.
    used = [
        each.router
        for each in (api.admin, api.csrf_token, api.events, api.flows, api.flow_runs, api.task_runs)
    ]
    others = [each for each in server.API_ROUTERS if all(each is not one for one in used)]
    server.API_ROUTERS = (*used, *others)  # type: ignore[assignment]
    app = server.create_app(ephemeral=not full)
    gc.freeze()
    gc.enable()
    listener = socket.create_server(("127.0.0.1", 0))
    serving.append(uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on")))
    print(listener.getsockname()[1], flush=True)
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # nobody reads the pipe from here on
    serving[0].run([listener])
    os._exit(0)  # taking the interpreter down in good order would add a second


if __name__ == "__main__":
    main(Path(sys.argv[1]), full="full" in sys.argv[2:])
