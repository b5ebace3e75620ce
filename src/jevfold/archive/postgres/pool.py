"""Connections to one server: kept between transactions, and made again when they are lost."""

import atexit
import logging
import os
import re
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import ConnectionPool, PoolTimeout

from jevfold.errors import UsageError

MAX_CONNECTIONS = 8
RECONNECT_SECONDS = 5.0
_POLL_SECONDS = 0.25
# Without these, a server that has vanished from the network holds a request for many minutes.
_UNLESS_IN_URL = {
    "application_name": "jevfold",
    "connect_timeout": 5,
    "keepalives_idle": 10,
    "keepalives_interval": 5,
    "keepalives_count": 3,
    "tcp_user_timeout": 25_000,
}
# libpq would take the rest of such a password for a host or a database, and name it in errors.
_AMBIGUOUS = re.compile(r"://.*[@/?].*@", re.DOTALL)

# The caller gets every failure as an error, so the pool need not print it as well.
logging.getLogger("psycopg.pool").addHandler(logging.NullHandler())

_pools: dict[tuple[int, str], "Pool"] = {}
_pools_lock = threading.Lock()


def parameters_in(url: str) -> dict[str, Any]:
    """libpq's own errors quote the URL, so none of them is passed on."""
    if "://" in url and "\0" not in url and not _AMBIGUOUS.search(url):
        try:
            return conninfo_to_dict(url)
        except (psycopg.Error, UnicodeError):
            pass
    raise UsageError(
        "the archive's URL cannot be read. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
        "with only parameters that libpq knows. Inside a name or a password, percent-encode "
        "special characters: %40 for @, %2F for /, %3F for ?, %26 for &, %25 for %"
    )


def pool_for(url: str) -> "Pool":
    key = os.getpid(), url  # a forked process must not use its parent's connections
    with _pools_lock:
        if key not in _pools:
            _pools[key] = Pool(url)
        return _pools[key]


@atexit.register
def _close_pools() -> None:
    for (process, _), pool in _pools.items():
        if process == os.getpid():
            pool.close()


class Pool:
    def __init__(self, url: str) -> None:
        self._failure: psycopg.Error | None = None
        """Why the latest attempt to connect failed. The pool's own error says only "timed out"."""
        self._failed_at, self._down_since, self._has_connected = 0.0, 0.0, False
        pool = self

        class Connection(psycopg.Connection[Any]):
            @classmethod
            def connect(cls, *arguments: Any, **options: Any) -> "Connection":
                try:
                    connection = super().connect(*arguments, **options)
                except psycopg.Error as error:
                    if pool._failure is None:
                        pool._down_since = time.monotonic()
                    pool._failure, pool._failed_at = error, time.monotonic()
                    raise
                pool._failure, pool._has_connected = None, True
                return connection

        # Nothing is prepared, so that a pooler such as PgBouncer can stand in between.
        options = {"autocommit": True, "prepare_threshold": None, "client_encoding": "utf8"}
        self._pool: ConnectionPool[Any] = ConnectionPool(
            connection_class=Connection,
            kwargs=_UNLESS_IN_URL | parameters_in(url) | options,
            min_size=0,
            max_size=MAX_CONNECTIONS,
            reconnect_timeout=0,  # `connection` asks again, without the pool's growing pauses
            open=True,
        )

    def close(self) -> None:
        self._pool.close(timeout=0.5)

    @contextmanager
    def connection(self, patience: float) -> Iterator[psycopg.Connection[Any]]:
        """One that has just answered. A server that was there before gets time to come back."""
        connection = self._answering(patience)
        try:
            yield connection
        finally:
            self._pool.putconn(connection)

    def _answering(self, patience: float) -> psycopg.Connection[Any]:
        start = time.monotonic()
        while True:
            try:
                connection: psycopg.Connection[Any] = self._pool.getconn(_POLL_SECONDS)
            except PoolTimeout:
                waited, failure = time.monotonic() - start, self._failure
                # Counted from the outage's start, or every request in a long one would stall.
                down = start + waited - self._down_since
                may_return = self._has_connected and down < RECONNECT_SECONDS and waited < patience
                if failure and self._failed_at >= start and not may_return:
                    raise psycopg.OperationalError(str(failure)) from None
                if waited >= patience:
                    raise psycopg.OperationalError(f"no connection in {patience:g} s") from None
                continue
            try:
                ConnectionPool.check_connection(connection)
            except psycopg.Error:  # lost while it was idle: the pool discards it
                self._pool.putconn(connection)
            else:
                return connection
