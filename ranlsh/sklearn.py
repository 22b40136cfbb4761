"""`ranlsh.Model` as a scikit-learn classifier. Needs the `sklearn` extra."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import shuffle
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import _check_sample_weight, check_is_fitted, validate_data

from ranlsh._adapter import build_model, run_tolerantly
from ranlsh._features.labels import class_name

__all__ = ["RANLSHClassifier"]

_ANY_VALUES = {"dtype": None, "ensure_all_finite": False}


class RANLSHClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """A growing RBF network, fitted in one pass. It takes text and missing values as they are.

    Parameters
    ----------
    kind : str
        One of `ranlsh.MODELS`.
    max_units : int or None
        The unit budget, if not that model's default.
    settings : dict or None
        That model's other settings.
    shuffle : bool
        Whether `fit` takes the rows in random order. A stream learner favours what it saw last,
        so keep the order only if it is that of time. `partial_fit` always keeps it.
    random_state : int, RandomState or None
        Decides that order.

    Attributes
    ----------
    model_ : ranlsh.Model
        To explain a prediction, or to save it for the worker.
    """

    def __init__(
        self,
        kind: str = "adaptive",
        max_units: int | None = None,
        settings: dict[str, Any] | None = None,
        shuffle: bool = True,
        random_state: Any = 0,
    ) -> None:
        self.kind = kind
        self.max_units = max_units
        self.settings = settings
        self.shuffle = shuffle
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """`sample_weight` is how many records each row stands for."""
        rows, labels = self._start(X, y)
        weights = _weights_for(rows, sample_weight)
        if self.shuffle:
            rows, labels, weights = shuffle(rows, labels, weights, random_state=self.random_state)
        return self._learn(rows, labels, weights)

    def partial_fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Learn more rows. Classes need not be announced: a new one may come at any time."""
        fitted = hasattr(self, "model_")
        rows, labels = self._validate(X, y, reset=False) if fitted else self._start(X, y)
        weights = _weights_for(rows, sample_weight)
        self.classes_: NDArray[Any] = unique_labels(
            self.classes_, labels, labels if classes is None else classes
        )
        return self._learn(rows, labels, weights)

    def predict_proba(self, X: ArrayLike) -> NDArray[np.float64]:
        """A column for each of `classes_`; uniform for a row in which every value is missing."""
        check_is_fitted(self)
        rows = validate_data(self, _unmixed(X), reset=False, **_ANY_VALUES)
        predictions = run_tolerantly(self.model_, self._records(rows), [None] * len(rows))
        columns = np.searchsorted(self.classes_, predictions.classes)
        probabilities = np.zeros((len(rows), len(self.classes_)))
        probabilities[:, columns] = predictions.probabilities
        probabilities[~probabilities.any(axis=1)] = 1
        return np.asarray(probabilities / probabilities.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _start(self, X: ArrayLike, y: ArrayLike) -> tuple[NDArray[Any], NDArray[Any]]:
        rows, labels = self._validate(X, y, reset=True)
        self.model_ = build_model(self.kind, self.max_units, self.settings)
        self.classes_ = unique_labels(labels)
        return rows, labels

    def _validate(
        self, X: ArrayLike, y: ArrayLike, reset: bool
    ) -> tuple[NDArray[Any], NDArray[Any]]:
        rows, labels = validate_data(self, _unmixed(X), y, reset=reset, **_ANY_VALUES)
        check_classification_targets(labels)
        return rows, labels

    def _learn(self, rows: NDArray[Any], labels: NDArray[Any], weights: NDArray[Any]) -> Self:
        if len({*map(class_name, self.classes_)} - {None}) < len(self.classes_):
            raise ValueError(
                "a label is blank, or two are one class, like 'true' and 'True': rename it"
            )
        run_tolerantly(self.model_, self._records(rows), labels.tolist(), weight=weights)
        self.model_.flush()
        return self

    def _records(self, rows: NDArray[Any]) -> list[Any]:
        """Dicts if the columns have names, so that explanations and the worker can use them."""
        if hasattr(self, "feature_names_in_"):
            return [dict(zip(self.feature_names_in_, row, strict=True)) for row in rows.tolist()]
        return list(rows.tolist())


def _weights_for(rows: NDArray[Any], sample_weight: ArrayLike | None) -> NDArray[np.float64]:
    return np.asarray(_check_sample_weight(sample_weight, rows, ensure_non_negative=True))


def _unmixed(X: Any) -> Any:
    """scikit-learn would seek one type for all of a data frame's columns, and may find none."""
    return X.astype(object) if hasattr(X, "iloc") and X.ndim == 2 and X.dtypes.nunique() > 1 else X
