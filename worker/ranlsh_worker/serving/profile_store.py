"""Keeping the profile of a partition's fields in the state topic."""

import msgspec

from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.transactions.records import Records
from ranlsh_worker.kafka.transactions.state import StateCheckpoint, TaskState
from ranlsh_worker.learning.commands import InForce, forgotten
from ranlsh_worker.learning.snapshot import Versioned, unpack
from ranlsh_worker.runtime.outbox import Outbox
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.serving.profile import SAMPLES, FieldWatch, Profile


class StoredProfile(Versioned):
    profile: Profile


class ProfileStore:
    """Without it, a restart would take a broken field for the usual state of things.

    No output depends on a profile, so one that is a little old needs no replay.
    """

    def __init__(self, settings: WorkerSettings, state: TaskState) -> None:
        self._settings = settings
        self._stored = state._replace(place=state.place.within("profile"))
        self._keys = self._stored.keys()
        self._taken = 0
        self._due_at = 0.0

    def load(self, inherited: Profile | None) -> Profile:
        """Without the fields that the options leave out by now. A damaged one is begun anew."""
        checkpoint = self._stored.checkpoint()
        stored = checkpoint and unpack(checkpoint.data, StoredProfile).profile
        profile = stored or inherited or Profile()
        is_feature = self._settings.records.is_feature
        fields = {name: each for name, each in profile.fields.items() if is_feature(name)}
        return Profile(profile.taken, profile.due, fields, profile.ids)

    def save_if_due(self, watch: FieldWatch, commands: InForce, outbox: Outbox) -> None:
        """At the start, once it is full and once it has lost a forgotten record.

        Otherwise as often as a checkpoint, if it has changed.
        """
        if watch.forget(forgotten(commands).hashes):
            self._taken, self._due_at = -1, 0.0
        profile, clock, place = watch.profile, self._settings.cluster.clock, self._stored.place
        now = clock.monotonic()
        has_filled = self._taken < SAMPLES <= profile.taken
        if profile.taken == self._taken or not (has_filled or now >= self._due_at):
            return
        data = msgspec.msgpack.encode(StoredProfile(2, profile))
        records = dict(StateCheckpoint(0, 0, clock.now() / 1000, data).records(place))
        keys = [*records, *(key for key in self._keys if key not in records)]
        log = Log(self._settings.state, place.partition)
        outbox.add(Records(log, keys, list(map(records.get, keys))))
        self._keys, self._taken = list(records), profile.taken
        self._due_at = now + self._settings.checkpoint_interval
