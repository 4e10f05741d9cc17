"""The services of docker/compose.yaml as plain processes on loopback, with no Docker."""

import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from crashing import Process

DOCKER = Path(__file__).parents[1] / "docker"
SERVICES = YAML(typ="safe").load(DOCKER / "compose.yaml")["services"]
PASSWORDS = {
    "POSTGRES_PASSWORD": "s3cret/of@postgres",
    "MLFLOW_PASSWORD": "s3cret-of-mlflow",
    "PREFECT_PASSWORD": "s3cret-of-prefect",
}
PORTS = {"postgres": "5432", "mlflow": "5001", "prefect": "4200", "dask": "8786"}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return str(listener.getsockname()[1])


class Services:
    """Each service gets the file's command and variables, with hosts, ports and /work moved."""

    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        self.ports = {name: free_port() for name in PORTS}
        self.running = []

    def moved(self, text):
        for name, port in PORTS.items():
            text = re.sub(rf"\b{port}\b", self.ports[name], text)
            text = text.replace(f"{name}:{self.ports[name]}", f"127.0.0.1:{self.ports[name]}")
        text = re.sub(r"\$\{(\w+):\?.*?\}", lambda match: PASSWORDS[match[1]], text)
        text = text.replace("/work", str(self.folder))
        return text.replace("0.0.0.0", "127.0.0.1").replace("/settings/", f"{DOCKER}/")

    def environment(self, name):
        of_image = re.findall(r"(?:ENV|   ) ([A-Z_]+)=(\S+)", (DOCKER / "Dockerfile").read_text())
        own = SERVICES[name].get("environment", {})
        return {
            **{key: value.strip('"') for key, value in of_image},
            **{key: self.moved(value) for key, value in own.items()},
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "HOME": str(self.folder),
            "no_proxy": "127.0.0.1",
        }

    def start(self, name):
        command = map(self.moved, SERVICES[name]["command"])
        process = Process(*command, cwd=self.folder, **self.environment(name))
        self.running.append(self._stack.enter_context(process))
        return process

    def is_healthy(self, name):
        _, *check = map(self.moved, SERVICES[name]["healthcheck"]["test"])
        done = subprocess.run(check, env=self.environment(name), capture_output=True, check=False)
        return done.returncode == 0

    def start_postgres(self):
        """Do what the official image does with its variables and its start-up script."""
        found = [shutil.which("initdb"), *Path("/usr/lib/postgresql").glob("*/bin/initdb")]
        if not any(found):
            pytest.skip("install PostgreSQL to run this test")
        programs = Path(next(filter(None, found))).resolve().parent
        settings, port = self.environment("postgres"), self.ports["postgres"]
        user, password = settings["POSTGRES_USER"], settings["POSTGRES_PASSWORD"]
        folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        (folder / "password").write_text(password)
        owner = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root
        if owner:
            shutil.chown(folder, owner)

        def run(program, *arguments):
            command = [programs / program, *arguments]
            environment = {"PGDATA": "data", "PGPASSWORD": password}
            subprocess.run(command, cwd=folder, user=owner, env=environment, check=True)

        run("initdb", "-U", user, "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "-N")
        options = f"-h 127.0.0.1 -p {port} -k {folder} -F"
        run("pg_ctl", "start", "--log=log", "--options", options)
        self._stack.callback(run, "pg_ctl", "stop", "--mode=immediate")
        script = shutil.copy(DOCKER / "databases.sql", folder)
        run("psql", "-h", "127.0.0.1", "-p", port, "-U", user, "-d", "postgres", "-f", script)

    def query(self, database, statement):
        import psycopg2

        password, port = PASSWORDS["POSTGRES_PASSWORD"], self.ports["postgres"]
        connection = psycopg2.connect(
            host="127.0.0.1", port=port, dbname=database, user="swelter", password=password
        )
        with closing(connection), connection.cursor() as cursor:
            cursor.execute(statement)
            return cursor.fetchall()


@contextmanager
def services_in(folder):
    with ExitStack() as stack:
        yield Services(folder, stack)
