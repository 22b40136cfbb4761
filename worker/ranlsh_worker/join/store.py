"""A join's store on local disk: what follows from part of one partition of NAME.pending.

It is a cache. It is never synced or copied, and whenever it is in doubt it is built again.
"""

import fcntl
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import IO, Any

import lmdb
import msgspec
import numpy as np

from ranlsh_worker.errors import RestoreNeeded, UserError
from ranlsh_worker.join.pending import MOST_ROWS, PendingRecords, Rows, decode

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
_DECODED_MESSAGES = 4
_SEQ_BYTES = 8
_TABLES = (b"messages", b"outlines", b"labels", b"ids", b"erased", b"fates")
_DAMAGE = (lmdb.CorruptedError, lmdb.PageNotFoundError, lmdb.InvalidError, lmdb.PanicError)


class IdState(msgspec.Struct, array_like=True, gc=False):
    """What is known of one id."""

    last: int
    """The seq of the last row that had it. The id is forgotten with that row."""
    versions: list[int] = []
    """The seqs of the records that a label is for."""
    label: bytes = b""
    """The one that stands, as JSON."""
    time: int | None = None
    """That label's, if it is on the records' scale."""
    source: str | None = None
    """Its topic. None if it came with its record."""
    is_forgotten: bool = False
    is_erased: bool = False


class Fate(msgspec.Struct, array_like=True, gc=False):
    """Of a record that no longer simply waits. Without a label, it is never to be an example."""

    label: bytes = b""
    source: str = ""
    is_learned: bool = False
    """Or else it is when its wait ends."""


class Outline(msgspec.Struct, array_like=True, gc=False):
    """Of a message: enough to tell when it is due, without unpacking it."""

    has_records: bool
    at: int
    times: list[int]


_encode = msgspec.msgpack.Encoder().encode
_decode_id = msgspec.msgpack.Decoder(IdState).decode
_decode_outline = msgspec.msgpack.Decoder(Outline).decode
_decode_fate = msgspec.msgpack.Decoder(Fate).decode


