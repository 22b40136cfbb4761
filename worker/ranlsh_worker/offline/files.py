"""The rows of a CSV, TSV, JSON, JSON Lines or Parquet file, streamed."""

import glob
import gzip
import json
import shutil
import zlib
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TextIO

import duckdb

from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.offline.json_values import json_records
from ranlsh_worker.offline.table import (
    ARFF,
    NO_HEADER,
    look_like_values,
    records_of_table,
    respelling,
)
from ranlsh_worker.serde.formats.codecs import JSON, Fields
from ranlsh_worker.serde.input.ids import has_id_field

Row = Fields | bytes
"""A line that is no JSON object stays bytes, to be rejected as it would be on a topic."""

_DUCKDB: dict[str, Any] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "enable_external_file_cache": False,
}
_TABLE = """header = false, comment = '', hive_partitioning = false,
    max_line_size = 4000000, buffer_size = 8000000, parallel = getvariable('in_pieces'),
    all_varchar = true, null_padding = true, quote = '"', escape = '"'"""
_QUERIES = {
    "csv": f"FROM read_csv($path, {_TABLE})",
    "tsv": f"FROM read_csv($path, {_TABLE}, delim = getvariable('separator'))",
    "parquet": """SELECT to_json("the row")
        FROM read_parquet($path, hive_partitioning = false) AS "the row\"""",
}
_UNREADABLE = (duckdb.Error, UnicodeError, EOFError, gzip.BadGzipFile, zlib.error, UserError)
_FIELDS_LISTED = 30
_OTHER_SUFFIXES = {
    "json": "json",
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "pq": "parquet",
    "arff": "arff",
}


@dataclass(frozen=True)
class DataFile:
    path: Path
    encoding: str | None = None
    decimal_separator: str | None = None
    separator: str | None = None
    as_written: tuple[str, ...] = ()
    """Columns of a table whose cells are names, so that 250.10 is not 250.1."""

    def __post_init__(self) -> None:
        if not self.path.is_file():
            raise UserError(f"{self.path} is not a file that can be read twice. Save it first.")
        if self._kind == "arff":
            raise UserError(f"Cannot read {self.path}: {ARFF}")

    def rows(self, id_field: str, names: Iterable[str]) -> Iterator[Row]:
        """Columns that differ from one of `names` only in case or padding are given that name."""
        names = [*names, id_field]
        with self._explained():
            if self._kind == "jsonl":
                yield from map(_decode, self._lines())
                return
            if self._kind == "json":
                yield from self._json_rows(names[0])
                return
            with closing(self._cells(_QUERIES[self._kind])) as cells:
                if self._kind == "parquet":
                    yield from _respelled((_decode(text.encode()) for (text,) in cells), names)
                else:
                    written = [*self.as_written, *map(str.strip, id_field.split(","))]
                    yield from records_of_table(cells, names, written, self.decimal_separator)

    def count_rows(self) -> int:
        """About how many rows there are, for a progress bar."""
        with self._explained():
            if self._kind == "jsonl":
                return sum(1 for _ in self._lines())
            if self._kind == "json":
                return sum(1 for _ in self._json_rows(""))
            [(count,)] = self._cells(f"SELECT count(*) FROM ({_QUERIES[self._kind]})")
            return int(count)

    @property
    def is_table(self) -> bool:
        return self._kind not in ("json", "jsonl")

    def lacks(self, field: str, first: Row) -> bool:
        """Whether the first row proves that no row has the field. In JSON it never does."""
        if not self.is_table or isinstance(first, bytes):
            return False
        outer = ",".join(part.partition(".")[0] for part in field.split(","))
        return not (has_id_field(first, field) or has_id_field(first, outer))

    def has_no_rows(self) -> UserError:
        return UserError(f"{self.path} has no rows. Give a file with a header and data.")

    def has_no_label(self, label_field: str, fields: Iterable[object]) -> UserError:
        found = list(map(str, fields))
        if len(found) > 2 * _FIELDS_LISTED:
            found[_FIELDS_LISTED:-_FIELDS_LISTED] = ["..."]
        if label_field in found:
            return UserError(f"The column {label_field!r} of {self.path} is empty in every row.")
        if len(found) == 1 and any(mark in found[0] for mark in ",;\t|"):
            return UserError(
                f"{self.path} reads as the one column {found[0]!r}. Look for a stray quote, "
                "or name the --separator."
            )
        if self._kind in ("csv", "tsv") and look_like_values(found):
            return UserError(
                f"{self.path} {NO_HEADER} If it has one, name the label's column with "
                f"--label-field. Its first row: {', '.join(found):.500}"
            )
        also = "Add a header if it has none. " if self._kind in ("csv", "tsv") else ""
        return UserError(
            f"{self.path} has no labels in {label_field!r}. {also}"
            f"Name the right column with --label-field. Found: {', '.join(found)}"
        )

    @property
    def _kind(self) -> str:
        suffix = self.path.name.lower().removesuffix(".gz").rpartition(".")[2]
        kind = suffix if suffix in _QUERIES else _OTHER_SUFFIXES.get(suffix, "csv")
        return "tsv" if kind == "csv" and self.separator else kind

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except _UNREADABLE as error:
            raise UserError(f"Cannot read {self.path}: {_cause(error)}") from None

    def _text(self, encoding: str, errors: str = "strict") -> TextIO:
        """With line ends of one kind, whichever the file has."""
        opener: Any = gzip.open if self.path.suffix.lower() == ".gz" else open
        text: TextIO = opener(self.path, "rt", encoding=encoding, errors=errors)
        return text

    def _lines(self) -> Iterator[bytes]:
        """A byte that the encoding lacks stays as it is, and costs only its own line."""
        with self._text(self.encoding or "utf-8", "surrogateescape") as text:
            for number, line in enumerate(text):
                if number == 0 and line.count("\0") > len(line) // 4:
                    raise UnicodeError
                if line := line.lstrip("\ufeff").strip():
                    yield line.encode(errors="surrogateescape")

    def _json_rows(self, label_field: str) -> Iterator[Row]:
        with self._text(self.encoding or "utf-8") as text:
            for value in json_records(text, label_field):
                yield _decode(json.dumps(value).encode())

    def _cells(self, query: str) -> Generator[tuple[Any, ...]]:
        """DuckDB stops at a second kind of line end. Only then is a copy worth its disk space."""
        done = 0
        try:
            with self._readable() as path:
                for row in _stream(query, path, self.separator or "\t"):
                    yield row
                    done += 1
        except duckdb.Error:
            if self.encoding or self._kind not in ("csv", "tsv"):
                raise
            yield from islice(replace(self, encoding="utf-8")._cells(query), done, None)

    @contextmanager
    def _readable(self) -> Iterator[Path]:
        """The file itself, or a copy where DuckDB needs one: in UTF-8, or Parquet unzipped."""
        zipped, parquet = self.path.suffix.lower() == ".gz", self._kind == "parquet"
        encoding = self.encoding
        if not (zipped if parquet else encoding):
            yield self.path
            return
        with TemporaryDirectory() as folder:
            copy = Path(folder, "copy")
            if parquet:
                with gzip.open(self.path) as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
            else:
                with self._text(str(encoding)) as text, copy.open("w", encoding="utf-8") as recoded:
                    shutil.copyfileobj(text, recoded)
            yield copy


