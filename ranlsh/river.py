"""`ranlsh.Model` as a River classifier. Needs the `river` extra."""

from typing import Any

from river import base

from ranlsh._adapter import build_model, run_tolerantly

__all__ = ["RANLSHClassifier"]


class RANLSHClassifier(base.Classifier):
    """A growing RBF network that takes numbers and text as they come, with no scaler before it.

    Parameters
    ----------
    kind
        One of `ranlsh.MODELS`.
    max_units
        The unit budget, if not that model's default.
    settings
        That model's other settings.
    delay
        How many labels usually come between a record's prediction and its own label.

    Attributes
    ----------
    model
        The `ranlsh.Model`, to explain a prediction or to save it for the worker.
    """

    def __init__(
        self,
        kind: str = "adaptive",
        max_units: int | None = None,
        settings: dict[str, Any] | None = None,
        delay: int = 0,
    ) -> None:
        self.kind = kind
        self.max_units = max_units
        self.settings = settings
        self.delay = delay
        self.model = build_model(kind, max_units, settings)

    @property
    def _multiclass(self) -> bool:
        return True

    def learn_one(self, x: dict[Any, Any], y: Any, w: float = 1) -> None:
        """`w` is how many records this one stands for."""
        run_tolerantly(self.model, [x], [y], self.delay, w)

    def predict_proba_one(self, x: dict[Any, Any], **kwargs: Any) -> dict[Any, float]:
        """A probability for every class seen; empty if there is no prediction."""
        probabilities = run_tolerantly(self.model, [x], [None])[0].probabilities
        if not probabilities:
            return {}
        total = sum(probabilities.values())  # River wants 1 to double precision.
        return {label: probabilities.get(label, 0.0) / total for label in self.model.classes}
