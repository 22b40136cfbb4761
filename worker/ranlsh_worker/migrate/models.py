"""The models that releases 0.1.0 and 0.2.0 kept in the state topic, one for each partition."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application, state_topic
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.client.sender import send
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.kafka.transactions.state import Progress, StateCheckpoint, input_place
from ranlsh_worker.kafka.transactions.state_reader import read_state
from ranlsh_worker.migrate.followers import learners_model
from ranlsh_worker.migrate.partitions import PartitionSnapshot, partition_snapshot
from ranlsh_worker.runtime.settings import WorkerSettings


class FormerModel(NamedTuple):
    model: Model
    owner: str

    def __str__(self) -> str:
        return f"that of {self.owner}, of version {self.model.version}"


def former_checkpoints(cluster: Cluster, name: str) -> dict[int, StateCheckpoint]:
    """By partition. Their models stay in the state topic after an upgrade."""
    return dict(_checkpoints(cluster, name))


def delete_former_checkpoints(application: Application) -> list[Log]:
    """Those of the partitions that no longer need theirs. Returns the logs that ever held any."""
    cluster, topic, logs = application.cluster, application.state, []
    for number in range(partition_count(cluster.connect(), topic)):
        state = read_state(cluster, application.name, place := input_place(number))
        slots, progress = (place.key(0, ""), place.key(1, "")), state.progress()
        keys = [key for key in state.values if key and key.startswith(slots)]
        if keys and progress and progress.has_history:
            logs.append(Log(topic, number))
            send(cluster, [(logs[-1], [(key, None) for key in keys if state.values[key]])])
    return logs


def former_model(settings: WorkerSettings, first: Progress) -> FormerModel | None:
    """That of the partition which learned most or, for a follower, of its learner."""
    best = None
    for number, checkpoint in _checkpoints(settings.cluster, settings.name):
        saved = partition_snapshot(checkpoint)
        if saved and saved.model is None:
            return FormerModel(*learners_model(settings, first))
        if (model := _intact(saved)) and not (best and best.model.version >= model.version):
            best = FormerModel(model, f"partition {number}, which has learned most")
    if first.generation and not best:
        raise UserError(
            f"No checkpoint in {settings.state} is intact. Install a model with "
            "`ranlsh checkpoint import`, or start afresh under another --name."
        )
    return best


def _checkpoints(cluster: Cluster, name: str) -> Iterator[tuple[int, StateCheckpoint]]:
    for number in range(partition_count(cluster.connect(), state_topic(name))):
        if checkpoint := read_state(cluster, name, input_place(number)).checkpoint():
            yield number, checkpoint


def _intact(saved: PartitionSnapshot | None) -> Model | None:
    with suppress(ValueError):
        if saved and saved.model:
            return Model.from_bytes(saved.model)
    return None
