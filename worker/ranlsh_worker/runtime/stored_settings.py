"""An application's settings, as one JSON record in NAME.state, and keeping in step with it."""

import logging
import threading
from contextlib import closing, suppress
from dataclasses import fields, replace
from typing import Any, Self

import msgspec
from confluent_kafka import OFFSET_END, Consumer, KafkaError, KafkaException, TopicPartition

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import state_topic
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster, timed_out
from ranlsh_worker.kafka.client.offsets import UNCOMMITTED, Log, offsets_at
from ranlsh_worker.kafka.client.sender import send
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.migrate.settings import former_settings
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.settings import RegistryAccess

log = logging.getLogger(__name__)

_KEY = b"settings"
_FORMAT = 1
_OWN = ("cluster", "name", "skip_expired", "start_at", "is_stored")
"""What belongs to one process or one start."""
_SHARED = {each.name: each.type for each in fields(WorkerSettings) if each.name not in _OWN}
_SECONDS_BETWEEN_LOOKS = 1.0
_READING = UNCOMMITTED | {"auto.offset.reset": "earliest"}
"""Settings are in no transaction, and must not wait behind one that a dead worker left open."""


def settings_of(
    cluster: Cluster, name: str, registry: RegistryAccess | None = None
) -> WorkerSettings:
    """Those that the application's workers have, or had last."""
    if not (settings := find_settings(cluster, name)):
        raise UserError(f"There is no application {name}. Check --name, or start a worker first.")
    return _with_registry(settings, registry or _stored_registry(settings))


def find_settings(cluster: Cluster, name: str) -> WorkerSettings | None:
    """Where only an earlier release has run, as much of them as that has stored."""
    if not partition_count(cluster.connect(), state_topic(name)):
        return None
    with closing(SettingsLog(cluster, name)) as stored:
        return cluster.while_unknown(stored.read) or former_settings(cluster, name)


def differ(one: WorkerSettings, other: WorkerSettings) -> bool:
    """In what they do with a record, however their options were spelled."""
    return _shared(replace(one, options={})) != _shared(replace(other, options={}))


def adopted(stored: WorkerSettings, own: WorkerSettings) -> WorkerSettings:
    """The stored settings, with what belongs to this process."""
    join = replace(stored.join, state_dir=own.join.state_dir)
    settings = replace(stored, join=join, skip_expired=own.skip_expired, start_at=own.start_at)
    return _with_registry(settings, own.records.schema_registry or _stored_registry(stored))


class SettingsLog:
    def __init__(self, cluster: Cluster, name: str) -> None:
        self.latest: WorkerSettings | None = None
        self._cluster, self._name, self._log = cluster, name, Log(state_topic(name), 0)
        self._consumer: Consumer | None = None
        self._position = 0
        self._reading = threading.Lock()
        self._closed = threading.Event()

    def read(self) -> WorkerSettings | None:
        """Catch up with all that has been stored until now."""
        with self._reading:
            try:
                self._catch_up()
            except KafkaException:
                self._disconnect()  # after a broker's restart, a client may never recover
                raise
            finally:
                if self._closed.is_set():
                    self._disconnect()
        return self.latest

    def follow(self) -> Self:
        """From now on `latest` is kept fresh in the background."""
        threading.Thread(target=self._follow, name="settings", daemon=True).start()
        return self

    def save(self, settings: WorkerSettings) -> None:
        """Unless they came from here: by now they may have been replaced."""
        latest = self.read()
        if not (latest and (settings.is_stored or _shared(latest) == _shared(settings))):
            value = msgspec.json.encode({"format": _FORMAT, **_shared(settings)})
            send(self._cluster, [(self._log, [(_KEY, value)])])
            self.read()

    def close(self) -> None:
        self._closed.set()
        if self._reading.acquire(blocking=False):
            self._disconnect()
            self._reading.release()

    def _follow(self) -> None:
        while not self._closed.wait(_SECONDS_BETWEEN_LOOKS):
            with suppress(KafkaException, UserError):  # whoever must be sure calls `read`
                self.read()

    def _catch_up(self) -> None:
        if self._consumer is None:
            self._consumer = self._cluster.consumer(self._name, _READING)
            self._consumer.assign([TopicPartition(*self._log, self._position)])
        end, clock = offsets_at(self._consumer, [self._log], OFFSET_END), self._cluster.clock
        heard = clock.monotonic()
        while self._position < end[self._log]:
            for message in self._consumer.consume(500, 0.005):
                self._take(message)
                heard = clock.monotonic()
            if clock.monotonic() - heard > REQUEST_SECONDS:
                raise timed_out(f"{self._log.topic} is silent")

    def _take(self, message: Any) -> None:
        if (error := message.error()) and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
        if message.key() == _KEY and not error:
            self.latest = self._decode(message.value())
        self._position = message.offset() + (not error)

    def _decode(self, value: bytes | None) -> WorkerSettings | None:
        """A tombstone clears them all."""
        if value is None:
            return None
        try:
            found = msgspec.json.decode(value, type=dict)
            if found.get("format") != _FORMAT:
                raise ValueError(f"they have format {found.get('format')}")
            known = found.keys() & _SHARED.keys()
            shared = {name: msgspec.convert(found[name], _SHARED[name]) for name in known}
        except ValueError as error:
            self._disconnect()  # so that the next look meets this record again
            raise UserError(
                f"The settings in {self._log.topic} cannot be read ({error}). Upgrade ranlsh if a "
                "newer release has run; nothing else may write there."
            ) from None
        return WorkerSettings(self._cluster, self._name, is_stored=True, **shared)

    def _disconnect(self) -> None:
        if consumer := self._consumer:
            self._consumer = None
            consumer.close()


def _shared(settings: WorkerSettings) -> dict[str, Any]:
    """Without the way to the registry, which may hold a password."""
    public = _with_registry(settings, None)
    records = replace(public.records, output_schema_id=0)
    public = replace(public, records=records, join=replace(public.join, state_dir=None))
    return {name: msgspec.to_builtins(getattr(public, name)) for name in _SHARED}


def _with_registry(settings: WorkerSettings, registry: RegistryAccess | None) -> WorkerSettings:
    records = replace(settings.records, schema_registry=registry)
    labels = replace(settings.join.labels, schema_registry=registry)
    return replace(settings, records=records, join=replace(settings.join, labels=labels))


def _stored_registry(settings: WorkerSettings) -> RegistryAccess | None:
    url = settings.options.get("--schema-registry")
    return RegistryAccess(url) if isinstance(url, str) else None
