"""Getting an application ready for `ranlsh serve`: NAME.http becomes one of its inputs."""

import logging
from dataclasses import replace

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import state_topic
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.topics.admin import Topics, partition_count
from ranlsh_worker.runtime.settings import WorkerSettings
from ranlsh_worker.runtime.stored_settings import SettingsLog

log = logging.getLogger(__name__)

_SECONDS_FOR_A_WORKER = 30


def await_settings(cluster: Cluster, name: str, stored: SettingsLog) -> WorkerSettings:
    """A server may be started together with the application's first worker."""
    admin, deadline = cluster.connect(), cluster.clock.monotonic() + _SECONDS_FOR_A_WORKER
    has_said = False
    while not (
        partition_count(admin, state_topic(name)) and (found := cluster.while_unknown(stored.read))
    ):
        if cluster.clock.monotonic() > deadline:
            raise UserError(
                f"No worker of this release has run for {name}. Check --name, or start one first."
            )
        if not has_said:
            has_said = True
            log.warning("waiting for the first worker of %s to start", name)
        cluster.clock.sleep(0.5)
    return found


def enrolled(settings: WorkerSettings, stored: SettingsLog) -> WorkerSettings:
    """The workers take the changed settings up by themselves."""
    if settings.has_http:
        return settings
    changed = replace(
        settings,
        inputs=(*settings.inputs, settings.http),
        records=replace(settings.records, names_topic=True),
        options=settings.options and {**settings.options, "--http": True},
        is_stored=False,
    )
    cluster = settings.cluster
    cluster.while_unknown(Topics(cluster.connect(), changed).prepare)
    if (latest := stored.read()) and latest is not settings:
        return enrolled(latest, stored)
    cluster.while_unknown(lambda: stored.save(changed))
    log.info("from now on the workers of %s read %s too", settings.name, settings.http)
    return stored.latest or changed
