"""A classifier for streams: a growing RBF network that learns only the records worth learning."""

from ranlsh._features.forms.dates import parse_date, tells_day_first
from ranlsh._features.forms.structures import parse_structure
from ranlsh._features.labels import Label, class_name
from ranlsh._features.table import Table
from ranlsh._features.values import RecordError
from ranlsh._learners.catalogue import MODELS
from ranlsh._model import Model
from ranlsh._results import Explanation, Prediction, Predictions, Reason, Reasons
from ranlsh._storage.modelfile import ModelFileError
from ranlsh._warm_up import warm_up

__all__ = [
    "MODELS",
    "Explanation",
    "Label",
    "Model",
    "ModelFileError",
    "Prediction",
    "Predictions",
    "Reason",
    "Reasons",
    "RecordError",
    "Table",
    "class_name",
    "parse_date",
    "parse_structure",
    "tells_day_first",
    "warm_up",
]
