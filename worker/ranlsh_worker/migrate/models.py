"""The models that releases 0.1.0 and 0.2.0 kept in the state topic, one for each partition."""

import logging
from collections.abc import Iterator
from contextlib import suppress

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from ranlsh import Model
from ranlsh_worker.errors import Unusable, UserError
from ranlsh_worker.kafka.application import Application, state_topic
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.topics.admin import partition_count, topic_id
from ranlsh_worker.kafka.transactions.state import Progress, StateCheckpoint, input_place
from ranlsh_worker.kafka.transactions.state_reader import first_progress, read_state
from ranlsh_worker.learning.model_store import ModelStore
from ranlsh_worker.migrate.partitions import PartitionSnapshot, partition_snapshot
from ranlsh_worker.serde.formats.codecs import codec_for

log = logging.getLogger(__name__)

_LOOKED_AT = 100


def former_checkpoints(cluster: Cluster, name: str) -> dict[int, StateCheckpoint]:
    """By partition. They stay in the state topic after an upgrade."""
    numbers = range(partition_count(cluster.connect(), state_topic(name)))
    found = {n: read_state(cluster, name, input_place(n)).checkpoint() for n in numbers}
    return {number: saved for number, saved in found.items() if saved}


def _snapshots(cluster: Cluster, name: str) -> list[PartitionSnapshot]:
    return list(filter(None, map(partition_snapshot, former_checkpoints(cluster, name).values())))


def former_model(application: Application, admin: AdminClient, first: Progress) -> Model | None:
    """That of the partition which learned most or, for a follower, of its learner."""
    snapshots = _snapshots(application.cluster, application.name)
    if snapshots and not any(each.model for each in snapshots):
        return _learners_model(application, admin, first, snapshots[0])
    if not (best := _most_learned(snapshots)) and first.generation:
        raise UserError(
            f"No checkpoint in {application.state} is intact. Install a model with "
            "`ranlsh checkpoint import`, or start afresh under another --name."
        )
    return best


def _most_learned(snapshots: list[PartitionSnapshot]) -> Model | None:
    best = None
    for file in filter(None, (each.model for each in snapshots)):
        with suppress(ValueError):
            model = Model.from_bytes(file)
            best = model if best is None or model.version > best.version else best
    return best


def _learners_model(
    follower: Application, admin: AdminClient, first: Progress, saved: PartitionSnapshot
) -> Model:
    """The learner's name was not stored, so it is known by the topic that the follower wrote."""
    learners = list(_possible_learners(follower, admin, saved))
    written = {each.topic for each in first.outputs}
    learners = [each for each in learners if each[1].input in written] or learners
    if len(learners) == 1:
        [(name, progress)], cluster = learners, follower.cluster
        log.info("%s was a follower, and goes on with the model of %s", follower.name, name)
        if progress.has_history:
            learner = Application(cluster, name, (progress.input,))
            models = ModelStore(learner, topic_id(admin, learner.examples))
            return models.model_at(models.held().stop).model
        if model := _most_learned(_snapshots(cluster, name)):
            return model
    raise UserError(
        f"{follower.name} was a follower, and its learner cannot be told. Save the learner's model "
        f"with `ranlsh checkpoint export`, and give it to {follower.name} with `checkpoint import`."
    )


def _possible_learners(
    follower: Application, admin: AdminClient, saved: PartitionSnapshot
) -> Iterator[tuple[str, Progress]]:
    for topic, found in admin.list_topics(timeout=REQUEST_SECONDS).topics.items():
        name = topic.removesuffix(state_topic(""))
        if name not in (topic, follower.name) and len(found.partitions) == 1:
            with suppress(KafkaException, UserError):  # it may be another program's
                progress = first_progress(follower.cluster, admin, name)
                if progress and _has_forwards(follower, Log(progress.input, 0), saved):
                    yield name, progress


def _has_forwards(follower: Application, where: Log, saved: PartitionSnapshot) -> bool:
    held = held_offsets(follower.cluster, follower.name, [where])[where]
    codec, names = codec_for(saved.settings.format), {"features", saved.settings.label_field}
    for chunk in scan(follower, where, held[-_LOOKED_AT:]):
        for value in filter(None, chunk.values):
            with suppress(Unusable):
                if codec.decode(value).keys() == names:
                    return True
    return False
