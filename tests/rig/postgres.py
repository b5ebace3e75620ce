"""A real PostgreSQL server, on loopback, in a folder of its own."""

import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import psycopg

PASSWORD = "s3cr3t-w0rd"


def _programs() -> Path:
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    initdb = shutil.which("initdb") or (debian and debian[-1])
    if not initdb:
        raise RuntimeError("install PostgreSQL's server: these tests start one")
    return Path(initdb).resolve().parent


class Postgres:
    """Use it in a `with` block. `settings` are the server's."""

    def __init__(self, **settings: object) -> None:
        self._settings = {"fsync": "off", "unix_socket_directories": ""} | settings
        # The server refuses to run as root.
        self._user = "nobody" if os.name == "posix" and os.geteuid() == 0 else None
        self._folder = Path(tempfile.mkdtemp(prefix="jevfold-postgres-"))
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.url = self.url_for("owner")

    def __enter__(self) -> "Postgres":
        (self._folder / "password").write_text(PASSWORD)
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "-U", "owner", "-A", "scram-sha-256", "--pwfile=password", "--no-sync")
        settings = self._settings | {"port": self.port, "listen_addresses": "127.0.0.1"}
        with (self._folder / "data" / "postgresql.conf").open("a") as file:
            file.writelines(f"{name} = '{value}'\n" for name, value in settings.items())
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self._folder / "data" / "postmaster.pid").exists():
            self.stop("immediate")
        shutil.rmtree(self._folder)

    def url_for(self, role: str, password: str = PASSWORD) -> str:
        return f"postgresql://{role}:{password}@127.0.0.1:{self.port}/postgres"

    def start(self) -> None:
        self._run("pg_ctl", "start", "--wait", "--log=log")

    def stop(self, mode: str = "fast") -> None:
        """`immediate` is a crash: the next start has to recover."""
        self._run("pg_ctl", "stop", "--wait", "--mode", mode)

    def sql(self, statement: str) -> list[tuple]:
        with psycopg.connect(self.url, autocommit=True) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def empty(self) -> None:
        self.sql("DROP SCHEMA IF EXISTS jevfold CASCADE")

    def _run(self, program: str, *arguments: str) -> None:
        subprocess.run(
            [_programs() / program, *arguments, "-D", "data"],
            cwd=self._folder,
            env=os.environ | {"LC_ALL": "C"},
            user=self._user,
            stdout=subprocess.DEVNULL,
            check=True,
        )
