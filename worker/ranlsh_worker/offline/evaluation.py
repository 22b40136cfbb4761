"""One pass over a file, and what a user should be told of it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import BinaryIO

from ranlsh_worker.entities.hints import EntityFinder
from ranlsh_worker.errors import UserError
from ranlsh_worker.offline.files import DataFile, Row
from ranlsh_worker.offline.label_files import LabelFiles
from ranlsh_worker.offline.log import chunks, with_late_labels
from ranlsh_worker.offline.score import Score
from ranlsh_worker.offline.simulation import Simulation
from ranlsh_worker.serde.input.labels import quantities_in_place_of_classes

log = logging.getLogger(__name__)


@dataclass
class Pass:
    file: DataFile
    simulation: Simulation
    label_delay: int = 0
    columns: list[str] = field(default_factory=list)
    """The fields of the first row. A holdout starts with those of the file that was learned."""
    rows: int = 0
    labels: LabelFiles | None = None
    likely_entities: list[str] = field(default_factory=list)

    def run(
        self, chunk_size: int, predictions: BinaryIO | None, report_rows: Callable[[int], None]
    ) -> Score:
        settings = self.simulation.settings
        score = Score(self.label_delay, settings, corrections=self.simulation.is_stepwise)
        if self.label_delay:
            self.simulation.server.hints.expect_labels()
        names = [settings.label_field, *settings.ignore, *settings.types, *self.columns]
        rows = self._counted(self.file.rows(settings.id_field, names))
        apart = settings.id_field, settings.label_field, settings.only_asked
        records = with_late_labels(rows, self.label_delay, *apart)
        finder = EntityFinder(settings)
        with self.simulation as simulation:
            read = finder.passing(chunks(records, simulation.chunk_size(chunk_size)))
            served = map(simulation.process, read)
            for outcome in chain(chain.from_iterable(served), simulation.finish()):
                score.add(outcome, simulation.model.units)
                self._refuse_quantities()
                if predictions:
                    predictions.writelines(value + b"\n" for value in outcome.predictions.values)
                report_rows(self.rows)
        self._review(score)
        self.likely_entities = finder.found()
        return score

    def _refuse_quantities(self) -> None:
        model, settings = self.simulation.model, self.simulation.settings
        if found := quantities_in_place_of_classes(model.classes, model.version, settings):
            raise UserError(f"In {self.file.path}, {found}.")

    def _counted(self, rows: Iterable[Row]) -> Iterator[Row]:
        settings = self.simulation.settings
        label_field = settings.label_field
        for row in rows:
            if self.rows == 0 and isinstance(row, dict):
                if not self.labels and self.file.lacks(label_field, row):
                    raise self.file.has_no_label(label_field, row)
                name = None if settings.envelope else settings.time_field
                if name and self.file.lacks(name, row):
                    raise UserError(f"{self.file.path} lacks the --time-field {name!r}.")
                expected = dict.fromkeys([*self.columns, *settings.embed])
                if lacking := [name for name in expected if self.file.lacks(name, row)]:
                    log.warning("%s lacks the columns %.500r", self.file.path, lacking)
                self.columns = list(row)
            self.rows += 1
            yield row

    def _review(self, score: Score) -> None:
        path, mismatch = self.file.path, self.labels.mismatch() if self.labels else ""
        self.simulation.server.intake.reader.report_unseen_names()
        if self.rows == 0:
            raise self.file.has_no_rows()
        if score.rejected >= self.rows:
            raise UserError(f"Every row of {path} was rejected: {score.first_rejection}")
        labelled = score.scored + score.unscored
        if not labelled and self.labels:
            raise UserError(
                f"No label met a row of {path} in time. Check --id-field, --labels-id-field and "
                f"--label-wait.{mismatch}"
            )
        if not labelled:
            raise self.file.has_no_label(self.simulation.settings.label_field, self.columns)
        classes, lost = sorted(score.classes), score.label_events["unmatched"]
        if score.positive and score.positive.name not in classes:
            if lost:
                raise UserError(
                    f"No row of {path} has the class {score.positive.name!r}, and {lost:,} labels "
                    "found no record with their id. Check --id-field and --labels-id-field."
                    + mismatch
                )
            raise UserError(
                f"No row of {path} has the class {score.positive.name!r}. Give --positive one of "
                f"{classes!r:.300}."
            )
        if score.rejected:
            log.warning(
                "%s: %d rejected; the first: %s", path, score.rejected, score.first_rejection
            )
        bare = self.rows - score.rejected - labelled
        if self.file.is_table and not self.simulation.is_stepwise and bare > 0:
            log.warning("%s: %d rows are not scored, for an empty label or one like NA", path, bare)
        if lost:
            log.warning("%d labels found no record with their id.%s", lost, mismatch)
        self._review_labels(score)

    def _review_labels(self, score: Score) -> None:
        events, simulation = score.label_events, self.simulation
        if (repeated := events["repeated_id"]) > self.rows / 2:
            log.warning("%d rows have the id of an earlier one. Are the ids unique?", repeated)
        late = events["too_late"] or events["corrected"] * (events["corrected"] > events["joined"])
        if late and simulation.is_stepwise:
            log.warning(
                "%d labels came after the --label-wait of their records. Is that too short, or is "
                "one of the two in local time, without its zone?",
                late,
            )
        if simulation.is_stepwise and simulation.settings.learn and not simulation.model.version:
            log.warning("nothing was learned: no record's --label-wait ends within the file")
        simulation.server.hints.about_model(simulation.model, simulation.default_label)
