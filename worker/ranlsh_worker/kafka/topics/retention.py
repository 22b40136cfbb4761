"""Deleting what is no longer needed from the logs that Kafka is told to keep for ever."""

import logging
import threading
from contextlib import closing

from confluent_kafka import KafkaError, KafkaException, TopicPartition

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, describe
from ranlsh_worker.kafka.client.offsets import Log, offsets_at

log = logging.getLogger(__name__)


class Retention:
    """Retention by time would lose records while the workers are down."""

    def __init__(self, settings: Application, seconds_between_rounds: float) -> None:
        self._settings, self._seconds = settings, seconds_between_rounds
        self._wanted: dict[Log, int] = {}
        self._expiring: dict[Log, tuple[int, int]] = {}
        self._done: dict[Log, int] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="trim", daemon=True).start()

    def trim(self, where: Log, before: int) -> None:
        """Before long."""
        self._wanted[where] = before

    def expire(self, where: Log, before: int, time: int) -> None:
        """The records before that offset that are also older than that time."""
        self._expiring[where] = before, time

    def close(self) -> None:
        self._closed.set()

    def _run(self) -> None:
        while not self._closed.wait(self._seconds):
            try:
                wanted = self._wanted | self._expired()
                due = {w: at for w, at in wanted.items() if at > self._done.get(w, 0)}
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

    def _expired(self) -> dict[Log, int]:
        expired = {}
        for where, (before, time) in self._expiring.copy().items():
            if before > self._done.get(where, 0):
                with closing(self._settings.cluster.consumer(self._settings.name)) as consumer:
                    first_kept = offsets_at(consumer, [where], max(time, 0))[where]
                expired[where] = before if first_kept < 0 else min(before, first_kept)
        return expired

    def _delete(self, due: dict[Log, int]) -> None:
        admin = self._settings.cluster.admin()
        asked = [TopicPartition(*where, before) for where, before in due.items()]
        for answer in admin.delete_records(asked, request_timeout=REQUEST_SECONDS).values():
            answer.result()
        self._done |= due
