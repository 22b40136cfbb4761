"""The live model and the entities' past, under one version of an application's settings."""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing

from ranlsh import Entities, warm_up
from ranlsh_worker.http.messages import Posted, without_forgotten
from ranlsh_worker.http.own_past import OwnPast
from ranlsh_worker.http.scorer import Scorer, score_features
from ranlsh_worker.kafka.topics.admin import topic_id
from ranlsh_worker.learning.model_store import ModelStore
from ranlsh_worker.learning.replica import Replica
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serde.formats.codecs import Fields
from ranlsh_worker.serde.input.features import without
from ranlsh_worker.serving import embedder
from ranlsh_worker.settings import EMBEDDED_NAME, RecordSettings

_USUAL_LAG = 500


class LiveModel:
    """Making one brings it up to date. It is for one thread at a time, and nothing waits for it."""

    def __init__(self, settings: WorkerSettings) -> None:
        self.settings, records = settings, settings.records
        if records.embed:
            embedder.find(records.embedder_fingerprint, records.embedder)
        models = ModelStore(settings, topic_id(settings.cluster.connect(), settings.examples))
        stopping, self.past = threading.Event(), None
        with ExitStack() as stack:
            replica = Replica(models, stopping, is_awaited=False)
            self.replica = stack.enter_context(closing(replica))
            if settings.has_entities:
                self.past = stack.enter_context(closing(OwnPast(settings, stopping)))
            stack.callback(stopping.set)
            self._resources = stack.pop_all()
        self._tables = self.past.tables if self.past else None
        self._recorded = Scorer(settings, self._tables, recorded=True)
        self._trial = Scorer(settings, self._scratch if self.past else None, recorded=False)
        self._warm_up()

    def score(self, records: Sequence[bytes], recorded: bool) -> list[Posted]:
        """Raises `Refused`. Those that are recorded must go to the past's `expect`."""
        scorer, replica = self._recorded if recorded else self._trial, self.replica
        try:
            now = self.settings.cluster.clock.now()
            posted = scorer.score(records, replica.model, replica.point, now)
        except Exception:
            if recorded and self.past:
                self.past.reset()
            raise
        return without_forgotten(posted, replica.current.commands)

    def what_if(self, features: Sequence[Fields], settings: RecordSettings) -> list[Fields]:
        """A text may have been changed, so its vector is made anew."""
        texts = [without(each, EMBEDDED_NAME.fullmatch) for each in features]
        return score_features(settings, texts, self.replica.model, self.replica.point, self._tables)

    def poll(self) -> bool:
        """Catch up for a short while. Returns whether there is more."""
        self.replica.poll()
        self.replica.listen()
        if self.past:
            self.past.poll()
        return self.replica.lag > _USUAL_LAG

    def close(self) -> None:
        self._resources.close()

    def _scratch(self) -> Entities:
        assert self.past
        return self.past.tables().overlay()

    def _warm_up(self) -> None:
        """So that no request waits for a kernel to load."""
        warm_up(self.replica.model.kind)
        if self.past:
            Entities(["a"]).overlay().enrich([{"a": 1, "b": 1.5, "c": "x"}] * 2, [0, 1])
