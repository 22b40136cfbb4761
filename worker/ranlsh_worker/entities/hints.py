"""Telling users which of their fields look like entities."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from shlex import quote
from zlib import crc32

from ranlsh import likely_entities
from ranlsh_worker.errors import Pause
from ranlsh_worker.logs import one_line
from ranlsh_worker.serde.input.batch import Chunk
from ranlsh_worker.serde.input.features import Features, plain
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.settings import KEY_ENTITY, RecordSettings

_MOST_RECORDS, _MOST_BYTES = 10_000, 2 << 20
_MOST_NAMED = 4


class EntityFinder:
    """It looks at the first records. A field that the options leave out may be an entity too."""

    def __init__(self, settings: RecordSettings) -> None:
        self._reader = RecordReader(replace(settings, ignore=(), features=()), warns=False)
        self._no_entities = {name for name, kind in settings.types.items() if kind != "categorical"}
        self._room = 0 if settings.entity else _MOST_BYTES
        self._records: list[Features] = []
        self._keys: list[str | None] = []

    def see(self, chunk: Chunk) -> None:
        if self._room <= 0 or len(self._records) >= _MOST_RECORDS:
            return
        self._room -= sum(len(value or b"") for value in chunk.values)
        with suppress(Pause):
            batch, _ = self._reader.read(chunk)
            keys = [_text(key) for key in islice(chunk.keys, len(chunk.values))]
            for row, features in zip(batch.rows, batch.features, strict=True):
                if features:
                    self._records.append(features)
                    self._keys.append(keys[row])

    def passing(self, chunks: Iterable[Chunk]) -> Iterator[Chunk]:
        for chunk in chunks:
            self.see(chunk)
            yield chunk

    def found(self) -> list[str]:
        """The key is named only if no field is, since it is usually one of them."""
        records = [each for each in map(plain, self._records) if isinstance(each, dict)]
        names = [name for name in likely_entities(records) if name not in self._no_entities]
        return names[:_MOST_NAMED] or likely_entities([{KEY_ENTITY: key} for key in self._keys])


def _text(key: bytes | None) -> str | None:
    """One that cannot be taken for a number."""
    return f"key{crc32(key):x}" if key else None


def suggestion(names: list[str]) -> str:
    look = "looks like an entity" if len(names) == 1 else "look like entities"
    option = f"--entity {quote(','.join(names))}"
    return one_line(f"{', '.join(names)} {look}. To judge records by that past too, try {option}")
