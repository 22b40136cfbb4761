"""Making a model by the user's options."""

from ranlsh import MODELS, Model
from ranlsh_worker.errors import UserError
from ranlsh_worker.serving.embeddings import check_embeddings
from ranlsh_worker.settings import FIELD_TYPES, RecordSettings, option_for


def new_model(settings: RecordSettings) -> Model:
    kind = settings.model or MODELS[0]
    _check_types(settings, kind)
    try:
        types = settings.types | dict.fromkeys(settings.embeddings.values(), "numeric")
        return Model(kind, types=types, **settings.model_settings)
    except ValueError as error:
        given = " ".join(f"{option_for(n)} {v}" for n, v in settings.model_settings.items())
        raise UserError(f"Cannot make a model with {given}: {error}") from None


def _check_types(settings: RecordSettings, kind: str) -> None:
    for declared in FIELD_TYPES:
        for name in getattr(settings, declared):
            given = f"--{declared} {name}"
            if name == settings.label_field and declared == "categorical":
                continue
            if (other := settings.types.get(name, declared)) != declared:
                raise UserError(f"{given} contradicts --{other} {name}. Keep one.")
            if not settings.is_feature(name):
                raise UserError(f"{given} is not a feature. Check --features and --ignore.")
            if declared != "numeric" and kind != MODELS[0]:
                raise UserError(f"{given} needs --model {MODELS[0]}, not {kind}.")


def check_model(settings: RecordSettings, model: Model) -> None:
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
    for name, declared in settings.types.items():
        if (known := model.types.get(name)) != declared:
            name = settings.label_field if name == "@label" else name
            then = f"--{known} {name}" if known else "no type for that field"
            raise UserError(
                f"--{declared} {name} contradicts the checkpoint, which has {then}. Leave it out, "
                "or make a model with it (`evaluate --save`, `backtest --save`) and import that."
            )
