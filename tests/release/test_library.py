"""The library's public names, signatures and results."""

import importlib
import inspect

import numpy as np
import pytest

import ranlsh
from ranlsh import MODELS, Explanation, Label, Model, ModelFileError, Prediction, RecordError

SIGNATURES = {
    "ranlsh:class_name": lambda label: ...,
    "ranlsh:RecordError": lambda reason, message: ...,
    "ranlsh:Model": lambda kind="adaptive", **settings: ...,
    "ranlsh:Model.predict": lambda self, records, *, strict=True: ...,
    "ranlsh:Model.predict_learn": lambda self, records, labels, *, strict=True: ...,
    "ranlsh:Model.learn": lambda self, records, labels: ...,
    "ranlsh:Model.predict_one": lambda self, record: ...,
    "ranlsh:Model.predict_learn_one": lambda self, record, label: ...,
    "ranlsh:Model.learn_one": lambda self, record, label: ...,
    "ranlsh:Model.flush": lambda self: ...,
    "ranlsh:Model.explain": lambda self, record: ...,
    "ranlsh:Model.relevance": lambda self: ...,
    "ranlsh:Model.to_bytes": lambda self: ...,
    "ranlsh:Model.from_bytes": lambda data: ...,
    "ranlsh:Model.save": lambda self, path: ...,
    "ranlsh:Model.load": lambda path: ...,
    "ranlsh:Predictions.top": lambda self, count: ...,
    "ranlsh.sklearn:RANLSHClassifier": (
        lambda kind="adaptive", max_units=None, settings=None, shuffle=True, random_state=0: ...
    ),
    "ranlsh.sklearn:RANLSHClassifier.fit": lambda self, X, y: ...,
    "ranlsh.sklearn:RANLSHClassifier.partial_fit": lambda self, X, y, classes=None: ...,
    "ranlsh.sklearn:RANLSHClassifier.predict": lambda self, X: ...,
    "ranlsh.sklearn:RANLSHClassifier.predict_proba": lambda self, X: ...,
    "ranlsh.river:RANLSHClassifier": lambda kind="adaptive", max_units=None, settings=None: ...,
    "ranlsh.river:RANLSHClassifier.learn_one": lambda self, x, y: ...,
    "ranlsh.river:RANLSHClassifier.predict_proba_one": lambda self, x, **kwargs: ...,
}
PAPER = {"max_units": 2048, "initial_records": 500, "partitions": None, "local_units": 32}
SETTINGS = {
    "adaptive": {"max_units": 4096},
    "paper": PAPER | {"tolerant_distance": 3},
    "ran": PAPER | {"tolerant_distance": np.inf},
    "ran-mrg": PAPER | {"tolerant_distance": np.inf},
    "takagi-sugeno": {"max_units": 32, "similarity": "incremental"},
    "kmeans": {"max_units": 1024, "similarity": "incremental"},
}
PETS = [
    {"kg": 3 + n % 5 + 25 * (n % 2), "sound": {"call": ["miaow", "woof"][n % 2]}}
    for n in range(600)
]
KINDS = ["cat", "dog"] * 300


@pytest.fixture
def model():
    model = Model()
    model.learn(PETS, KINDS)
    return model


def test_names():
    assert set(ranlsh.__all__) >= {
        *("MODELS", "Model", "Prediction", "Predictions", "Explanation"),
        *("Label", "class_name", "RecordError", "ModelFileError"),
    }
    assert MODELS[0] == "adaptive"
    assert set(MODELS) >= SETTINGS.keys()
    assert all(isinstance(label, Label) for label in ("a", 1, 1.5, True))
    assert issubclass(RecordError, ValueError)
    assert issubclass(ModelFileError, ValueError)


