"""The verdict cache: every final verdict, on disk before its worker asks for another."""

import asyncio
import os
import secrets
import sqlite3
import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import anyio
import msgspec

from vcheck.manifests.checker import Verdict
from vcheck.manifests.errors import StoreError

# The first format kept one sum per checker. A cache's first verdict names it, and its copies alike.
_FIRST_FORMATS_SPENDING = """
    SELECT 'since ' || IFNULL((SELECT created FROM verdicts ORDER BY rowid LIMIT 1), 0), checker, usd
    FROM spend"""

# One entry per format version; a cache is brought up to date by the entries it lacks.
MIGRATIONS = [
    (
        """CREATE TABLE verdicts (checker TEXT NOT NULL, input BLOB NOT NULL, repeat INTEGER NOT NULL,
           created REAL NOT NULL, verdict BLOB NOT NULL, UNIQUE (checker, input, repeat))""",
        "CREATE TABLE spend (checker TEXT PRIMARY KEY, usd REAL NOT NULL)",
        "CREATE TABLE refreshes (scope TEXT PRIMARY KEY, since REAL NOT NULL)",
    ),
    (
        # By run, so that a merge can tell what it has counted already.
        """CREATE TABLE spending (run TEXT NOT NULL, checker TEXT NOT NULL, usd REAL NOT NULL,
           PRIMARY KEY (run, checker))""",
        f"INSERT INTO spending {_FIRST_FORMATS_SPENDING}",
        "DROP TABLE spend",
    ),
]
BUSY_SECONDS = 60
GATHER_SECONDS = 0.004
MAX_SQL_VARIABLES = 900
MERGED_AT_ONCE = 50_000
REFRESH_RESUMES_FOR_SECONDS = 3 * 24 * 3600

_decoder = msgspec.json.Decoder(Verdict)


