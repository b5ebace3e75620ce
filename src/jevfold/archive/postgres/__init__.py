"""The archive in a PostgreSQL database, for replicas that share it."""

from types import EllipsisType

from jevfold.archive.store import Store
from jevfold.errors import require_extra

SCHEMES = ("postgresql", "postgres")


class PostgresArchive(Store):
    """The archive at a `postgresql://` URL, in the schema `jevfold`, which the first write makes.

    Making one connects to nothing, and all that have the same URL share a pool of connections.
    The other arguments are those of `SqliteArchive`.
    """

    def __init__(
        self,
        url: str,
        *,
        idle_days: float | EllipsisType | None = ...,
        max_bytes: int | EllipsisType | None = ...,
        read_only: bool = False,
    ) -> None:
        require_extra("a PostgreSQL archive", "postgres", "psycopg", "psycopg_pool")
        from jevfold.archive.postgres.database import PostgresDatabase

        super().__init__(PostgresDatabase(url, read_only), idle_days=idle_days, max_bytes=max_bytes)

    def __repr__(self) -> str:
        return f"PostgresArchive({self.location!r})"
