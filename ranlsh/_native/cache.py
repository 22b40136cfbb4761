"""Where compiled kernels are kept: beside their source, and in the wheel.

Each is a file whose name tells of all that it depends on, so there is no index for two processes
to fight over. A file that is missing, damaged or unreadable only means that the kernel is compiled.
"""

import hashlib
import logging
import os
import pickle
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from llvmlite import binding
from numba.core import caching, compiler, serialize

SHIPPED = Path(__file__).with_name("compiled")
"""Filled when a wheel is built, and only ever read."""
CPUS: set[tuple[str, ...]] = set()
"""The triple, name and features of each CPU that a kernel in use was compiled for."""
_SUM = hashlib.sha256().digest_size
_X86_64_V3 = ("avx", "avx2", "bmi", "bmi2", "f16c", "fma", "lzcnt", "movbe")


def portable_cpu() -> str:
    """A kind of CPU that is common, and whose code runs on this one."""
    with suppress(RuntimeError):  # LLVM does not know every platform's features.
        if all(map(binding.get_host_cpu_features().get, _X86_64_V3)):
            return "x86-64-v3"
    return "generic"


class KernelCache(caching.NullCache):  # type: ignore[misc]
    def __init__(self, function: Callable[..., Any], fingerprint: int) -> None:
        self._function, self._fingerprint = function, fingerprint

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        for cpu in _cpus_that_fit(context.codegen().magic_tuple()):
            for folder in (SHIPPED, *self._own_folder()):
                with suppress(OSError):
                    data = (folder / self._name(signature, cpu)).read_bytes()
                    if hashlib.sha256(data[_SUM:]).digest() == data[:_SUM]:
                        CPUS.add(cpu)
                        return compiler.CompileResult._rebuild(context, *pickle.loads(data[_SUM:]))
        _say_that_compiling_begins()
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        CPUS.add(result.codegen.magic_tuple())
        if result.library.has_dynamic_globals:  # It holds addresses of this process.
            return
        data = serialize.dumps(result._reduce())
        for folder in self._own_folder():
            with suppress(OSError), tempfile.TemporaryDirectory(dir=folder) as scratch:
                draft = Path(scratch, "draft")
                draft.write_bytes(hashlib.sha256(data).digest() + data)
                os.replace(draft, folder / self._name(signature, result.codegen.magic_tuple()))

    def _own_folder(self) -> list[Path]:
        """The one that Numba would choose, unless none can be written to."""
        try:
            return [Path(caching.CompileResultCacheImpl(self._function).locator.get_cache_path())]
        except RuntimeError:
            return []

    def _name(self, signature: Any, cpu: tuple[str, ...]) -> str:
        tools = sys.implementation.cache_tag, numba.__version__
        key = hashlib.sha256(repr((self._fingerprint, str(signature), cpu, tools)).encode())
        return f"{self._function.__module__}.{self._function.__name__}-{key.hexdigest()[:20]}.nbc"


def _cpus_that_fit(own: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """The best first. Whoever names a CPU wants that one's results, to the bit."""
    yield own
    if not numba.config.CPU_NAME:
        yield own[0], portable_cpu(), ""


@cache
def _say_that_compiling_begins() -> None:
    message = "Compiling ranlsh's kernels for this machine. That takes about half a minute, once."
    logging.getLogger("ranlsh").warning(message)
