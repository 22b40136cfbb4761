"""Giving the workers a command, and waiting until they have carried it out."""

import time
import uuid
from collections.abc import Callable, Sequence

from confluent_kafka.admin import AdminClient
from msgspec.structs import replace

from ranlsh_worker.audit.past import Past
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS
from ranlsh_worker.kafka.client.sender import LogRecords, send
from ranlsh_worker.learning.commands import Command, Forget, Install, after
from ranlsh_worker.learning.history import Rebuilding, Saved, Serving, leading_to
from ranlsh_worker.serde.formats.codecs import Codec

_POLL_SECONDS = 0.5


def starting_point(past: Past, command: Command, *more: Saved) -> Saved | None:
    """The checkpoint from which the workers would rebuild, or None if they could not."""
    in_force = after(past.in_force, replace(command, offset=past.held.stop))
    return next(reversed(leading_to([*past.saved, *more], in_force)), None)


def give(past: Past, command: Command, codec: Codec, words: Sequence[LogRecords] = ()) -> int:
    """Returns its offset. It and the `words` to the joins are written all or not at all."""
    own = past.models.examples, [(b"command", codec.encode(command))]
    transactional_id = f"{past.worker.name}.command.{uuid.uuid4().hex}"
    return send(past.worker.cluster, [*words, own], transactional_id)[-1]


def await_workers(past: Past, offset: int, on_progress: Callable[[int], None]) -> int:
    """Until all serve the command at `offset`, telling how far the slowest has replayed.

    Returns how many they are.
    """
    admin = past.worker.cluster.connect()
    while workers := running_workers(admin, past.worker.name):
        entries = past.models.history.read().entries
        if sum(isinstance(each, Serving) and each.offset > offset for each in entries) >= workers:
            break
        news = [each for each in entries if each not in past.entries]
        if reached := [each.offset for each in news if isinstance(each, Rebuilding)]:
            on_progress(min(reached))
        time.sleep(_POLL_SECONDS)
    return workers


def running_workers(admin: AdminClient, name: str) -> int:
    group = admin.describe_consumer_groups([name], request_timeout=REQUEST_SECONDS)[name].result()
    return len(group.members)


def in_words(command: Command) -> str:
    if isinstance(command, Install):
        return f"install the model {command.candidate[:8]}"
    if not isinstance(command, Forget):
        return f"take back the command at {command.of}"
    if command.is_erasure:
        return f"forget the id {command.of_id!r}, for good"
    conditions = (("label", command.of_class), ("id", command.of_id))
    which = "".join(f", {name} {value!r}" for name, value in conditions if value is not None)
    return f"forget offsets {command.start}:{command.stop}{which}"
