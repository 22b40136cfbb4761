"""Predictions and rejections keep the form that users' programs read."""

import json

import msgpack
import pytest

UNUSABLE = {
    "tombstone": None,
    "format": b"{not json",
    "size": {"note": "x" * 600_000},
    "id": {"id": [1], "features": [1, 2]},
    "empty": {"id": "a"},
    "no_features": {"features": [None, None]},
    "bad_label": {"features": [1, 2], "label": ["cat"]},
    "wrong_length": {"features": [1, 2, 3]},
    "too_deep": b'{"a":' * 20 + b"1" + b"}" * 20,
    "long_name": {"x" * 300: 1},
    "too_many_features": {f"x{n}": n for n in range(9000)},
}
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


@pytest.mark.parametrize(
    ("format", "encode", "decode"),
    [("json", json.dumps, json.loads), ("msgpack", msgpack.packb, msgpack.unpackb)],
    ids=["json", "msgpack"],
)
def test_predictions(narrow_app, format, encode, decode):
    app = narrow_app
    records = [{"id": n, "kg": n % 5 * 10 + n % 3, "label": n % 5} for n in range(600)]
    app.send([(b"key", encode(record)) for record in [*records, {"kg": 41}]])
    app.run("--format", format)
    messages = list(app.read(app.predictions))
    assert {message.key() for message in messages} == {b"key"}
    first, *_, last = answers = [decode(message.value()) for message in messages]
    for answer in answers:
        assert all(isinstance(answer[name], kind) for name, kind in PREDICTION.items())
        assert len(answer["probabilities"]) <= 3
        assert all(0 < p == round(p, 4) for p in answer["probabilities"].values())
    assert [answer["id"] for answer in answers] == [*range(600), None]
    assert [(a["offset"], a["model_version"]) for a in answers] == [(n, n) for n in range(601)]
    assert (first["status"], first["prediction"]) == ("warming_up", None)
    assert (last["status"], last["prediction"]) == ("ready", 4)
    assert next(iter(last["probabilities"].items())) == ("4", last["confidence"])


def test_rejections(narrow_app):
    app = narrow_app
    values = [json.dumps(v).encode() if isinstance(v, dict) else v for v in UNUSABLE.values()]
    records = list(zip(map(str.encode, UNUSABLE), values, strict=True))
    app.send([(b"first", b'{"features": [1, 2], "label": "cat"}'), *records])
    app.run()
    rejected = list(app.read(app.rejected))
    assert [(message.key(), message.value()) for message in rejected] == records
    for offset, message in enumerate(rejected, start=1):
        headers = {name: value.decode() for name, value in message.headers()}
        place = {"topic": app.name, "partition": "0", "offset": str(offset)}
        assert headers.items() >= (place | {"reason": message.key().decode()}).items()
        assert headers["message"]
