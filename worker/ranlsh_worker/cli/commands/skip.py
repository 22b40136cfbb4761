"""`ranlsh skip`: pass over input that has not been served yet."""

from contextlib import closing

import click
from confluent_kafka import KafkaError, KafkaException

from ranlsh_worker.cli.options.application import application_options
from ranlsh_worker.cli.options.times import start_time
from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.cluster import Cluster
from ranlsh_worker.kafka.client.offsets import Log, group_commits, offsets_at, signed, stable_ends
from ranlsh_worker.kafka.topics.admin import partition_count
from ranlsh_worker.kafka.transactions.state_reader import first_progress, read_state


@click.command()
@application_options
@click.option(
    "--to",
    metavar="latest|TIME",
    required=True,
    callback=start_time,
    help="Where to go on: at the end, at 2026-03-01T14:00Z, or as long ago as 90m.",
)
def skip(cluster: Cluster, name: str, input: str | None, to: int | None) -> None:
    """Pass over a backlog. Its records get no prediction, and teach nothing.

    Stop the workers first. It applies to one input: the first, or the one that --input names.
    Workers go by their own progress, so resetting the consumer group's offsets skips nothing.
    """
    admin = cluster.connect()
    if not (first := first_progress(cluster, admin, name)):
        raise UserError(f"{name} has never run. Check --name, or give `ranlsh run` --start-at.")
    application, topic = Application(cluster, name, (first.input,)), input or first.input
    known = read_state(cluster, name, application.place(Log(topic, 0))).progress()
    if not known or topic == application.pending:
        raise UserError(f"{topic} is not an input of {name}. Check --input.")
    logs = [Log(topic, number) for number in range(partition_count(admin, topic))]
    ends, committed = stable_ends(cluster, name, logs), group_commits(cluster, name, logs)
    done = {log: each.offset for log, each in committed.items() if each.is_signed}
    with closing(cluster.consumer(name)) as consumer:
        found = offsets_at(consumer, logs, to or 0)
        offsets = {log: ends[log] if at < 0 else at for log, at in found.items()}
        offsets = {log: at for log, at in offsets.items() if at > done.get(log, 0)}
        try:
            if offsets:
                consumer.commit(offsets=signed(offsets), asynchronous=False)
        except KafkaException as error:
            if error.args[0].code() == KafkaError.UNKNOWN_MEMBER_ID:
                raise UserError(f"Workers of {name} are running. Stop them first.") from None
            raise
    for log, offset in sorted(offsets.items()):
        click.echo(f"Partition {log.partition} of {topic} goes on at offset {offset}.")
    if not offsets:
        click.echo("All records up to there have been served, so none is skipped.")
