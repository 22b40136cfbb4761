"""The scikit-learn and River adapters, under those libraries' own checks and tools."""

import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from river import checks, datasets, evaluate, metrics
from sklearn.datasets import load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import ranlsh.river
import ranlsh.sklearn


def test_importing_ranlsh_loads_neither_library_nor_kafka():
    code = "import ranlsh, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()

    assert not {"sklearn", "river", "confluent_kafka"} & set(loaded)


def test_scikit_learn_accepts_the_estimator():
    by_order = {"check_sample_weight_equivalence_on_dense_data": "it learns in one pass, in order"}
    check_estimator(
        ranlsh.sklearn.RANLSHClassifier(), expected_failed_checks=by_order, on_skip=None
    )


def test_a_grid_search_tunes_it_inside_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), PCA(5), ranlsh.sklearn.RANLSHClassifier())
    grid = {
        "ranlshclassifier__kind": ["adaptive", "paper"],
        "ranlshclassifier__max_units": np.array([1, 100]),
    }

    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(
        *load_wine(return_X_y=True)
    )

    assert search.best_score_ > 0.9


def test_a_data_frame_may_hold_text_and_gaps_and_keeps_its_names():
    frame = pd.DataFrame(
        {
            "kg": pd.array([4, 30, None, 25, None] * 20, "Int64"),
            "says": pd.Categorical(["miaow", "woof", "miaow", None, None] * 20),
            "home": pd.array(["flat", None, "flat", "farm", None] * 20, "string"),
        }
    )
    labels = ["cat", "dog", "cat", "dog", "dog"] * 20

    classifier = ranlsh.sklearn.RANLSHClassifier().fit(frame, labels)

    assert classifier.predict(frame[:4]).tolist() == labels[:4]
    assert classifier.predict_proba(frame[4:5]).tolist() == [[0.5, 0.5]]
    assert classifier.model_.predict_one({"kg": 28, "says": "woof"}).label == "dog"


def test_partial_fit_takes_classes_in_any_order_announced_or_not():
    x, y = load_iris(return_X_y=True)
    classifier = ranlsh.sklearn.RANLSHClassifier("kmeans")

    classifier.partial_fit(x[y == 2], y[y == 2], classes=[2, 7])
    classifier.partial_fit(x[y == 0], y[y == 0])

    assert classifier.classes_.tolist() == [0, 2, 7]
    assert classifier.predict(x[[0, 149]]).tolist() == [0, 2]


def test_labels_that_a_model_would_take_for_one_class_are_refused():
    with pytest.raises(ValueError, match="one class"):
        ranlsh.sklearn.RANLSHClassifier().fit([[0], [1]], ["true", "True"])


def test_river_accepts_the_estimator():
    checks.check_estimator(ranlsh.river.RANLSHClassifier())


def test_it_runs_under_progressive_validation():
    classifier = ranlsh.river.RANLSHClassifier()

    score = evaluate.progressive_val_score(datasets.Phishing(), classifier, metrics.Accuracy())

    assert score.get() > 0.85


def test_river_passes_the_delay_on():
    classifier = ranlsh.river.RANLSHClassifier(delay=50)
    model = ranlsh.Model(types=classifier.model.types)
    for record, label in datasets.Phishing().take(600):
        classifier.learn_one(record, label)
        model.learn_one(record, label, delay=50)
    assert classifier.model.to_bytes() == model.to_bytes()


def test_river_hears_of_a_label_that_cannot_be_used():
    with pytest.raises(ranlsh.RecordError, match="label"):
        ranlsh.river.RANLSHClassifier().learn_one({"a": 1}, ["not", "a", "label"])


def test_a_data_frame_may_mix_every_type_of_column():
    frame = pd.DataFrame({"kg": [1.0, 9.0] * 20, "sealed": [True, False] * 20})
    frame["port"] = pd.Categorical(["Kiel", "Oslo"] * 20)
    frame["sent"] = pd.to_datetime(["2026-01-05", None] * 20)
    labels = ["a", "b"] * 20
    assert ranlsh.sklearn.RANLSHClassifier().fit(frame, labels).score(frame, labels) == 1
