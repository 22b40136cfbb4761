"""Making a model by the user's options."""

import numpy as np

from ranlsh import MODELS, Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.processing.embed import check_embeddings
from ranlsh_worker.settings import PartitionSettings, option_for


def new_model(settings: PartitionSettings) -> Model:
    try:
        types = dict.fromkeys(settings.embeddings.values(), "numeric")
        return Model(settings.model or MODELS[0], types=types, **settings.model_settings)
    except ValueError as error:
        given = " ".join(f"{option_for(n)} {v}" for n, v in settings.model_settings.items())
        raise UserError(f"Cannot make a model with {given}: {error}") from None


def check_model(settings: PartitionSettings, model: Model) -> None:
    """A model's settings belong to its checkpoint, so the options may only repeat them."""
    check_embeddings(settings, model.types)
    saved = {"model": model.kind, **model.settings}
    for name, wanted in {"model": settings.model, **settings.model_settings}.items():
        if wanted is not None and saved.get(name) != wanted:
            option = option_for(name)
            raise UserError(
                f"{option} {wanted} contradicts the checkpoint, which has {saved.get(name)}. "
                f"Pass {option} {saved.get(name)}, or use another --name to start afresh."
            )


def warm_up(kind: str | None) -> None:
    """Load or compile a model's kernels now, so that no chunk waits for them."""
    records = np.random.default_rng(0).random((80, 4))
    model = Model(kind or MODELS[0])
    for _ in range(2):
        model.learn(records, (records[:, 0] > 0.5).tolist())
        model.flush()
    model.predict(records).top(1)
