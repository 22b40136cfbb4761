"""Every model by name: its learner and its default settings."""

from collections.abc import Callable
from dataclasses import asdict, replace
from typing import Any

from ranlsh._learners.adaptive.learner import AdaptiveLearner, AdaptiveSettings
from ranlsh._learners.contract import Learner
from ranlsh._learners.paper.learner import PaperLearner
from ranlsh._learners.paper.settings import MarginSettings, PaperSettings, RanSettings
from ranlsh._learners.similarity.kmeans import KMeans, KMeansSettings
from ranlsh._learners.similarity.takagi_sugeno import TakagiSugeno, TakagiSugenoSettings

_CATALOGUE: dict[str, tuple[Callable[[Any], Learner], Any]] = {
    "adaptive": (AdaptiveLearner, AdaptiveSettings()),
    "paper": (PaperLearner, PaperSettings()),
    "ran": (PaperLearner, RanSettings()),
    "ran-mrg": (PaperLearner, MarginSettings()),
    "takagi-sugeno": (TakagiSugeno, TakagiSugenoSettings()),
    "kmeans": (KMeans, KMeansSettings()),
}
MODELS = tuple(_CATALOGUE)


def complete_settings(kind: str, settings: dict[str, Any]) -> dict[str, Any]:
    """The given settings over the model's defaults."""
    if kind not in _CATALOGUE:
        raise ValueError(f"there is no model {kind!r}: choose from {', '.join(MODELS)}")
    defaults = asdict(_CATALOGUE[kind][1])
    for name in settings:
        if name not in defaults:
            known = ", ".join(defaults)
            raise ValueError(f"the {kind} model has no setting {name!r}: it takes {known}")
    return defaults | settings


def build_learner(kind: str, settings: dict[str, Any]) -> Learner:
    learner, defaults = _CATALOGUE[kind]
    return learner(replace(defaults, **settings))
