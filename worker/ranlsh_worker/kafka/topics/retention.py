"""Deleting what is no longer needed from the logs that Kafka is told to keep for ever."""

import logging
import threading

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, describe
from ranlsh_worker.kafka.client.offsets import Log

log = logging.getLogger(__name__)


class Retention:
    """Retention by time would lose records while the workers are down."""

    def __init__(self, settings: Application, seconds_between_rounds: float) -> None:
        self._settings, self._seconds = settings, seconds_between_rounds
        self._wanted: dict[Log, int] = {}
        self._done: dict[Log, int] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="trim", daemon=True).start()

    def trim(self, where: Log, before: int) -> None:
        """Before long."""
        self._wanted[where] = before

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(self._seconds):
            due = {w: at for w, at in self._wanted.copy().items() if at > self._done.get(w, 0)}
            try:
                if due:
                    self._delete(due)
            except KafkaException as error:
                log.warning("old records were not deleted: %s", describe(error))
                if error.args[0].code() in (
                    KafkaError.TOPIC_AUTHORIZATION_FAILED,
                    KafkaError.POLICY_VIOLATION,
                ):
                    log.warning(
                        "allow DELETE on the topics, or set their retention; see docs/operations.md"
                    )
                    return

    def _delete(self, due: dict[Log, int]) -> None:
        admin = self._settings.cluster.admin()
        asked = [TopicPartition(*where, before) for where, before in due.items()]
        for answer in admin.delete_records(asked, request_timeout=REQUEST_SECONDS).values():
            answer.result()
        self._done |= due
