"""A pretrained sentence embedder, run by ONNX Runtime."""

import hashlib
from functools import cache, lru_cache
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from ranlsh_worker.errors import UserError

DEFAULT = "Xenova/all-MiniLM-L6-v2"
DEFAULT_REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
_NETWORKS = ("onnx/model.onnx", "model.onnx")
_TOKENIZER = "tokenizer.json"
_MAX_TOKENS = 128
_MAX_CHARACTERS = 16 * _MAX_TOKENS
_TEXTS_REMEMBERED = 1024
_STEPS = 16
"""A vector's members are whole numbers with this root mean square, which keeps it short."""

_by_fingerprint: dict[str, "Embedder"] = {}


class Embedder:
    """Takes one text at a time, on one thread: padding or a split sum would change its vector."""

    def __init__(self, network: Path, tokenizer: Path) -> None:
        import onnxruntime
        from tokenizers import Tokenizer, Truncation

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 4
        self._session = onnxruntime.InferenceSession(network, options, ["CPUExecutionProvider"])
        self._inputs = [each.name for each in self._session.get_inputs()]
        editable = Tokenizer.from_file(str(tokenizer))
        editable.padding, editable.truncation = None, Truncation(max_length=_MAX_TOKENS)
        self._tokenizer = editable.compile()
        self._remembered = lru_cache(_TEXTS_REMEMBERED)(self._compute)
        self.width = len(self.embed("a text"))
        # A large network keeps its weights in files beside it, such as model.onnx_data.
        files = [network, tokenizer, *sorted(network.parent.glob(f"{network.name}?data*"))]
        digests = list(map(_digest, files))
        self.fingerprint = hashlib.sha256(b"".join(digests)).hexdigest()[:8]

    def embed(self, text: str) -> list[int]:
        """Empty for a text without a token."""
        return self._remembered(text[:_MAX_CHARACTERS])

    def _compute(self, text: str) -> list[int]:
        ids = np.array([self._tokenizer.encode(text).ids], np.int64)
        if not ids.size:
            return []
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
        outputs = self._session.run(None, {name: given[name] for name in self._inputs})
        vector = outputs[0].reshape(-1, outputs[0].shape[-1]).mean(axis=0)
        scale = _STEPS / (np.sqrt(np.mean(np.square(vector))) or 1)
        members: list[int] = np.rint(vector * scale).astype(int).tolist()
        return members


@cache
def load(source: str | None) -> Embedder:
    """From a folder, or else by its name on the Hugging Face Hub."""
    source = source or DEFAULT
    if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise UserError(
            "--embed needs the embed extra: pip install huggingface-hub onnxruntime tokenizers"
        )
    folder = Path(source) if Path(source).is_dir() else _download(source)
    network = next((folder / name for name in _NETWORKS if (folder / name).is_file()), None)
    if network is None or not (folder / _TOKENIZER).is_file():
        raise UserError(f"--embedder {source} must hold {_TOKENIZER} and {' or '.join(_NETWORKS)}.")
    try:
        embedder = Embedder(network, folder / _TOKENIZER)
    except Exception as error:  # ONNX Runtime's errors share no other base
        raise UserError(f"--embedder {source} cannot embed a text: {_line(error)}") from None
    return _by_fingerprint.setdefault(embedder.fingerprint, embedder)


def find(fingerprint: str | None, source: str | None) -> Embedder:
    """A checkpoint may name a folder that has moved since, but never another embedder."""
    return _by_fingerprint.get(fingerprint or "") or load(source)


def pinned(source: str | None) -> str | None:
    """With the commit that a name on the Hub stands for now, since a branch moves."""
    if source is None or Path(source).is_dir():
        return source
    return f"{source.partition('@')[0]}@{_download(source).name}"


@cache
def _download(source: str) -> Path:
    """The folder is named after the revision."""
    from huggingface_hub import snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    name, _, revision = source.partition("@")
    revision = revision or (DEFAULT_REVISION if name == DEFAULT else "main")
    files = [f"{_NETWORKS[0]}*", _TOKENIZER]
    try:
        with disable_progress_bars():
            return Path(snapshot_download(name, revision=revision, allow_patterns=files))
    except (OSError, ValueError) as error:
        raise UserError(
            f"--embedder {source} is no folder, and cannot be had from the Hugging Face Hub: "
            f"{_line(error)}"
        ) from None


def _digest(path: Path) -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").digest()


def _line(error: Exception) -> str:
    return " ".join(str(error).split())[:300]
