"""How kernels are compiled."""

import copy
import gc
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.extending import is_jitted

from ranlsh._native.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
_INLINED = {"forceinline": True, "no_cpython_wrapper": True}
_UNCOUNTED = {"_nrt": False}
_CONSTANTS = (int, float, tuple, bytes)


def kernel(function: Function) -> Function:
    """Compile on first use, unless a cache has it."""
    fingerprint = _fingerprint(function.__module__)
    function.__qualname__ += f"_{fingerprint:08x}"
    compiled = numba.njit(pipeline_class=_KernelCompiler, **_OPTIONS)(function)
    compiled._cache = KernelCache(function, fingerprint)
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A part of a per-record kernel: inlined into its caller, and cached with it.

    It cannot allocate. In return it does not count references to its arrays, which would take
    longer than its arithmetic.
    """
    options = _OPTIONS | _INLINED | _UNCOUNTED
    return cast(Function, numba.njit(pipeline_class=_StepCompiler, **options)(function))


class _KernelCompiler(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        """Numba makes millions of objects, which the collector would walk again and again."""
        usual = gc.get_threshold()
        gc.set_threshold(100_000)
        try:
            return super().compile_extra(function)
        finally:
            gc.set_threshold(*usual)


class _StepLibrary(JITCodeLibrary):  # type: ignore[misc]
    """A step never runs by itself, so only the kernel that it ends up in needs machine code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class _StepCompiler(Compiler):  # type: ignore[misc]
    def define_pipelines(self) -> Any:
        codegen = copy.copy(self.state.targetctx.codegen())
        codegen.set_env = lambda *_: None  # It would write into the machine code's data.
        self.state.library = _StepLibrary(codegen, "step")
        return super().define_pipelines()


@cache
def _fingerprint(module: str) -> int:
    """Of what a module's kernels can draw on: this package, the steps and tuples that the module
    imports, whatever those draw on in turn, and the constants that any of them imports."""
    sources = set(map(Path.read_bytes, Path(__file__).parent.glob("*.py")))
    waiting, seen = [module], {module}
    while waiting:
        names = vars(sys.modules[waiting.pop()])
        sources.add(Path(names["__file__"]).read_bytes())
        for name, value in names.items():
            if is_jitted(value) or hasattr(value, "_fields"):
                if value.__module__.startswith("ranlsh.") and value.__module__ not in seen:
                    seen.add(value.__module__)
                    waiting.append(value.__module__)
            elif name.isupper() and isinstance(value, _CONSTANTS):
                sources.add(f"{name}={value!r}".encode())
    return zlib.crc32(b"".join(sorted(sources)))