class JoinStore:
    """Changes last only once they are saved, which waits for Kafka's commit."""

    _headroom = 32 << 20
    """What one transaction may add. The file is mapped into memory, and no larger than it must."""

    def __init__(self, folder: Path, log_id: str, positions: range) -> None:
        """Goes on with what is there, if that is of the log `log_id` and stands in `positions`."""
        self.message = lru_cache(_DECODED_MESSAGES)(self._message)
        self.folder, self._log_id = folder, log_id
        with self.explained():
            self.folder, self._lock = _lock_a_folder(folder)
            self._file, self._seal = self.folder / "data.mdb", self.folder / "seal"
            self.position = self._sealed_position()
            """The offset of the first message that it lacks."""
            if self.position not in positions:
                self._file.unlink(missing_ok=True)
                self.position = positions.start
            self._open()

    @contextmanager
    def explained(self) -> Iterator[None]:
        """For all calls."""
        try:
            yield
        except lmdb.MapFullError:
            JoinStore._headroom *= 4
            raise RestoreNeeded("its store needs more room") from None
        except _DAMAGE as error:
            self._seal.unlink(missing_ok=True)
            raise RestoreNeeded(f"its store is damaged ({error})") from None
        except (lmdb.Error, OSError) as error:
            cure = "Make room on that disk, or give another --state-dir"
            if isinstance(error, lmdb.MemoryError):
                cure = "Allow the worker more virtual memory (ulimit -v)"
            raise UserError(
                f"Cannot write the store of waiting records in {self.folder}: {error}. Nothing is "
                f"lost. {cure}."
            ) from None

    def add(self, offset: int, value: bytes, message: Rows) -> None:
        put, key = self._transaction.put, _bytes(offset)
        outline = Outline(isinstance(message, PendingRecords), message.at, message.times)
        put(key, value, db=self._messages, append=True)
        put(key, _encode(outline), db=self._outlines, append=True)
        if not outline.has_records:
            put(key, b"", db=self._labels, append=True)

    def label_offsets(self, start: int) -> Iterator[int]:
        """Of the messages of labels from there on."""
        cursor = self._transaction.cursor(self._labels)
        return map(
            _number, cursor.iternext(values=False) if cursor.set_range(_bytes(start)) else ()
        )

    def outlines(self, start: int) -> Iterator[tuple[int, Outline]]:
        """With their offsets, from there on. The store may change meanwhile."""
        while (cursor := self._transaction.cursor(self._outlines)).set_range(_bytes(start)):
            offset = _number(cursor.key())
            yield offset, _decode_outline(cursor.value())
            start = offset + 1

    def add_new_ids(self, first: int, keys: list[Any]) -> list[int]:
        """For a message's records. Returns the rows whose ids are known, which it leaves alone."""
        seqs = np.arange(first, first + len(keys), dtype=">u8").view("V8").tolist()
        new = dict(zip(reversed(keys), reversed(seqs), strict=True))  # each id's first row
        for key in (None, *self.known(keys)):
            new.pop(key, None)
        self._transaction.cursor(self._ids).putmulti(reversed(new.items()))
        if len(new) == len(keys):
            return []
        return [row for row, key in enumerate(keys) if key and new.get(key) != seqs[row]]

    def known(self, keys: Iterable[bytes | None]) -> set[bytes]:
        return {key for key, _ in self._transaction.cursor(self._ids).getmulti(filter(None, keys))}

    def id_state(self, key: bytes) -> IdState | None:
        """Most ids have had one record and nothing else, and are stored as its seq alone."""
        if (value := self._transaction.get(key, db=self._ids)) is None:
            return None
        if len(value) == _SEQ_BYTES:
            return IdState(seq := _number(value), [seq])
        return _decode_id(value)

    def set_id_state(self, key: bytes, state: IdState) -> None:
        self._transaction.put(key, _encode(state), db=self._ids)
        if state.is_erased:
            self._transaction.put(key, b"", db=self._erased)

    def erased(self, keys: Iterable[bytes | None]) -> set[bytes]:
        """Few ids are, so they have a table of their own that spares a look at all others."""
        cursor = self._transaction.cursor(self._erased)
        once = [key for key, _ in cursor.getmulti(filter(None, keys))] if cursor.first() else []
        return {key for key in once if (state := self.id_state(key)) and state.is_erased}

    def fate(self, seq: int) -> Fate | None:
        value = self._transaction.get(_bytes(seq), db=self._fates)
        return value and _decode_fate(value)

    def fates(self, seqs: range) -> dict[int, Fate]:
        cursor, found = self._transaction.cursor(self._fates), {}
        for key, value in cursor if cursor.set_range(_bytes(seqs.start)) else ():
            if _number(key) >= seqs.stop:
                break
            found[_number(key)] = _decode_fate(value)
        return found

    def set_fate(self, seq: int, fate: Fate) -> bool:
        """Returns whether it had none before."""
        return self._transaction.replace(_bytes(seq), _encode(fate), db=self._fates) is None

    def record(self, seq: int) -> tuple[PendingRecords, int]:
        """Its message, and its row there."""
        return self.message(seq // MOST_ROWS), seq % MOST_ROWS

    def drop(self, offset: int) -> None:
        """The oldest message, and the ids that have had no row since."""
        transaction, end = self._transaction, (offset + 1) * MOST_ROWS
        keys = set(filter(None, self.message(offset).keys))
        for key, value in transaction.cursor(self._ids).getmulti(keys):
            if (_number(value) if len(value) == _SEQ_BYTES else _decode_id(value).last) < end:
                transaction.delete(key, db=self._ids)
                if len(value) > _SEQ_BYTES:
                    transaction.delete(key, db=self._erased)
        for seq in self.fates(range(end)):
            transaction.delete(_bytes(seq), db=self._fates)
        for table in (self._messages, self._outlines, self._labels):
            transaction.delete(_bytes(offset), db=table)

    def save(self, position: int) -> None:
        """All messages before `position` have been met."""
        self.position = position
        self._transaction.commit()
        self._seal.write_text(f"{position} {self._identity()}")
        self._begin()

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

    def _identity(self) -> str:
        """It changes with the tables, if anything else touches the file, and at the next boot.

        What was not synced survives a crash of the worker, but not one of the machine.
        """
        file, boot = self._file.stat(), _BOOT_ID.read_text() if _BOOT_ID.exists() else id(self)
        return f"{self._log_id or id(self)} {file.st_size} {file.st_ctime_ns} {boot} {_TABLES}"

    def _sealed_position(self) -> int:
        with suppress(OSError, ValueError):
            position, identity = self._seal.read_text().split(" ", 1)
            if identity == self._identity():
                return int(position)
        return -1

    def _open(self) -> None:
        self._environment = environment = lmdb.open(
            str(self.folder), self._headroom, max_dbs=6, sync=False, lock=False, readahead=False
        )
        self._page_size = environment.stat()["psize"]
        tables = map(environment.open_db, _TABLES)
        self._messages, self._outlines, self._labels, self._ids, self._erased, self._fates = tables
        self._begin()

    def _begin(self) -> None:
        if self._environment.info()["map_size"] < self.size + self.size // 8 + self._headroom:
            self._environment.set_mapsize(self.size + self.size // 4 + 2 * self._headroom)
        self._transaction: Any = self._environment.begin(write=True)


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


def _bytes(number: int) -> bytes:
    return number.to_bytes(_SEQ_BYTES)


_number = int.from_bytes
