"""What the scikit-learn and River adapters share."""

from typing import Any

from numpy.typing import ArrayLike

from ranlsh._features.schema import LABEL
from ranlsh._model import Model
from ranlsh._results import Predictions


def build_model(kind: str, max_units: int | None, settings: dict[str, Any] | None) -> Model:
    """Both libraries tell classes apart by their exact spelling."""
    budget: dict[str, Any] = {} if max_units is None else {"max_units": max_units}
    return Model(kind, types={LABEL: "categorical"}, **(settings or {}) | budget)


def run_tolerantly(
    model: Model, records: list[Any], labels: list[Any], delay: int = 0, weight: ArrayLike = 1
) -> Predictions:
    """`predict_learn`, passing over a record with no values, which both libraries allow."""
    predictions = model.predict_learn(records, labels, strict=False, delay=delay, weight=weight)
    for error in predictions.errors.values():
        if error.reason != "no_features":
            raise error
    return predictions
