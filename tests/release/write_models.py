"""How tests/fixtures/models-v2 was written. Once format 2 is released, those files never change.

python -m tests.release.write_models
"""

import json
import random
from pathlib import Path

from ranlsh import Model

FOLDER = Path(__file__).parents[1] / "fixtures/models-v2"
WORDS = {"refund": "money back", "lost": "never came", "broken": "in Stücken"}
SHAPES = {
    "adaptive-warming": ("adaptive", 100, 0),
    "adaptive-ready": ("adaptive", 700, 0),
    "adaptive-late": ("adaptive", 700, 20),
    "kmeans-ready": ("kmeans", 700, 0),
}
"""The kind, the count of labels, and their delay."""


def tickets(count):
    """With a field for each kind of reading."""
    rng = random.Random(0)
    labels = rng.choices(list(WORDS), k=count)
    records = [
        {
            "note": f"parcel {row} {WORDS[label]}",
            "depot": rng.randrange(30) ** 3,
            "port": rng.choice(["Kiel", "Oslo"]),
            "sent": 1_700_000_000 + 4000 * row,
            "row": row,
            "kg": round(5 * sorted(WORDS).index(label) + rng.random(), 2)
            if row % 50 != 25
            else None,
        }
        for row, label in enumerate(labels)
    ]
    return records, labels


def main():
    records, labels = tickets(712)
    expected = {"records": records[700:], "labels": labels[700:]}
    FOLDER.mkdir(exist_ok=True)
    for name, (kind, count, delay) in SHAPES.items():
        types = {"depot": "categorical"} if delay else {}
        model = Model(kind, types=types, max_units=16)
        model.learn(records[:count], labels[:count], delay=delay)
        model.save(FOLDER / f"{name}.model")
        probabilities = model.predict(expected["records"]).probabilities.ravel().tolist()
        expected[name] = {
            "version": model.version,
            "fields": model.fields,
            "probabilities": [round(share, 5) for share in probabilities],
        }
    (FOLDER / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    main()
