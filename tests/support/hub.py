"""The Hugging Face Hub, with one model whose commits differ only in a file of weights."""

from dataclasses import dataclass
from pathlib import Path

from ranlsh_worker.serving.embedder import DEFAULT, DEFAULT_REVISION


@dataclass
class Hub:
    """Stands in for a fault, which is installed in the process before its command runs."""

    cache: Path
    main: str

    def install(self):
        import huggingface_hub

        def snapshot_download(name, revision, allow_patterns):
            folder = self.cache / (self.main if revision == "main" else revision)
            if not folder.exists():
                (folder / "onnx").mkdir(parents=True)
                for file in ("onnx/model.onnx", "tokenizer.json"):
                    real = huggingface_hub.hf_hub_download(DEFAULT, file, revision=DEFAULT_REVISION)
                    (folder / file).symlink_to(real)
                weights = Path("onnx/model.onnx_data")
                if any(map(weights.match, allow_patterns)):
                    (folder / weights).write_text(folder.name)
            return str(folder)

        huggingface_hub.snapshot_download = snapshot_download