class Cache:
    """Verdicts by the checker's hash, a hash of its input, and the repeat number."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._run = secrets.token_hex(8)
        self._rows: list[tuple[str, bytes, int, float, bytes]] = []
        self._spent: defaultdict[str, float] = defaultdict(float)
        self._next_commit: anyio.Event | None = None
        self._failure: StoreError | None = None
        with _guard(self._path):
            # Replies can quote the user's text. SQLite gives its side files the same mode.
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
            self._db = sqlite3.connect(path, timeout=BUSY_SECONDS, isolation_level=None)
            self._db.execute("PRAGMA journal_mode = WAL")
            # A commit then outlives a killed process without waiting for the disk.
            self._db.execute("PRAGMA synchronous = NORMAL")
            self._migrate()

    def find(self, checker: str, inputs: Sequence[bytes], repeat: int, since: float) -> dict[bytes, Verdict]:
        """The known verdicts among `inputs` that are no older than `since`."""
        found = {}
        with _guard(self._path):
            for start in range(0, len(inputs), MAX_SQL_VARIABLES):
                some = inputs[start : start + MAX_SQL_VARIABLES]
                rows = self._db.execute(
                    "SELECT input, verdict FROM verdicts WHERE checker = ? AND repeat = ? AND created >= ?"
                    f" AND input IN ({','.join('?' * len(some))})",
                    (checker, repeat, since, *some),
                )
                found.update({key: _decoder.decode(verdict) for key, verdict in rows})
        return found

    def add(self, checker: str, key: bytes, repeat: int, verdict: Verdict) -> None:
        """Note a final verdict for the next commit."""
        self._rows.append((checker, key, repeat, time.time(), msgspec.json.encode(verdict)))

    def add_spending(self, checker: str, usd: float) -> None:
        self._spent[checker] += usd

    async def committed(self, *, alone: bool) -> None:
        """Wait until all that was added is on disk. A worker not `alone` lets others join the commit."""
        if self._next_commit is None:
            self._next_commit = anyio.Event()
            delay = 0 if alone else GATHER_SECONDS
            asyncio.get_running_loop().call_later(delay, self._commit_group, self._next_commit)
        await self._next_commit.wait()
        if self._failure:
            raise self._failure

    def total_spend(self) -> float:
        with _guard(self._path):
            return float(self._db.execute("SELECT TOTAL(usd) FROM spending").fetchone()[0])

    def absorb(self, path: Path) -> None:
        """Take in a cache, which is only read. Of two verdicts the later stays; no cost counts twice."""
        # Without `immutable` SQLite would leave side files there. With it, it would overlook a log.
        mode = "mode=ro" if Path(f"{path}-wal").exists() else "immutable=1"
        with _guard(path), closing(sqlite3.connect(f"{path.resolve().as_uri()}?{mode}", uri=True)) as other:
            first_format = _version(other, path) == 1
            spending = other.execute(_FIRST_FORMATS_SPENDING if first_format else "SELECT * FROM spending")
            self._write(
                "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT DO UPDATE "
                "SET usd = MAX(usd, excluded.usd)",
                spending.fetchall(),
            )
            # In the index's order, or a large one would be written all over for every commit.
            verdicts = other.execute("SELECT * FROM verdicts ORDER BY checker, input, repeat")
            while rows := verdicts.fetchmany(MERGED_AT_ONCE):
                self._write(
                    "INSERT INTO verdicts VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET created = "
                    "excluded.created, verdict = excluded.verdict WHERE excluded.created > created",
                    rows,
                )

    def refresh_cutoff(self, scope: str, *, requested: bool) -> float:
        """The age limit on verdicts. That of an unfinished refresh stands, so that a rerun continues it."""
        with _guard(self._path):
            found = self._db.execute("SELECT since FROM refreshes WHERE scope = ?", (scope,)).fetchone()
        since, now = float(found[0]) if found else 0.0, time.time()
        return now if requested and now - since > REFRESH_RESUMES_FOR_SECONDS else since

    def set_refresh_cutoff(self, scope: str, since: float) -> None:
        """0 ends the refresh."""
        with _guard(self._path):
            if since:
                self._db.execute("REPLACE INTO refreshes VALUES (?, ?)", (scope, since))
            else:
                self._db.execute("DELETE FROM refreshes WHERE scope = ?", (scope,))

    def close(self) -> None:
        # Something is left only if the run is failing already, and that error is the one to show.
        with suppress(StoreError):
            self._commit()
        self._db.close()

    def _commit_group(self, done: anyio.Event) -> None:
        self._next_commit = None
        try:
            self._commit()
        except StoreError as error:
            self._failure = error
        done.set()

    def _commit(self) -> None:
        if not self._rows and not self._spent:
            return
        with _guard(self._path), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany("REPLACE INTO verdicts VALUES (?, ?, ?, ?, ?)", self._rows)
            self._db.executemany(
                "INSERT INTO spending VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET usd = usd + excluded.usd",
                [(self._run, checker, usd) for checker, usd in self._spent.items()],
            )
        self._rows.clear()
        self._spent.clear()

    def _write(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        with _guard(self._path), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            self._db.executemany(statement, rows)

    def _migrate(self) -> None:
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            version = _version(self._db, self._path)
            for number, statements in enumerate(MIGRATIONS[version:], version + 1):
                for statement in statements:
                    self._db.execute(statement)
                self._db.execute(f"PRAGMA user_version = {number}")


def _version(db: sqlite3.Connection, path: Path) -> int:
    version: int = db.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StoreError(f"{path} was written by a newer vcheck. Upgrade, or use another --store.")
    return version


@contextmanager
def _guard(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise StoreError(
            f"cannot use the cache {path}: {error}. Check the free space and the permissions."
        ) from None
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        raise StoreError(
            f"the cache {path} is damaged ({error}). Rescue it with sqlite3's .recover, or move it "
            "aside to score afresh."
        ) from None
