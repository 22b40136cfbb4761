"""How kernels are compiled and cached. No other module names a private option of Numba's."""

import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.extending import is_jitted

Function = TypeVar("Function", bound=Callable[..., Any])

_INLINED = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}
_UNCOUNTED = {"_nrt": False}
_CONSTANTS = (int, float, tuple, bytes)


def kernel(function: Function) -> Function:
    """Compile on first use, and cache on disk if there is a place for it.

    Numba watches only a kernel's own file, so the cache's name tells of the others.
    """
    function.__qualname__ += f"_{_fingerprint(function.__module__):08x}"
    compiled = numba.njit(error_model="numpy")(function)
    with suppress(RuntimeError):  # No folder is writable, so every process compiles for itself.
        compiled.enable_caching()
    return cast(Function, compiled)


def step(function: Function) -> Function:
    """A part of a per-record kernel: inlined into its caller, and cached with it.

    It cannot allocate. In return it does not count references to its arrays, which would take
    longer than its arithmetic.
    """
    return cast(Function, numba.njit(error_model="numpy", **_INLINED, **_UNCOUNTED)(function))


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
