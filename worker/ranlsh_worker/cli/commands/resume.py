"""`ranlsh resume`: let default labels go on, although labels have stopped."""

from typing import Any

import click

from ranlsh_worker.audit.past import past_of
from ranlsh_worker.cli.options.application import application_options
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.pending import Resume, encode
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.offsets import Log
from ranlsh_worker.kafka.client.sender import send
from ranlsh_worker.kafka.topics.admin import partition_count


@click.command()
@application_options
def resume(cluster: Cluster, name: str, **_: Any) -> None:
    """Give default labels again, although labels have stopped or cannot be read.

    Workers hold default labels back meanwhile, since the records may be positives whose labels
    are stuck. Use this once you know that the silence is real.
    """
    topic = past_of(cluster, name).worker.pending
    if not (joins := partition_count(cluster.connect(), topic)):
        raise UserError(f"There is no topic {topic}, so no record waits.")
    send(cluster, [(Log(topic, n), [(b"resume", encode(Resume()))]) for n in range(joins)])
    click.echo("Default labels go on. They are held back again if labels return and then stop.")
