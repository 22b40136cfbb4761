"""A shared application as it stands at one moment: its examples, checkpoints and commands."""

from datetime import UTC, datetime
from functools import cached_property

from confluent_kafka.admin import AdminClient

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster
from ranlsh_worker.kafka.topics.admin import partition_count, topic_id
from ranlsh_worker.kafka.transactions.state import SHARED_FORMAT
from ranlsh_worker.kafka.transactions.state_reader import first_progress
from ranlsh_worker.learning.commands import InForce
from ranlsh_worker.learning.history import Saved, leading_to
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore
from ranlsh_worker.learning.snapshot import saved_settings
from ranlsh_worker.runtime.settings import WorkerSettings, state_topic
from ranlsh_worker.settings import RecordSettings


class Past:
    def __init__(self, models: ModelStore) -> None:
        self.models = models
        self.worker = models.settings
        self.entries, saved = models.history.read()
        self.held = models.held()
        self.saved = [each for each in saved if self.held.start <= each.offset <= self.held.stop]

    @cached_property
    def in_force(self) -> InForce:
        if not self.saved:
            raise UserError(
                f"{self.worker.history} has lost the shared model. Install one with "
                "`ranlsh checkpoint import`."
            )
        return self.models.in_force(self.saved, self.held.stop)

    @cached_property
    def points(self) -> list[Saved]:
        """The checkpoints from which today's model follows, the oldest first."""
        if not (points := leading_to(self.saved, self.in_force)):
            raise self.models.has_no_checkpoint()
        return points

    @cached_property
    def latest(self) -> ModelAtOffset:
        """The newest checkpoint that is intact."""
        return self.models.load(self.points[::-1])

    @cached_property
    def settings(self) -> RecordSettings:
        """Those that the workers had last."""
        return saved_settings(self.latest.data)

    def too_old(self, what: str) -> UserError:
        earliest = self.points[0]
        return UserError(
            f"{what} is older than the history of the model that serves. The earliest point is "
            f"offset {earliest.offset}, of {as_time(earliest.timestamp)}."
        )


def shared_past(cluster: Cluster, name: str) -> Past | None:
    """None unless the application's model is shared."""
    admin = cluster.connect()
    progress = first_progress(cluster, admin, name)
    settings = WorkerSettings(cluster, progress.input if progress else name, name)
    if progress and progress.format != SHARED_FORMAT:
        return None
    if not (progress or _exists(admin, settings.history)):  # which outlives a lost state topic
        return None
    for topic in (settings.examples, settings.history):
        if not partition_count(admin, topic):
            raise UserError(f"The topic {topic} is gone. Start a worker, which makes it anew.")
    return Past(ModelStore(settings, topic_id(admin, settings.examples)))


def past_of(cluster: Cluster, name: str) -> Past:
    if past := shared_past(cluster, name):
        return past
    if not partition_count(cluster.connect(), state_topic(name)):
        raise UserError(f"There is no topic {state_topic(name)}. Check --name.")
    raise UserError(
        f"The model of {name} is not shared, so it keeps no log of examples. To move, stop its "
        "workers and start them with --shared: progress, waiting records and a model are kept."
    )


def _exists(admin: AdminClient, topic: str) -> bool:
    """An application that is not shared need have no rights on that name."""
    return topic in admin.list_topics(timeout=REQUEST_SECONDS).topics


def as_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
