"""The tables that the options ask for."""

from ranlsh import Entities, class_name
from ranlsh_worker.errors import UserError
from ranlsh_worker.join.settings import JoinSettings
from ranlsh_worker.settings import RecordSettings


def new_tables(settings: RecordSettings, join: JoinSettings | None = None) -> Entities:
    """Empty ones. Without --positive, the class that a topic of labels reports stands in."""
    for part in {settings.label_field, settings.time_field}.intersection(settings.entity_parts):
        raise UserError(f"--entity {part} names the label or the time. Name a card or a user.")
    positive = settings.positive or (join and class_name(join.labels.label_value))
    try:
        return Entities(
            settings.entity,
            positive=positive or None,
            types=settings.types,
            max_entities=settings.max_entities,
        )
    except ValueError as error:
        raise UserError(f"Check --entity: {error}.") from None
