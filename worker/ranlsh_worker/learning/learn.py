"""Learning NAME.examples. Workers, `evaluate` and every replay do it here, and so agree."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

from ranlsh import MODELS, Model
from ranlsh_worker.learning.commands import InForce, forgets, installed
from ranlsh_worker.learning.examples import Example
from ranlsh_worker.serde.input.batch import Rejection
from ranlsh_worker.serving.outcome import Outcome


def learn(
    model: Model, offsets: Sequence[int], examples: Sequence[Example], in_force: InForce = ()
) -> Outcome:
    """Commands among the examples are passed over, as is what those in force have forgotten."""
    started, outcome, pairs = perf_counter(), Outcome(), zip(offsets, examples, strict=True)
    if (install := installed(in_force)).ignore or install.features:
        narrowed = install.narrowed([each.features for each in examples])
        for each, features in zip(examples, narrowed, strict=True):
            each.features = features
    kept = [(offset, each) for offset, each in pairs if each.label is not None and each.features]
    for forget in forgets(in_force):
        if kept and forget.start <= kept[-1][0] and kept[0][0] < forget.stop:
            kept = [(at, each) for at, each in kept if not forget.drops(at, each.id, each.label)]
    if kept:
        with counting(model, outcome):
            errors = model.predict_learn(
                [each.features for _, each in kept],
                [each.label for _, each in kept],
                strict=False,
                delay=[each.delay_at(offset) for offset, each in kept],
                asked=[each.served.is_picked for _, each in kept],
                weight=[each.weight for _, each in kept] if model.kind == MODELS[0] else 1,
            ).errors
        outcome.rejections = [Rejection(at, why.reason, str(why)) for at, why in errors.items()]
    outcome.seconds["model"] = perf_counter() - started
    return outcome


@contextmanager
def counting(model: Model, outcome: Outcome) -> Iterator[None]:
    """Note how many records the model considers and selects meanwhile."""
    selected, considered = model.selected, model.version - model.pending
    yield
    outcome.selected += model.selected - selected
    outcome.considered += model.version - model.pending - considered
