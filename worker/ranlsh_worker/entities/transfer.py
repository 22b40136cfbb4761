"""The tables on their way out of an application and into one, beside a model."""

import threading
from contextlib import closing

from ranlsh import Entities
from ranlsh_worker.entities.follower import EntityFollower
from ranlsh_worker.entities.options import new_tables
from ranlsh_worker.entities.snapshots import write_pieces
from ranlsh_worker.entities.topic import EVENTS, encode_manifest, log_of
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.kafka.client.sender import send
from ranlsh_worker.kafka.topics.admin import Topics, partition_count
from ranlsh_worker.runtime.stored_settings import find_settings


class _WithEntities(Application):
    @property
    def has_entities(self) -> bool:
        return True


def current_tables(application: Application) -> Entities | None:
    """None where the workers have no --entity."""
    settings = find_settings(application.cluster, application.name)
    if not (settings and settings.has_entities):
        return None
    empty = new_tables(settings.records, settings.join)
    with closing(EntityFollower(settings, empty, threading.Event())) as follower:
        return follower.base


def import_tables(application: Application, tables: Entities, force: bool) -> tuple[bool, str]:
    """Returns whether they have replaced the application's, and that in words."""
    own = current_tables(application)
    if own and not force and _knows_more(own, tables):
        return False, (
            f"The entities' past stays: it has {own.records:,} records, and the file's "
            f"{tables.records:,}. --force replaces it."
        )
    cluster, admin = application.cluster, application.cluster.connect()
    if not partition_count(admin, application.entities):
        wanting = _WithEntities(cluster, application.name, application.inputs)
        cluster.while_unknown(Topics(admin, wanting).prepare)
    manifest = encode_manifest(write_pieces(application, tables.pieces()))
    send(cluster, [(log_of(application, EVENTS), [(b"manifest", manifest)])])
    words = f"The entities' past is now the file's, of {tables.records:,} records."
    if not (own and set(tables.kinds) <= set(own.kinds)):
        words += f" The workers need --entity {','.join(tables.kinds)}."
    return True, words


def _knows_more(own: Entities, other: Entities) -> bool:
    """So that going back to an earlier model loses nothing that has happened since."""
    filled = {kind for kind, fill in own.fill.items() if fill.entities}
    is_alike = own.positive == other.positive and filled >= set(other.kinds)
    return is_alike and own.records >= other.records
