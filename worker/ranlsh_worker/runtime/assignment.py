"""Which tasks a worker has, given the partitions of the inputs that the group has given it.

Kafka's assignor balances only the totals, and could give one worker all the input and another all
the joins. So the group knows only of the inputs, and the other tasks go with their partitions.
"""

from collections.abc import Collection, Mapping

from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.offsets import Log


def tasks_of(
    assigned: Collection[Log], application: Application, partitions: Mapping[str, int]
) -> set[Log]:
    """All workers agree on this, because the number of joins never changes."""
    tasks = set(assigned)
    if application.has_http and application.http not in application.subscribed:
        width = partitions[application.input]
        own = (
            n
            for n in range(partitions[application.http])
            if (application.input, n % width) in tasks
        )
        tasks |= {Log(application.http, number) for number in own}
    if application.has_join:
        joins = partitions[application.pending]
        for topic in (*application.labels, application.pending):
            own = (
                n for n in range(partitions[topic]) if (application.input, n % joins) in assigned
            )
            tasks.update(Log(topic, number) for number in own)
    return tasks
