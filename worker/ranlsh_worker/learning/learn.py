"""Learning NAME.examples. Workers, `evaluate` and every replay do it here, and so agree."""

from collections.abc import Sequence
from time import perf_counter

from ranlsh import Model
from ranlsh_worker.learning.commands import InForce, forgets, installed
from ranlsh_worker.learning.examples import Example, ServedPoint
from ranlsh_worker.serving.outcome import Outcome

_UNKNOWN = ServedPoint()


def learn(
    model: Model, offsets: Sequence[int], examples: Sequence[Example], in_force: InForce = ()
) -> Outcome:
    """Commands among the examples are passed over, as is what those in force have forgotten."""
    started, pairs = perf_counter(), zip(offsets, examples, strict=True)
    if (install := installed(in_force)).ignore or install.features:
        narrowed = install.narrowed([each.features for each in examples])
        for each, features in zip(examples, narrowed, strict=True):
            each.features = features
    kept = [(offset, each) for offset, each in pairs if each.label is not None and each.features]
    for forget in forgets(in_force):
        if kept and forget.start <= kept[-1][0] and kept[0][0] < forget.stop:
            kept = [(at, each) for at, each in kept if not forget.drops(at, each.id, each.label)]
    served = [(offset, each.served or _UNKNOWN) for offset, each in kept]
    selected, considered = model.selected, model.version - model.pending
    if kept:
        model.predict_learn(
            [each.features for _, each in kept],
            [each.label for _, each in kept],
            strict=False,
            delay=[
                0 if s.model_offset is None else max(at - s.model_offset, 0) for at, s in served
            ],
            asked=[s.is_picked for _, s in served],
        )
    return Outcome(
        selected=model.selected - selected,
        considered=model.version - model.pending - considered,
        seconds={"model": perf_counter() - started},
    )
