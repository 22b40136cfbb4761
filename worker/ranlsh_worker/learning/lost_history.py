"""What NAME.examples still gives once NAME.history is lost."""

from collections.abc import Sequence

from ranlsh_worker.errors import UserError
from ranlsh_worker.kafka.application import Application
from ranlsh_worker.learning.commands import InForce, after, forgets, installed
from ranlsh_worker.learning.examples import Audited, read_examples
from ranlsh_worker.learning.history import Origin, Saved
from ranlsh_worker.learning.model_store import ModelAtOffset, ModelStore
from ranlsh_worker.learning.snapshot import saved_model


def check_rebuildable(models: ModelStore) -> None:
    """Raises unless an empty model, having learned the examples, is the one that was lost."""
    if obstacle := _obstacle(models):
        settings = models.settings
        raise UserError(
            f"{settings.history} has lost the model, and {settings.examples} {obstacle}. "
            "`ranlsh checkpoint export FILE` makes a model from the examples that are there. "
            "Install that or another with `ranlsh checkpoint import FILE`."
        )


def _obstacle(models: ModelStore) -> str | None:
    held = models.held()
    if held.start:
        return f"lacks what it learned before offset {held.start}"
    examples = (each for chunk in models.read(held) for each in read_examples(chunk, Audited))
    if not (first := next((each for each in examples if each.label is not None), None)):
        return "is empty, or was made anew"
    if first.served.model_version or installed(after((), *models.commands(held))).candidate:
        return "lacks what it had learned elsewhere"
    return None


class ExamplesAlone(ModelStore):
    """Stands in for the history with one checkpoint, which lies where the examples begin."""

    def __init__(self, settings: Application, examples_id: str, snapshot: bytes) -> None:
        super().__init__(settings, examples_id)
        self._snapshot = snapshot
        self._origin = self.history.describe(Origin, self.held().start, (), snapshot)

    def saved(self) -> list[Saved]:
        return [self._origin]

    def in_force(self, saved: Sequence[Saved], offset: int) -> InForce:
        """The models that were installed are lost too."""
        return tuple(forgets(super().in_force(saved, offset)))

    def load(self, choices: Sequence[Saved]) -> ModelAtOffset:
        origin, data = self._origin, self._snapshot
        return ModelAtOffset(saved_model(data), origin.offset, (), origin, data)
