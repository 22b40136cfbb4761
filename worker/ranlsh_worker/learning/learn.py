"""Learning NAME.examples. Workers, `evaluate` and every replay do it here, and so agree."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from time import perf_counter

from ranlsh import MODELS, Model, Predictions
from ranlsh_worker.learning.commands import InForce, forgotten, installed
from ranlsh_worker.learning.examples import Example
from ranlsh_worker.serde.input.batch import Rejection
from ranlsh_worker.serving.outcome import Outcome

KeptExamples = list[tuple[int, Example]]
"""Examples that count, each with its offset."""


def learn(
    model: Model, offsets: Sequence[int], examples: Sequence[Example], in_force: InForce = ()
) -> Outcome:
    started, outcome = perf_counter(), Outcome()
    if kept := kept_examples(offsets, examples, in_force):
        with counting(model, outcome):
            errors = teach(model, kept).errors
        outcome.rejections = [Rejection(at, why.reason, str(why)) for at, why in errors.items()]
    outcome.seconds["model"] = perf_counter() - started
    return outcome


def kept_examples(
    offsets: Sequence[int], examples: Sequence[Example], in_force: InForce
) -> KeptExamples:
    """Commands among the examples are passed over, as is what those in force have forgotten."""
    if (install := installed(in_force)).narrows:
        narrowed = install.narrowed([each.features for each in examples])
        for each, features in zip(examples, narrowed, strict=True):
            each.features = features
    pairs = zip(offsets, examples, strict=True)
    kept = [(offset, each) for offset, each in pairs if each.label is not None and each.features]
    if gone := forgotten(in_force).among(offsets, examples):
        return [(offset, each) for offset, each in kept if offset not in gone]
    return kept


def teach(model: Model, kept: KeptExamples) -> Predictions:
    """Those without a delay are predicted first. Only the default model can weigh examples."""
    weighs = model.kind == MODELS[0]
    return model.predict_learn(
        [each.features for _, each in kept],
        [each.label for _, each in kept],
        strict=False,
        delay=[each.delay_at(offset) for offset, each in kept],
        asked=[each.served.is_picked for _, each in kept],
        weight=[each.weight if weighs else each.weight > 0 for _, each in kept],
    )


@contextmanager
def counting(model: Model, outcome: Outcome) -> Iterator[None]:
    """Note how many records the model considers and selects meanwhile."""
    selected, considered = model.selected, model.version - model.pending
    yield
    outcome.selected += model.selected - selected
    outcome.considered += model.version - model.pending - considered
