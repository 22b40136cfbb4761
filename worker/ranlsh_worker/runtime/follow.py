"""A follower's view of the application that learns for it."""

import logging
import time

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import describe, stop_if_hopeless
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.kafka.transactions.state import SHARED_FORMAT, StateCheckpoint, input_place
from ranlsh_worker.kafka.transactions.state_reader import StateReader, first_progress
from ranlsh_worker.learning.snapshot import saved_model, saved_settings
from ranlsh_worker.runtime.settings import WorkerSettings

log = logging.getLogger(__name__)

_SECONDS_TO_APPEAR = 30


class Learner:
    """Making one waits a while for the learner, which may be starting at the same time."""

    def __init__(self, name: str, admin: AdminClient, settings: WorkerSettings) -> None:
        self.model = Model()
        """That of the newest checkpoint; an empty one before the first."""
        self._saved_at = time.time()
        self._name = name
        self._settings = settings
        self._generation = 0
        topic = self._await_input(admin)
        self.input = Log(topic, 0)
        if topic == settings.input or partition_count(admin, topic) != 1:
            raise UserError(
                f"{name} reads {topic}, but a learner needs a topic of its own with one "
                "partition. Start one on such a topic, and --follow that."
            )
        self._reader = self._open()
        self._reader.catch_up()
        self.poll()

    def age(self) -> float:
        return time.time() - self._saved_at

    def poll(self) -> bool:
        """Take up a newer model, and say whether the learner had saved one."""
        try:
            while self._reader.poll():
                pass
        except KafkaException as error:
            stop_if_hopeless(error.args[0])
            log.warning("reading the models of %s: %s", self._name, describe(error))
            self._reader.close()
            self._reader = self._open()
        state = self._reader.state(input_place(0))
        progress = state.progress()
        if not (self._reader.caught_up and progress) or progress.generation == self._generation:
            return False
        self._generation = progress.generation
        self._take_up(state.checkpoint())
        return True

    def close(self) -> None:
        self._reader.close()

    def _take_up(self, checkpoint: StateCheckpoint | None) -> None:
        try:
            if checkpoint is None:
                raise ValueError("no checkpoint is intact")
            self.model, self._saved_at = saved_model(checkpoint.data), checkpoint.timestamp
        except ValueError as error:
            problem = f"Cannot load the model of the learner {self._name}: {error}"
            if not self.model.version:
                raise UserError(f"{problem}. Mend that first.") from None
            log.warning("%s; serving the one before", problem)
        else:
            self._check_agreement(checkpoint.data)

    def _open(self) -> StateReader:
        return StateReader(self._settings.cluster, self._name, [0], group=self._settings.name)

    def _await_input(self, admin: AdminClient) -> str:
        for attempt in range(_SECONDS_TO_APPEAR):
            if progress := first_progress(self._settings.cluster, admin, self._name):
                if progress.format == SHARED_FORMAT:
                    raise UserError(f"{self._name} has a shared model, which cannot be followed.")
                return progress.input
            if attempt == 0:
                log.info("waiting for the learner %s to start", self._name)
            time.sleep(1)
        raise UserError(f"No learner named {self._name} has run. Start it, or check --follow.")

    def _check_agreement(self, checkpoint: bytes) -> None:
        """Otherwise the learner would not recognise the labels that it is sent."""
        theirs, ours = saved_settings(checkpoint), self._settings.records
        output_format = "msgpack" if ours.format == "msgpack" else "json"
        if (theirs.format, theirs.label_field) != (output_format, ours.label_field):
            log.warning(
                "the learner %s last ran with --format %s --label-field %s; to learn from this "
                "worker it needs --format %s --label-field %s",
                *(self._name, theirs.format, theirs.label_field, output_format, ours.label_field),
            )
