"""One pass of a partition over a file."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from ranlsh_worker.errors import UserError
from ranlsh_worker.offline.files import DataFile, Row
from ranlsh_worker.offline.joined import JoinedPass
from ranlsh_worker.offline.log import chunks, with_late_labels
from ranlsh_worker.offline.score import Score
from ranlsh_worker.serving.partition import Partition

log = logging.getLogger(__name__)


@dataclass
class Pass:
    file: DataFile
    partition: Partition
    label_delay: int = 0
    columns: list[str] = field(default_factory=list)
    """The fields of the first row. A holdout starts with those of the file that was learned."""
    rows: int = 0
    joined: JoinedPass | None = None
    """Takes the partition's place for a shared model."""

    def run(
        self, chunk_size: int, predictions: BinaryIO | None, report_rows: Callable[[int], None]
    ) -> Score:
        settings = self.partition.settings
        score = Score(self.label_delay, settings)
        if self.label_delay:
            self.partition.hints.expect_labels()
        names = [settings.label_field, *settings.ignore, *settings.types, *self.columns]
        rows = self._counted(self.file.rows(settings.id_field, names))
        apart = settings.id_field, settings.label_field, settings.only_asked
        records = with_late_labels(rows, self.label_delay, *apart)
        size = min(chunk_size, settings.max_chunk or chunk_size)
        own = map(self.partition.process, chunks(records, size))
        for outcome in self.joined.run(records) if self.joined else own:
            score.add(outcome, self.partition.model.units)
            if predictions:
                predictions.writelines(value + b"\n" for value in outcome.predictions.values)
            report_rows(self.rows)
        self._review(score)
        return score

    def _counted(self, rows: Iterable[Row]) -> Iterator[Row]:
        settings = self.partition.settings
        label_field = settings.label_field
        for row in rows:
            if self.rows == 0 and isinstance(row, dict):
                has_own_labels = not (self.joined and self.joined.has_label_files)
                if has_own_labels and self.file.lacks(label_field, row):
                    raise self.file.has_no_label(label_field, row)
                if (
                    settings.time_field
                    and not settings.envelope
                    and self.file.lacks(settings.time_field, row)
                ):
                    raise UserError(
                        f"{self.file.path} lacks the --time-field {settings.time_field!r}."
                    )
                expected = dict.fromkeys([*settings.ignore, *self.columns])
                expected |= dict.fromkeys([*settings.embed, *settings.types])
                if lacking := [name for name in expected if self.file.lacks(name, row)]:
                    log.warning("%s lacks the columns %.500r", self.file.path, lacking)
                self.columns = list(row)
            self.rows += 1
            yield row

    def _review(self, score: Score) -> None:
        path = self.file.path
        if self.rows == 0:
            raise self.file.has_no_rows()
        if score.rejected >= self.rows:
            raise UserError(f"Every row of {path} was rejected: {score.first_rejection}")
        if score.total.scored == 0 and self.joined and self.joined.has_label_files:
            raise UserError(
                f"No label met a row of {path} in time. Check --id-field, --labels-id-field and "
                "--label-wait."
            )
        if score.total.scored == 0:
            raise self.file.has_no_label(self.partition.settings.label_field, self.columns)
        classes = [each.name for each in score.by_class()]
        if score.positive and score.positive.name not in classes:
            raise UserError(
                f"No row of {path} has the class {score.positive.name!r}. Give --positive one of "
                f"{classes!r:.300}."
            )
        if score.rejected:
            log.warning(
                "%s: %d rejected; the first: %s", path, score.rejected, score.first_rejection
            )
        if self.joined:
            self.joined.review(score.label_events)
            return
        if self.file.is_table and (bare := self.rows - score.rejected - score.total.scored) > 0:
            log.warning("%s: %d rows are not scored, for an empty label or one like NA", path, bare)
        events = score.label_events
        if lost := events["unmatched"] - events["early"] + events["second_label"]:
            log.warning(
                "%s: %d late labels found no record waiting. Are the ids unique, and the "
                "--label-store options large enough?",
                path,
                lost,
            )
