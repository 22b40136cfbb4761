"""The build backend: Hatchling's, with the kernels compiled into the wheel.

They are compiled for the CPU that builds, and for a common kind. An editable install gets none,
and needs nothing more to build than Hatchling does.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path
from typing import Any

import hatchling.build
from hatchling.build import *  # noqa: F403
from hatchling.builders.hooks.plugin.interface import BuildHookInterface

COMPILE = "import ranlsh; [ranlsh.warm_up(kind) for kind in ranlsh.MODELS]"
NAME_CPU = "from ranlsh._native.cache import portable_cpu; print(portable_cpu(), end='')"


def get_requires_for_build_wheel(config_settings: dict[str, Any] | None = None) -> list[str]:
    """The build runs the library, and so needs what that does."""
    needs = tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]
    return needs + hatchling.build.get_requires_for_build_wheel(config_settings)


class CompileKernels(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        if version != "editable":
            for file in self._compile(Path(self._scratch.name)):
                build_data["force_include"][str(file)] = f"ranlsh/_native/compiled/{file.name}"

    def _compile(self, folder: Path) -> list[Path]:
        python = [sys.executable, "-B", "-c"]
        own = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
        own["NUMBA_CACHE_DIR"] = str(folder)
        cpu = subprocess.check_output([*python, NAME_CPU], cwd=self.root, env=own, text=True)
        portable = own | {"NUMBA_CPU_NAME": cpu, "NUMBA_CPU_FEATURES": ""}
        jobs = [subprocess.Popen([*python, COMPILE], cwd=self.root, env=e) for e in (own, portable)]
        if any([job.wait() for job in jobs]):  # noqa: C419  Each is waited for.
            raise RuntimeError("the kernels could not be compiled")
        return sorted(folder.rglob("*.nbc"))

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()
