"""A PostgreSQL server of its own, in a temporary folder, for a test or a benchmark."""

import os
import shutil
import socket
import subprocess
import tempfile
from itertools import count
from pathlib import Path
from typing import Any, Self

import psycopg

PASSWORD = "wisteria-1987"
_AS_USER = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # PostgreSQL refuses to run as root


def is_installed() -> bool:
    """Whether the PATH has a PostgreSQL server with pgvector."""
    if not (shutil.which("initdb") and shutil.which("pg_config")):
        return False
    shared = subprocess.run(["pg_config", "--sharedir"], capture_output=True, text=True).stdout.strip()
    return Path(shared, "extension", "vector.control").exists()


class Cluster:
    def __init__(self, **settings: str) -> None:
        self.folder, self._numbers = Path(tempfile.mkdtemp(prefix="ltm-postgres-")), count()
        (self.folder / "password").write_text(PASSWORD)
        for path in (self.folder, self.folder / "password") if _AS_USER else ():
            shutil.chown(path, str(_AS_USER))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self._run("initdb", *"-U ltm --pwfile password -A scram-sha-256 -E UTF8 --no-locale --no-sync".split())
        settings |= {"port": str(self.port), "listen_addresses": "127.0.0.1", "unix_socket_directories": ""}
        with (self.folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if (self.folder / "data" / "postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)

    def start(self) -> None:
        self._run("pg_ctl", "start", "--wait", "--timeout", "600", "--log", "log")

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next start has to recover."""
        self._run("pg_ctl", "stop", "--wait", "--mode", "immediate")

    def url(self, database: str) -> str:
        return f"postgresql://ltm:{PASSWORD}@127.0.0.1:{self.port}/{database}"

    def new_database(self, options: str = "") -> str:
        name = f"memory{next(self._numbers)}"
        run_sql(self.url("postgres"), f"CREATE DATABASE {name} {options}")
        return self.url(name)

    def _run(self, program: str, *arguments: str) -> None:
        command = [program, "-D", "data", *arguments]
        done = subprocess.run(command, cwd=self.folder, user=_AS_USER, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr


def run_sql(url: str, statement: str) -> list[Any]:
    with psycopg.connect(url, autocommit=True) as db:
        cursor = db.execute(statement)
        return cursor.fetchall() if cursor.description else []
