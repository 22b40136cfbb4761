"""Choosing a candidate, and making it the model that serves."""

import hashlib
from dataclasses import replace

from msgspec import structs

from ranlsh import Model
from ranlsh_worker.audit.commanding import starting_point
from ranlsh_worker.audit.past import Past
from ranlsh_worker.audit.replay import Newcomer
from ranlsh_worker.errors import UserError
from ranlsh_worker.learning.commands import Install, forgets, installed
from ranlsh_worker.learning.history import Candidate, Origin, Tried
from ranlsh_worker.learning.models import new_model
from ranlsh_worker.learning.snapshot import with_model
from ranlsh_worker.serving.embeddings import check_embeddings
from ranlsh_worker.settings import RecordSettings


def newcomer_for(past: Past, given: RecordSettings, afresh: bool) -> Newcomer | None:
    """What is not given is as the live model has it. None if that is all there is."""
    live, seen = past.latest.model, installed(past.in_force)
    kind = given.model or live.kind
    settings = (live.settings if kind == live.kind else {}) | dict(given.model_settings)
    chosen = new_model(replace(given, model=kind, model_settings=settings))
    model = Model(kind, types=live.types | chosen.types, **chosen.settings)
    vectors = [
        vector for name, vector in past.settings.embeddings.items() if name in given.features
    ]
    features = (*given.features, *vectors) if given.features else seen.features
    fields = Install("", given.ignore or seen.ignore, features)
    is_the_same = (kind, model.settings, model.types) == (live.kind, live.settings, live.types)
    if is_the_same and fields == structs.replace(seen, candidate="", offset=-1) and not afresh:
        return None
    return Newcomer(model.to_bytes(), fields)


def remember(past: Past, file: bytes, fields: Install) -> None:
    """So that, once imported, the model in this file learns on from where the backtest ended."""
    if past.is_lost:
        return
    tried = Tried(
        id=_hash(file),
        offset=past.held.stop,
        timestamp=past.worker.cluster.clock.now() / 1000,
        commands=past.in_force,
        ignore=fields.ignore,
        features=fields.features,
    )
    past.models.history.add(tried)


def nominate(past: Past, model: Model, file: bytes, live: bytes | None) -> tuple[Install, int]:
    """Put a model into the history. Returns its command, and the offset from which it learns.

    `live` is the snapshot of the model that serves, unless that is lost.
    """
    tried = Tried(id="", offset=past.held.stop, timestamp=0, commands=past.in_force)
    known = [each for each in past.entries if isinstance(each, Tried) and each.id == _hash(file)]
    tried = known[0] if known else tried
    if live:
        check_embeddings(past.settings, model.types)
    if tried.offset < past.held.start:
        raise UserError("The examples since that backtest are no longer all there. Run it again.")
    saved = past.models.history.save(
        Candidate, tried.offset, tried.commands, with_model(live, model)
    )
    command = Install(saved.id, tried.ignore, tried.features)
    if starting_point(past, command, saved) is None:
        past.models.history.delete([saved])
        raise UserError("What is forgotten has changed since that backtest. Run it again.")
    return command, tried.offset


def begin_anew(past: Past, model: Model) -> None:
    """Where there is no model to command, the workers start from this one. Forgets stay."""
    history = past.models.history
    history.delete(history.read().entries)
    history.save(Origin, past.held.stop, tuple(forgets(past.in_force)), with_model(None, model))


def _hash(file: bytes) -> str:
    return hashlib.sha256(file).hexdigest()
