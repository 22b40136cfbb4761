"""Kernels come from a cache where one fits, and are compiled where none does."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import ranlsh
from ranlsh._native.cache import portable_cpu

ONE_KERNEL = "import ranlsh._native.slots as s, numpy; print(s.bucket_key(numpy.arange(0)))"
BUILD = "from ranlsh_worker.build import this_build; print(this_build())"
AFTER_WARMING_UP = """
import gc, numba, numpy as np, ranlsh

ranlsh.warm_up()
kernels = [k for k in gc.get_objects() if isinstance(k, numba.core.dispatcher.Dispatcher)]
ready = [len(kernel.signatures) for kernel in kernels]
rows = np.random.default_rng(0).integers(500, size=(1500, 4))
tickets = [{"a": a, "b": b / 7, "shop": f"s{c % 9}", "text": f"für {d}"} for a, b, c, d in rows]
for records in (rows, tickets):
    model = ranlsh.Model()
    model.learn(records, rows[:, 0] % 3 if records is rows else rows[:, 0] < 9, delay=50, weight=2)
    ranlsh.Model.from_bytes(model.to_bytes()).predict(records[:5], reasons=3).top(2)
shops = ranlsh.Entities(["shop", "shop+a"], time="b", id="text")
shops.enrich(tickets, rows[:, 0] % 3, after=5)
shops.forget(tickets[:9], rows[:9, 0] % 3)
ranlsh.Entities.from_bytes(shops.to_bytes()).overlay().enrich(tickets[:5])
print([k.__name__ for k, count in zip(kernels, ready) if len(k.signatures) != count])
"""


def in_new_process(folder, program, **variables):
    """With the package in `folder`."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    env |= {"NUMBA_CACHE_DIR": str(folder / "cache")} | variables
    command = [sys.executable, "-c", program]
    return subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=True)


def is_compiled(folder, **variables):
    done = in_new_process(folder, ONE_KERNEL, **variables)
    assert done.stdout == "1\n"
    return "Compiling" in done.stderr


@pytest.fixture
def install(tmp_path):
    caches = shutil.ignore_patterns("__pycache__", "compiled")
    shutil.copytree(Path(ranlsh.__file__).parent, tmp_path / "ranlsh", ignore=caches)
    return tmp_path


def test_a_kernel_is_compiled_once_and_again_if_its_file_is_damaged_or_its_source_changes(install):
    assert [is_compiled(install), is_compiled(install)] == [True, False]
    (file,) = (install / "cache").rglob("*.nbc")
    file.write_bytes(file.read_bytes()[:-100] + bytes(100))
    assert [is_compiled(install), is_compiled(install)] == [True, False]
    with (install / "ranlsh/_native/lanes.py").open("a") as source:
        source.write("\n")
    assert is_compiled(install)


def test_shipped_kernels_serve_where_nothing_can_be_written_if_they_suit_the_cpu(install):
    assert is_compiled(install, NUMBA_CPU_NAME=portable_cpu(), NUMBA_CPU_FEATURES="")
    (folder,) = (install / "cache").iterdir()
    folder.rename(install / "ranlsh/_native/compiled")
    (install / "file").touch()
    nowhere = {
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserProvidedCacheLocator",
        "NUMBA_CACHE_DIR": str(install / "file/cache"),
    }
    assert not is_compiled(install, **nowhere)
    assert is_compiled(install, **nowhere, NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="+fxsr")


def test_a_build_is_named_for_the_cpu_of_its_kernels_and_not_for_the_host(install):
    def build(**variables):
        return in_new_process(install, BUILD, **variables).stdout.strip()

    portable = build(NUMBA_CPU_NAME=portable_cpu(), NUMBA_CPU_FEATURES="")
    assert portable.endswith(f" {portable_cpu()}")
    (shipped := install / "ranlsh/_native/compiled").mkdir()
    for file in list((install / "cache").rglob("*.nbc")):
        file.rename(shipped / file.name)
    assert build() == portable
    assert build(NUMBA_CPU_NAME="generic", NUMBA_CPU_FEATURES="+fxsr") != portable


def test_no_kernel_is_left_to_load_after_warming_up():
    assert subprocess.check_output([sys.executable, "-c", AFTER_WARMING_UP], text=True) == "[]\n"