def _stream(
    query: str, path: Path, separator: str, in_pieces: bool = True
) -> Generator[tuple[Any, ...]]:
    """DuckDB frees what it has read only if it reads in pieces, which a cell of two lines bars."""
    done = 0
    try:
        with duckdb.connect(config=_DUCKDB) as connection:
            connection.execute("SET enable_progress_bar = false")
            connection.execute(f"SET VARIABLE in_pieces = {in_pieces}")
            connection.execute("SET VARIABLE separator = ?", [separator])
            cursor = connection.execute(query, {"path": glob.escape(str(path.absolute()))})
            while rows := cursor.fetchmany(256):
                yield from rows
                done += len(rows)
    except duckdb.Error as error:
        if not in_pieces or "quoted new lines" not in str(error):
            raise
        yield from islice(_stream(query, path, separator, in_pieces=False), done, None)


def _decode(line: bytes) -> Row:
    try:
        return JSON.decode(line)
    except Unusable:
        return line


def _respelled(rows: Iterable[Row], names: list[str]) -> Iterator[Row]:
    columns: list[str] = []
    for row in rows:
        if isinstance(row, dict):
            columns = columns or respelling(list(row), names)
            row = dict(zip(columns, row.values(), strict=True))
        yield row


def _cause(error: Exception) -> str:
    """DuckDB goes on to suggest options of its own, which a user of ours cannot pass."""
    message = str(error)
    if isinstance(error, UnicodeError) or "unicode" in message.lower():
        return "its text is in another encoding. Name it, as in --encoding cp1252 or utf-16."
    if "Error when sniffing" in message:
        return "it is not a regular table. Look for a stray quote, or name its --encoding."
    lines = message.split("Possible")[0].split("LINE 1")[0].splitlines()
    return " ".join(line for line in lines[:3] if not line.startswith("Original Line"))
