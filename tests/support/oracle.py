"""What NAME.examples must give, worked out with the library alone."""

from bisect import bisect_left
from itertools import pairwise

from ranlsh import Model

_END = 2**63
_ROUNDING = 0.000051
"""A published confidence has four decimals."""


class OfflinePass:
    """`log` has the offsets and the records of NAME.examples, and `first` is the first model."""

    def __init__(self, log, first=None):
        self._log = log
        self._first = (first or Model()).to_bytes()

    def model_at(self, offset):
        model = Model.from_bytes(self._first)
        _predict_learn(model, [_learning_step(*each) for each in self.kept(offset)])
        return model

    def wrong(self, served):
        """Those of these pairs, of a record's fields and its prediction, that it does not give.

        One without a `model_offset` goes by its `model_version`. A forget takes versions back, so
        it may be the work of the model between any two commands.
        """
        commands = [offset for offset, record in self._log if "command" in record]
        left = list(served)
        for start, stop in pairwise([-1, *commands, _END]):
            left = self._not_given(left, start, stop)
        return left

    def _not_given(self, served, start, stop):
        """By the models that served after the command at `start`, up to the one at `stop`."""
        model, kept = Model.from_bytes(self._first), self.kept(stop)
        offsets = [offset for offset, _ in kept]
        steps = {}  # by how many examples come before, and then by their place in `served`
        for number, (fields, answer) in enumerate(served):
            if (point := answer["model_offset"]) is None:
                steps[answer["model_version"] - model.version, number] = (fields, None, 0, False, 1)
            elif start < point <= stop:
                steps[bisect_left(offsets, point), number] = (fields, None, 0, False, 1)
        if not steps:
            return served
        steps |= {(before, _END): _learning_step(*each) for before, each in enumerate(kept)}
        order = sorted(steps)
        again = _predict_learn(model, [steps[each] for each in order])
        given = {
            number
            for at, (_, number) in enumerate(order)
            if number != _END and _agree(served[number][1], again[at])
        }
        return [each for number, each in enumerate(served) if number not in given]

    def kept(self, stop=_END):
        """The examples before an offset, but for those that the commands before it forget."""
        log, forgets = [each for each in self._log if each[0] < stop], {}
        for offset, record in log:
            if record.get("command") == "undo":
                del forgets[record["of"]]
            elif record.get("command") == "forget":
                forgets[offset] = record
        return [
            (offset, record)
            for offset, record in log
            if "label" in record and not any(_drops(f, offset, record) for f in forgets.values())
        ]


def _drops(forget, offset, record):
    return (
        forget["start"] <= offset < forget["stop"]
        and forget.get("of_class", str(record["label"])) == str(record["label"])
        and forget.get("of_id", str(record["id"])) == str(record["id"])
    )


def _learning_step(offset, example):
    """Release 0.2.0 stored no delay, and went by the offsets."""
    served = example["served"]
    point = served.get("model_offset")
    delay = example.get("delay", 0 if point is None else offset - point)
    asked = served.get("ask", False) and not served["random"]
    return example["features"], example["label"], delay, asked, example.get("weight", 1)


def _predict_learn(model, steps):
    if not steps:
        return []
    records, labels, delay, asked, weight = map(list, zip(*steps, strict=True))
    return model.predict_learn(records, labels, delay=delay, asked=asked, weight=weight)


def _agree(answer, prediction):
    return (
        answer["prediction"] == prediction.label
        and answer["model_version"] == prediction.version
        and abs(answer["confidence"] - prediction.confidence) <= _ROUNDING
    )
