"""An application as it stands at one moment: its examples, checkpoints and commands."""

from datetime import UTC, datetime
from functools import cached_property

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster
from ranlsh_worker.kafka.topics.admin import Topics, partition_count, topic_id
from ranlsh_worker.kafka.transactions.state_reader import first_progress
from ranlsh_worker.learning.commands import InForce
from ranlsh_worker.learning.history import Saved, leading_to
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore
from ranlsh_worker.learning.snapshot import saved_settings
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
                f"{self.worker.history} has lost the model. Install one with "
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


def has_history(cluster: Cluster, name: str) -> bool:
    """Not before the first start, nor where only a release with a model for each partition ran."""
    return f"{name}.history" in cluster.connect().list_topics(timeout=REQUEST_SECONDS).topics


def past_of(cluster: Cluster, name: str) -> Past:
    admin = cluster.connect()
    progress = first_progress(cluster, admin, name)
    application = Application(cluster, name, (progress.input if progress else name,))
    for topic in (application.examples, application.history):
        if partition_count(admin, topic):
            continue
        if not progress:
            raise UserError(f"There is no topic {topic}. Check --name.")
        raise UserError(f"There is no topic {topic} yet. Start a worker, which makes it.")
    return Past(ModelStore(application, topic_id(admin, application.examples)))


def prepare_history(cluster: Cluster, name: str, input: str | None) -> None:
    """Make the topics that a model needs, for an application that may never have run."""
    admin = cluster.connect()
    progress = first_progress(cluster, admin, name)
    application = Application(cluster, name, (progress.input if progress else input or name,))
    if not all(partition_count(admin, topic) for topic in application.lasting):
        cluster.while_unknown(Topics(admin, application).prepare)


def as_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
