"""An application as it stands at one moment: its examples, checkpoints and commands."""

from functools import cached_property

from ranlsh_worker.clock import as_time
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import REQUEST_SECONDS, Cluster
from ranlsh_worker.kafka.topics.admin import Topics, partition_count, topic_id
from ranlsh_worker.kafka.transactions.state_reader import first_progress
from ranlsh_worker.learning.commands import InForce
from ranlsh_worker.learning.history import Saved, leading_to
from ranlsh_worker.learning.lost_history import ExamplesAlone
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore
from ranlsh_worker.learning.models import new_model
from ranlsh_worker.learning.snapshot import saved_settings, snapshot
from ranlsh_worker.runtime.stored_settings import find_settings
from ranlsh_worker.settings import RecordSettings


class Past:
    def __init__(self, models: ModelStore) -> None:
        self.models = models
        self.worker = models.settings
        self.is_lost = isinstance(models, ExamplesAlone)
        """Whether the history is, so that the model is one that knows only the examples held."""
        self.entries, saved = ([], models.saved()) if self.is_lost else models.history.read()
        self.held = models.held()
        self.saved = [each for each in saved if self.held.start <= each.offset <= self.held.stop]

    @cached_property
    def in_force(self) -> InForce:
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

    @property
    def notes(self) -> list[str]:
        """For whoever takes its model."""
        held = f"{self.worker.examples} still holds, from offset {self.held.start} on"
        return [f"The history is lost, so this model knows only what {held}."] * self.is_lost

    def too_old(self, what: str) -> UserError:
        earliest = self.points[0]
        return UserError(
            f"{what} is older than the history of the model that serves. The earliest point is "
            f"offset {earliest.offset}, of {as_time(earliest.timestamp)}."
        )


def has_examples(cluster: Cluster, name: str) -> bool:
    """Not before the first start, nor where only a release with a model for each partition ran."""
    return f"{name}.examples" in cluster.connect().list_topics(timeout=REQUEST_SECONDS).topics


def past_of(cluster: Cluster, name: str, *, may_be_lost: bool = False) -> Past:
    admin = cluster.connect()
    progress = first_progress(cluster, admin, name)
    application = Application(cluster, name, (progress.input if progress else name,))
    if not partition_count(admin, topic := application.examples):
        cure = "Start a worker, which makes it" if progress else "Check --name"
        raise UserError(f"There is no topic {topic}. {cure}.")
    examples_id = topic_id(admin, topic)
    if partition_count(admin, application.history):
        past = Past(ModelStore(application, examples_id))
        if past.saved:
            return past
    if not may_be_lost:
        raise UserError(
            f"{application.history} holds no model. Start a worker, which makes one from the "
            "examples if it can, or install one with `ranlsh checkpoint import`."
        )
    stored = find_settings(cluster, name) if progress and progress.has_history else None
    settings = stored.records if stored else RecordSettings()
    return Past(ExamplesAlone(application, examples_id, snapshot(settings, new_model(settings))))


def prepare_history(cluster: Cluster, name: str, input: str | None) -> bool:
    """Make the topics that a model needs. Returns whether a worker has ever used them."""
    admin = cluster.connect()
    progress = first_progress(cluster, admin, name)
    application = Application(cluster, name, (progress.input if progress else input or name,))
    if not all(partition_count(admin, topic) for topic in application.lasting):
        cluster.while_unknown(Topics(admin, application).prepare)
    return bool(progress and progress.has_history)
