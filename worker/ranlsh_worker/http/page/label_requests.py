"""The label requests that are open.

They are taken from NAME.pending, since that also shows each label that comes, from whatever
source, and how far the waits have ended.
"""

from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from ranlsh_worker.http.page.tail import Tail, newest
from ranlsh_worker.join.pending import ERASED, PendingRecords, Rows, WatermarkBatch, decode
from ranlsh_worker.join.watermarks import Watermarks
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, timed_out
from ranlsh_worker.kafka.client.offsets import Log, offset_since, stable_ends
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.formats.codecs import codec_for
from ranlsh_worker.serving.checks import from_bytes

MOST_REQUESTS = 5000
_LABELS_REMEMBERED = 50_000
"""A label may come before its record."""
_SLACK_MS = 60_000


@dataclass
class LabelRequest:
    join: int
    served_at: int
    time: int
    """The record's event time."""
    prediction: dict[str, Any]
    format: str
    encoded_features: bytes
    is_labelled: bool

    @property
    def features(self) -> Any:
        return codec_for(self.format).decoder(Any)(self.encoded_features)


class RequestBook:
    """The newest requests, by the hex of their ids' keys. For one thread at a time."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.settings = settings
        self.requests: dict[str, LabelRequest] = {}
        self._labelled: tuple[set[bytes | None], set[bytes | None]] = set(), set()
        topics = [*settings.inputs, *settings.labels]
        self._watermarks = defaultdict[int, Watermarks](lambda: Watermarks(topics))
        self.tail = Tail(settings, settings.pending, _starts(settings))
        self.is_read = False
        """Whether it has been up to date once."""

    def catch_up(self) -> None:
        for join, chunk in self.tail.read():
            for message in map(decode, chunk.values):
                if isinstance(message, WatermarkBatch):
                    self._watermarks[join].take(message.watermarks)
                elif isinstance(message, Rows):
                    self._take_labels(message)
                if isinstance(message, PendingRecords):
                    self._take_requests(join, message)
        self.is_read |= self.tail.is_current
        if len(self.requests) > MOST_REQUESTS:
            ranked = sorted(self.requests.items(), key=lambda each: each[1].served_at)
            self.requests = dict(ranked[-MOST_REQUESTS:])

    def waits(self, request: LabelRequest, now: int) -> bool:
        wait, watermark = self.settings.join.wait, self._watermarks[request.join].current
        is_passed = watermark is not None and watermark.time > request.time + wait
        return now < request.served_at + wait and not is_passed

    def _take_labels(self, rows: Rows) -> None:
        for key, label in zip(rows.keys, rows.labels, strict=True):
            if key and label:
                self._labelled[0].add(key)
                if label == ERASED:
                    self.requests.pop(key.hex(), None)
                elif request := self.requests.get(key.hex()):
                    request.is_labelled = True
        if len(self._labelled[0]) > _LABELS_REMEMBERED:
            self._labelled = set(), self._labelled[0]

    def _take_requests(self, join: int, records: PendingRecords) -> None:
        stated, decoded = from_bytes(records.stated), codec_for(records.format).decoder(Any)
        for row in np.flatnonzero(stated["picked"] | stated["fair"]).tolist():
            key = records.keys[row]
            if not key or records.labels[row]:
                continue
            if (prediction := decoded(records.outputs[row])).get("ask"):
                former = self.requests.get(key.hex())
                is_labelled = any(key in keys for keys in self._labelled)
                self.requests[key.hex()] = LabelRequest(
                    *(join, records.at, records.times[row], prediction),
                    *(records.format, records.features[row]),
                    is_labelled or bool(former and former.is_labelled),
                )


def _starts(settings: WorkerSettings) -> dict[int, int]:
    """Where NAME.pending stood before the newest requests. Half of their offsets may be markers."""
    cluster, now = settings.cluster, settings.cluster.clock.now()
    starts = newest(settings, settings.requests, 2 * MOST_REQUESTS)
    with closing(Tail(settings, settings.requests, starts)) as tail:
        times = [next(iter(chunk.timestamps)) for _, chunk in tail.read(REQUEST_SECONDS)]
        if not tail.is_current:
            raise timed_out(f"{settings.requests} is silent")
    since = max(min(times, default=now), now - settings.join.wait) - _SLACK_MS
    logs = [Log(settings.pending, number) for number in newest(settings, settings.pending, 0)]
    ends = stable_ends(cluster, settings.name, logs)
    return {
        log.partition: offset_since(cluster, settings.name, log, since, ends[log]) for log in logs
    }
