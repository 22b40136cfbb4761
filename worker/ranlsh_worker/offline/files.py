"""The rows of a CSV, TSV, JSON Lines or Parquet file, streamed through DuckDB."""

import glob
import gzip
import shutil
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb

from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.offline.table import records_of_table, respelling
from ranlsh_worker.serde.codecs import JSON, Fields

Row = Fields | bytes
"""A line that is no JSON object stays bytes, to be rejected as it would be on a topic."""

_DUCKDB: dict[str, Any] = {
    "threads": 1,
    "autoinstall_known_extensions": False,
    "enable_external_file_cache": False,
}
_TEXT = """header = false, comment = '', hive_partitioning = false,
    max_line_size = 4000000, buffer_size = 8000000, parallel = getvariable('in_pieces')"""
_TABLE = f"""{_TEXT}, all_varchar = true, null_padding = true, quote = '"', escape = '"'"""
_QUERIES = {
    "csv": f"FROM read_csv($path, {_TABLE})",
    "tsv": f"FROM read_csv($path, {_TABLE}, delim = getvariable('separator'))",
    "jsonl": f"""FROM read_csv($path, {_TEXT}, auto_detect = false, columns = {{'line': 'TEXT'}},
        delim = '', quote = '', escape = '', strict_mode = false)""",
    "json": "FROM read_json_objects($path, format = 'auto', hive_partitioning = false)",
    "parquet": """SELECT to_json("the row")
        FROM read_parquet($path, hive_partitioning = false) AS "the row\"""",
}
_FIELDS_LISTED = 30
_OTHER_SUFFIXES = {"ndjson": "jsonl", "pq": "parquet"}


@dataclass(frozen=True)
class DataFile:
    path: Path
    encoding: str | None = None
    decimal_separator: str | None = None
    separator: str | None = None

    def __post_init__(self) -> None:
        if not self.path.is_file():
            raise UserError(f"{self.path} is not a file that can be read twice. Save it first.")

    def rows(self, id_field: str, names: Iterable[str]) -> Iterator[Row]:
        """Columns that differ from one of `names` only in case or padding are given that name."""
        names = [*names, id_field]
        with self._cells(_QUERIES[self._kind]) as cells:
            if self._kind in ("csv", "tsv"):
                yield from records_of_table(cells, names, id_field, self.decimal_separator)
            else:
                rows = (_decode(text) for (text,) in cells if text and not text.isspace())
                yield from _respelled(rows, names) if self._kind == "parquet" else rows

    def count_rows(self) -> int:
        """About how many rows there are, for a progress bar."""
        with self._cells(f"SELECT count(*) FROM ({_QUERIES[self._kind]})") as cells:
            return int(next(cells)[0])

    @property
    def is_table(self) -> bool:
        return self._kind not in ("json", "jsonl")

    def lacks(self, field: str, first: Row) -> bool:
        """Whether the first row proves that no row has the field. In JSON it never does."""
        if not self.is_table or isinstance(first, bytes):
            return False
        return field not in first and field.partition(".")[0] not in first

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
        return UserError(
            f"{self.path} has no labels in {label_field!r}. "
            f"Name the right column with --label-field. Found: {', '.join(found)}"
        )

    @property
    def _kind(self) -> str:
        suffix = self.path.name.lower().removesuffix(".gz").rpartition(".")[2]
        kind = suffix if suffix in _QUERIES else _OTHER_SUFFIXES.get(suffix, "csv")
        return "tsv" if kind == "csv" and self.separator else kind

    @contextmanager
    def _cells(self, query: str) -> Iterator[Iterator[tuple[Any, ...]]]:
        separator = self.separator or "\t"
        try:
            with self._readable() as path, closing(_stream(query, path, separator)) as cells:
                yield cells
        except (duckdb.Error, UnicodeError, EOFError, gzip.BadGzipFile, UserError) as error:
            raise UserError(f"Cannot read {self.path}: {_cause(error)}") from None

    @contextmanager
    def _readable(self) -> Iterator[Path]:
        """The file itself, or a copy where DuckDB needs one: in UTF-8, or Parquet unzipped."""
        zipped, parquet = self.path.suffix.lower() == ".gz", self._kind == "parquet"
        encoding = self.encoding or ("utf-8-sig" if self._kind == "json" else None)
        if not (zipped if parquet else encoding):
            yield self.path
            return
        with TemporaryDirectory() as folder:
            copy = Path(folder, "copy")
            if parquet:
                with gzip.open(self.path) as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
            else:
                reader: Any = gzip.open if zipped else open
                with (
                    reader(self.path, "rt", encoding=encoding) as text,
                    copy.open("w", encoding="utf-8") as recoded,
                ):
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


def _decode(text: str) -> Row:
    line = text.encode()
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
        return (
            "it is not a regular table. Look for a stray quote, or name its --encoding "
            "(also utf-8, which evens out mixed line endings)."
        )
    lines = message.split("Possible")[0].split("LINE 1")[0].splitlines()
    return " ".join(line for line in lines[:3] if not line.startswith("Original Line"))
