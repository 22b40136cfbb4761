"""A join's store on local disk: an index of part of one partition of NAME.pending.

It holds nothing that the topic does not, so it is never synced, and never copied.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import IO, Any

import lmdb
import numpy as np

from ranlsh_worker.errors import UserError
from ranlsh_worker.join.pending import MOST_ROWS, PendingLabels, PendingRecords, decode

Kind = type[PendingRecords] | type[PendingLabels]

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_ADDRESS_SPACE = 1 << 40
_DECODED_MESSAGES = 32


class JoinStore:
    """A row's `seq` is its message's offset times MOST_ROWS, plus its place in the message.

    The store may be ahead of its join, which therefore bounds each question.
    """

    def __init__(self, folder: Path, log_id: str, first: int) -> None:
        """Goes on with what is there, if that is of the log `log_id` and reaches to `first`."""
        self.message = lru_cache(_DECODED_MESSAGES)(self._message)
        self.folder = folder
        with self.explained():
            self.folder, self._lock = _lock_a_folder(folder)
            # What was not synced survives a crash of the worker, but not one of the machine.
            identity = log_id and _BOOT_ID.exists() and f"{log_id} {_BOOT_ID.read_text()}"
            if not (identity and self._reopen(identity.encode(), first)):
                (self.folder / "data.mdb").unlink(missing_ok=True)
                self._open()
                self._transaction.put(b"identity", (identity or "none").encode(), db=self._facts)
                self.position = first

    @contextmanager
    def explained(self) -> Iterator[None]:
        """For all calls that write."""
        try:
            yield
        except (lmdb.Error, OSError) as error:
            raise UserError(
                f"Cannot write the store of waiting records in {self.folder}: {error}. Nothing is "
                "lost. Make room on that disk, or give another --state-dir."
            ) from None

    def add(self, offset: int, value: bytes, message: PendingRecords | PendingLabels) -> None:
        if offset >= self.position:
            self._transaction.put(_bytes(offset), value, db=self._messages, append=True)
            self._index[type(message)].putmulti(_entries(offset, message))

    def save(self, position: int) -> None:
        """All messages before `position` have been added."""
        self.position = max(self.position, position)
        self._transaction.put(b"position", _bytes(self.position), db=self._facts)
        self._transaction.commit()
        self._begin()

    def drop_before(self, offset: int) -> None:
        cursor = self._transaction.cursor(self._messages)
        while cursor.first() and (oldest := _number(cursor.key())) < offset:
            message = self._message(oldest)
            delete, index = self._transaction.delete, self._indexes[type(message)]
            for key, seq in _entries(oldest, message):
                delete(key, seq, index)
            cursor.delete()

    def next_offset(self, offset: int) -> int | None:
        """Of the first message from there on."""
        cursor = self._transaction.cursor(self._messages)
        return _number(cursor.key()) if cursor.set_range(_bytes(offset)) else None

    def with_labels(self, keys: list[bytes | None]) -> set[bytes]:
        found = self._index[PendingLabels].getmulti(filter(None, keys))
        return {bytes(key) for key, _ in found}

    def latest(self, kind: Kind, key: bytes, among: range, most: int) -> list[int]:
        """The last rows with this key, the very last first."""
        cursor, seqs = self._index[kind], list[int]()
        if not cursor.set_key(key):
            return seqs
        is_there = cursor.last_dup()
        if _number(cursor.value()) >= among.stop:
            is_there = cursor.set_range_dup(key, _bytes(among.stop)) and cursor.prev_dup()
        while is_there and (seq := _number(cursor.value())) >= among.start:
            seqs.append(seq)
            is_there = len(seqs) < most and cursor.prev_dup()
        return seqs

    def following(self, key: bytes, seq: int) -> int | None:
        """The next record with this key."""
        cursor = self._index[PendingRecords]
        return _number(cursor.value()) if cursor.set_range_dup(key, _bytes(seq + 1)) else None

    @property
    def size(self) -> int:
        return int(self._environment.info()["last_pgno"] + 1) * int(self._page_size)

    def close(self) -> None:
        self.message.cache_clear()
        self._transaction.abort()  # or closing would wait for the thread that began it
        self._environment.close()
        self._lock.close()

    def _message(self, offset: int) -> Any:
        return decode(self._transaction.get(_bytes(offset), db=self._messages))

    def _reopen(self, identity: bytes, first: int) -> bool:
        try:
            self._open()
        except lmdb.InvalidError:
            return False
        self.position = _number(self._transaction.get(b"position", b"", db=self._facts))
        if (
            self._transaction.get(b"identity", db=self._facts) == identity
            and self.position >= first
        ):
            return True
        self._environment.close()
        return False

    def _open(self) -> None:
        self._environment = environment = lmdb.open(
            str(self.folder), _ADDRESS_SPACE, max_dbs=4, sync=False, lock=False, readahead=False
        )
        self._page_size = environment.stat()["psize"]
        if self.size > (self.folder / "data.mdb").stat().st_size + 64 * self._page_size:
            environment.close()
            raise lmdb.InvalidError("the file is cut short")
        self._facts, self._messages = map(environment.open_db, (b"facts", b"messages"))
        self._indexes: dict[Kind, Any] = {
            kind: environment.open_db(kind.__name__.encode(), dupsort=True, dupfixed=True)
            for kind in (PendingRecords, PendingLabels)
        }
        self._begin()

    def _begin(self) -> None:
        self._transaction: Any = self._environment.begin(write=True)
        self._index = {kind: self._transaction.cursor(db) for kind, db in self._indexes.items()}


def _lock_a_folder(stem: Path) -> tuple[Path, IO[str]]:
    """A frozen worker on this machine may still hold the first."""
    for number in count():
        folder = stem.with_name(f"{stem.name}.{number}")
        folder.mkdir(0o700, parents=True, exist_ok=True)
        if lock := _try_lock(folder):
            break
    assert lock
    return folder, lock


def _try_lock(folder: Path) -> IO[str] | None:
    lock = (folder / "lock").open("w")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def remove_unused_stores(parent: Path, before: float) -> None:
    """Those that were last written before that time, as for partitions that have moved away."""
    for file in parent.glob("*/data.mdb"):
        with suppress(OSError):
            if file.stat().st_mtime < before and (lock := _try_lock(file.parent)):
                with lock:
                    file.unlink()


def _entries(offset: int, message: PendingRecords | PendingLabels) -> list[tuple[Any, bytes]]:
    first = offset * MOST_ROWS
    seqs = np.arange(first, first + len(message.keys), dtype=">u8").view("V8").tolist()
    return [entry for entry in zip(message.keys, seqs, strict=True) if entry[0]]


def _bytes(number: int) -> bytes:
    return number.to_bytes(8)


_number = int.from_bytes
