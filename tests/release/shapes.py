"""The fields of outputs, with their types."""

PREDICTION = {
    "id": str | int | None,
    "partition": int,
    "offset": int,
    "prediction": str | int | None,
    "confidence": float,
    "probabilities": dict,
    "similarity": float,
    "status": str,
    "model_version": int,
}


def assert_shape(found, shape):
    """`found` may have more fields."""
    assert found.keys() >= shape.keys()
    assert not {name: found[name] for name in shape if not isinstance(found[name], shape[name])}
