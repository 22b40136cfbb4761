"""The guide's way to install, in an environment that has nothing else."""

import os
import subprocess
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PENDIGITS = ROOT / "worker/ranlsh_worker/data/pendigits.csv.gz"


@pytest.mark.slow
def test_an_install_by_pip_starts_without_compiling(tmp_path):
    venv.create(tmp_path, with_pip=True)
    env = {k: v for k, v in os.environ.items() if not k.startswith(("NUMBA_", "PYTHONPATH"))}
    env["PIP_CONSTRAINT"] = env["PIP_BUILD_CONSTRAINT"] = str(ROOT / "requirements.lock")

    def run(program, *arguments):
        command = [tmp_path / "bin" / program, *arguments]
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done

    run("pip", "install", "--no-compile", ROOT)
    first = run("ranlsh", "evaluate", PENDIGITS)
    assert "accuracy" in first.stdout
    assert "Compiling" not in first.stderr
