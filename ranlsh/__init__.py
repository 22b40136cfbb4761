"""A classifier for streams: a growing RBF network that learns only the records worth learning."""

from ranlsh._entities.entities import Entities
from ranlsh._entities.events import Activity, Outcomes
from ranlsh._entities.likely import likely_entities
from ranlsh._entities.stored import EntitiesFileError, pack_events, unpack_events
from ranlsh._features.forms.dates import parse_date, tells_day_first
from ranlsh._features.forms.structures import parse_structure
from ranlsh._features.labels import Label, class_key, class_name
from ranlsh._features.scales import MARK as PAST_MARK
from ranlsh._features.table import Table
from ranlsh._features.values import RecordError
from ranlsh._learners.catalogue import MODELS
from ranlsh._model import Model
from ranlsh._results import Explanation, Prediction, Predictions, Reason, Reasons
from ranlsh._storage.modelfile import ModelFileError
from ranlsh._warm_up import compiled_for, warm_up

__all__ = [
    "MODELS",
    "PAST_MARK",
    "Activity",
    "Entities",
    "EntitiesFileError",
    "Explanation",
    "Label",
    "Model",
    "ModelFileError",
    "Outcomes",
    "Prediction",
    "Predictions",
    "Reason",
    "Reasons",
    "RecordError",
    "Table",
    "class_key",
    "class_name",
    "compiled_for",
    "likely_entities",
    "pack_events",
    "parse_date",
    "parse_structure",
    "tells_day_first",
    "unpack_events",
    "warm_up",
]
