"""A follower served the model of a learner, and forwarded its labelled records to that one's input.

The learner's name was never stored. So it is looked for among the applications on the cluster.
"""

import logging
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from typing import NamedTuple

from confluent_kafka import KafkaException

from ranlsh import Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import state_topic
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS
from ranlsh_worker.kafka.client.offsets import Log, held_offsets
from ranlsh_worker.kafka.client.scan import scan
from ranlsh_worker.kafka.transactions.state import Progress, input_place
from ranlsh_worker.kafka.transactions.state_reader import StateReader
from ranlsh_worker.learning.snapshot import unpack
from ranlsh_worker.migrate.partitions import PartitionSnapshot
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.input.batch import Batch
from ranlsh_worker.serde.input.features import for_model, plain
from ranlsh_worker.serde.input.records import RecordReader
from ranlsh_worker.serving.embeddings import add_embeddings
from ranlsh_worker.settings import RecordSettings

log = logging.getLogger(__name__)

_LOOKED_AT = 100


class _Learner(NamedTuple):
    name: str
    input: Log
    offset: int
    """The model has learned the input up to here."""
    model: Model
    settings: RecordSettings


def learners_model(follower: WorkerSettings, first: Progress) -> tuple[Model, str]:
    """With all that was forwarded to it, and the words for whose it is."""
    found = _likely_learners(follower, first)
    if len(found) != 1:
        which = " or ".join(sorted(each.name for each in found)) or "not found"
        raise UserError(
            f"{follower.name} was a follower, and its learner is {which}. Save the learner's model "
            f"with `ranlsh checkpoint export`, and give it to {follower.name} with "
            "`ranlsh checkpoint import`."
        )
    _catch_up(follower, learner := found[0])
    return learner.model, f"its learner {learner.name}"


def _likely_learners(follower: WorkerSettings, first: Progress) -> list[_Learner]:
    """A progress of release 0.2.0 names the topic of its last forwards. One of 0.1.0 does not."""
    learners = list(_possible_learners(follower))
    own = {*follower.written, follower.requests}
    if forwarded_to := {each.topic for each in first.outputs} - own:
        return [each for each in learners if each.input.topic in forwarded_to]
    latest = _latest(follower, Log(follower.input, 0), follower.records)
    if names := {name for batch in latest for name in _field_names(batch)}:
        learners = [each for each in learners if _knows_any(each.model, names)]
    if len(learners) > 1 and any(any(batch.truths) for batch in latest):
        return [each for each in learners if _has_forwards(follower, each)] or learners
    return learners


def _possible_learners(follower: WorkerSettings) -> Iterator[_Learner]:
    """Those that had one partition, with a model of its own."""
    cluster = follower.cluster
    for topic, found in cluster.connect().list_topics(timeout=REQUEST_SECONDS).topics.items():
        name = topic.removesuffix(state_topic(""))
        if name in (topic, follower.name) or len(found.partitions) != 1:
            continue
        with suppress(KafkaException, UserError, ValueError):  # it may be another program's
            with closing(StateReader(cluster, name, [0], group=follower.name)) as reader:
                reader.catch_up()
                state = reader.state(input_place(0))
            if (progress := state.progress()) and (checkpoint := state.checkpoint()):
                saved = unpack(checkpoint.data, PartitionSnapshot)
                model = Model.from_bytes(saved.model or b"")
                then = replace(saved.settings, schema_registry=follower.records.schema_registry)
                yield _Learner(name, Log(progress.input, 0), checkpoint.offset, model, then)


def _field_names(batch: Batch) -> set[str]:
    records = map(plain, filter(None, batch.features))
    return {str(name) for each in records if isinstance(each, dict) for name in each}


def _knows_any(model: Model, names: set[str]) -> bool:
    """The model names the parts of a field with dots."""
    return any(field in names or field.partition(".")[0] in names for field in model.fields)


def _has_forwards(follower: WorkerSettings, learner: _Learner) -> bool:
    """A forward has no id, and holds its record in the field `features`."""
    with suppress(KafkaException, UserError):
        for batch in _latest(follower, learner.input, learner.settings):
            pairs = zip(batch.ids, batch.values, strict=True)
            if any(key is None and b"features" in value for key, value in pairs):
                return True
    return False


def _catch_up(follower: WorkerSettings, learner: _Learner) -> None:
    """The learner may have been behind, or killed between two checkpoints."""
    if not learner.settings.learn:
        return
    try:
        held = _held(follower, learner.input)
        unlearned = range(max(learner.offset, held.start), held.stop)
        for batch in _read(follower, learner.input, unlearned, learner.settings):
            if whole := batch.where(list(map(all, zip(batch.features, batch.truths, strict=True)))):
                add_embeddings(whole, learner.settings)
                learner.model.predict_learn(for_model(whole.features), whole.labels, strict=False)
    except (KafkaException, UserError) as error:  # a follower needed no right to read there
        log.warning("the model lacks the labels since %s was last saved: %s", learner.name, error)


def _latest(follower: WorkerSettings, where: Log, settings: RecordSettings) -> list[Batch]:
    return list(_read(follower, where, _held(follower, where)[-_LOOKED_AT:], settings))


def _held(follower: WorkerSettings, where: Log) -> range:
    return held_offsets(follower.cluster, follower.name, [where])[where]


def _read(
    follower: WorkerSettings, where: Log, offsets: range, settings: RecordSettings
) -> Iterator[Batch]:
    reader = RecordReader(settings)
    return (reader.read(chunk)[0] for chunk in scan(follower, where, offsets))