@pytest.mark.parametrize("name", SIGNATURES)
def test_every_call_that_worked_still_binds(name):
    module, _, path = name.partition(":")
    function = importlib.import_module(module)
    for part in path.split("."):
        function = getattr(function, part)
    today = dict(inspect.signature(function).parameters)
    order = list(today)
    for position, then in enumerate(inspect.signature(SIGNATURES[name]).parameters.values()):
        now = today.pop(then.name)
        assert (now.kind, now.default) == (then.kind, then.default)
        assert then.kind != then.POSITIONAL_OR_KEYWORD or order[position] == then.name
    for added in today.values():
        assert added.default is not added.empty or added.kind == added.VAR_KEYWORD


@pytest.mark.parametrize("kind", SETTINGS)
def test_settings(kind):
    assert Model(kind).settings.items() >= SETTINGS[kind].items()
    assert Model(kind, **SETTINGS[kind]).kind == kind


def test_a_prediction_unpacks_into_its_six_fields(model):
    assert Prediction._fields == (
        *("label", "confidence", "probabilities", "similarity", "ready", "version"),
    )
    label, confidence, probabilities, similarity, ready, version = model.predict_one(PETS[0])
    assert (label, ready, version) == ("cat", True, 600)
    assert next(iter(probabilities.items())) == (label, confidence)
    assert 0 <= similarity <= 1
    assert Model().predict_one(PETS[0]) == (None, 0, {}, 0, False, 0)


def test_a_batch_of_predictions(model):
    batch = model.predict_learn([*PETS[:2], {"kg": None}], ["cat", None, None], strict=False)
    assert isinstance(batch, ranlsh.Predictions)
    assert (batch.classes, batch.labels) == (("cat", "dog"), ["cat", "dog", None])
    assert batch.probabilities.sum(axis=1) == pytest.approx([1, 1, 0], abs=1e-4)
    assert batch.similarity.shape == batch.ready.shape == (len(batch),) == (3,)
    assert batch.versions[:2].tolist() == [600, 601]
    assert {row: error.reason for row, error in batch.errors.items()} == {2: "no_features"}
    positions, probabilities = batch.top(1)
    assert positions.tolist() == [[0], [1], [-1]]
    assert probabilities[0, 0] == batch[0].confidence
    assert [prediction.label for prediction in batch] == batch.labels


def test_an_explanation(model):
    why = model.explain(PETS[0])
    assert isinstance(why, Explanation)
    prediction, units, relevance = why
    assert (why.prediction, why.units, why.relevance) == (prediction, units, relevance)
    assert (prediction, relevance) == (model.predict_one(PETS[0]), model.relevance())
    assert units[0]._fields == ("label", "share", "centre")
    assert units[0].centre.keys() == relevance.keys() == {"kg", "sound.call"}


def test_what_a_model_tells_of_itself(model):
    assert (model.kind, model.classes) == ("adaptive", ("cat", "dog"))
    assert (model.version, model.pending, model.ignored_fields) == (600, 0, {})
    assert all(type(count) is int for count in (model.selected, model.units, model.buckets))


def test_errors(model):
    with pytest.raises(RecordError) as refused:
        model.learn_one(PETS[0], ["cat"])
    assert refused.value.reason == "bad_label"
    with pytest.raises(RecordError) as refused:
        model.predict_one("miaow")
    assert refused.value.reason == "bad_features"
    with pytest.raises(RecordError) as refused:
        Model().learn([[n % 7] for n in range(4097)], range(4097))
    assert refused.value.reason == "too_many_classes"
    with pytest.raises(ModelFileError):
        Model.from_bytes(model.to_bytes()[:-1])


def test_the_adapters_expose_their_model():
    from ranlsh import river, sklearn

    fitted = sklearn.RANLSHClassifier().fit([[pet["kg"]] for pet in PETS], KINDS)
    assert (fitted.classes_.tolist(), fitted.n_features_in_) == (["cat", "dog"], 1)
    assert fitted.model_.version == 600
    learner = river.RANLSHClassifier()
    for pet, kind in zip(PETS, KINDS, strict=True):
        learner.learn_one(pet, kind)
    assert learner.predict_proba_one(PETS[0]).keys() == {"cat", "dog"}
    assert (learner.predict_one(PETS[0]), learner.model.version) == ("cat", 600)
