"""Workers of an earlier release never run beside this one's.

Those with a shared model deal out the joins in another way, so both would make the same examples.
The others would go on learning into models of which this release has already taken its copy.
"""

import logging

from confluent_kafka.admin import AdminClient

from ranlsh_worker.audit.commanding import running_workers
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.transactions.state import FORMAT, Progress
from ranlsh_worker.kafka.transactions.state_reader import first_progress
from ranlsh_worker.monitoring.health import Health

log = logging.getLogger(__name__)

_POLL_SECONDS = 1.0


def is_of_an_earlier_release(first: Progress | None) -> bool:
    return first is not None and first.format < FORMAT


def stand_by(application: Application, admin: AdminClient, health: Health) -> None:
    """Until the group is empty, or another worker of this release has taken over.

    It is ready meanwhile, so that a rolling update goes on to stop the old workers.
    """
    cluster, name = application.cluster, application.name

    def must_wait() -> bool:
        is_old = is_of_an_earlier_release(first_progress(cluster, admin, name))
        return is_old and running_workers(admin, name) > 0

    while cluster.while_unknown(must_wait):
        if not health.ready:
            log.warning(
                "%s still has workers of an earlier release. This one stands by until all of "
                "them have been stopped, or their sessions have timed out",
                name,
            )
        health.ready = True
        cluster.clock.sleep(_POLL_SECONDS)
    health.ready = False
