"""A seeded, endless stream with everything in it that a worker's state depends on."""

import heapq
import json
import random
from itertools import count


def traffic(seed, late=True):
    """Keys and values: labelled records, junk, tombstones, and records whose labels come `late`."""
    rng = random.Random(seed)
    centres = {label: [rng.gauss(0, 1) for _ in range(8)] for label in "abcdef"}
    due = []
    for number in count():
        while due and due[0][0] <= number:
            yield _encoded(*heapq.heappop(due)[1:])
        key, label, kind = f"r{number}", rng.choice("abcdef"), rng.random()
        centre = centres[label]
        centre[number % 8] += rng.gauss(0, 0.02)  # drift, so that learning never ends
        features = {f"x{i}": round(rng.gauss(mean, 0.6), 3) for i, mean in enumerate(centre)}
        if kind < 0.02:
            yield key.encode(), rng.choice([b"{not json", None])
        elif kind < 0.7 or not late:
            yield _encoded(key, label, features)
        else:
            yield _encoded(key, None, features)
            heapq.heappush(due, (number + rng.randrange(1, 2000), key, label))


def is_late_label(value):
    return bool(value) and b'"label"' in value and b'"x0"' not in value


def _encoded(key, label, features=None):
    return key.encode(), json.dumps({"id": key, **(features or {}), "label": label}).encode()


def orders(seed):
    """Endless labelled records with fields of several kinds, each of which tells the class."""
    rng = random.Random(seed)
    while True:
        amount, age = rng.lognormvariate(3, 1), rng.gauss(0, 1)
        country, coupon = rng.choice(["de", "fr", "it", "es"]), rng.choice([None, 5, 10])
        risk = (amount > 25) + (age < 0) + (country in ("de", "it")) + (coupon == 10)
        yield {
            "amount": round(amount, 2),
            "account": {"age": round(age, 3)},
            "country": country,
            "coupon": coupon,
            "session": f"{rng.getrandbits(64):x}",
            "label": "fraud" if risk >= 3 else "fine",
        }


def send(app, records, topic=None, partition=-1):
    """As JSON, without keys."""
    for record in records:
        app.producer.produce(topic or app.name, json.dumps(record), partition=partition)
    assert app.producer.flush() == 0


def wide_noise():
    """Endless labelled records, each of which adds about 25 kB to the model."""
    rng = random.Random(0)
    for number in count():
        features = [rng.randrange(10) for _ in range(4000)]
        yield _encoded(f"r{number}", rng.randrange(500), {"features": features})
