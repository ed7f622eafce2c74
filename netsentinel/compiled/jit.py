"""The two decorators that compile our code, and the records that it works on.

Kernels allocate nothing: their callers own every array. That lets numba drop reference counting, which
otherwise costs more than the work in a small function.
"""

import contextlib
from collections.abc import Callable, Iterator
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numpy.typing import NDArray

from netsentinel.compiled.cache import cache_folder

Array: TypeAlias = NDArray[Any]
Record: TypeAlias = Any  # one element of a structured array; compiled code reads its fields as attributes
Function = TypeVar("Function", bound=Callable[..., Any])

OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, once per batch. It releases the GIL and is cached on disk."""
    folder = cache_folder()
    theirs, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
    try:
        compiled = numba.njit(function, nogil=True, cache=folder is not None, **OPTIONS)
    finally:
        numba.config.CACHE_DIR = theirs
    if folder:  # numba would first import its whole compiler, and SciPy, which takes longer than a small analysis
        compiled._cache.load_overload = compiled._cache._load_overload
    return cast(Function, compiled)


def helper(function: Function) -> Function:
    """Compile a function that only compiled code may call."""
    compiled = numba.njit(function, forceinline=True, no_cpython_wrapper=True, **OPTIONS)
    # Left alone, numba compiles a function anew for each constant that it is called with.
    typed_call = compiled.get_call_template
    compiled.get_call_template = lambda args, named: typed_call(tuple(map(numba.types.unliteral, args)), named)
    return cast(Function, compiled)


def record_type(**fields: Any) -> np.dtype[np.void]:
    """A structured type laid out as C would."""
    return np.dtype(list(fields.items()), align=True)


def record(dtype: np.dtype[np.void], **values: Any) -> Record:
    """One mutable record, zero but for `values`: how a kernel keeps scalars between calls."""
    made = np.zeros(1, dtype)[0]
    for name, value in values.items():
        made[name] = value
    return made


@contextlib.contextmanager
def on_first_compile(announce: Callable[[], None]) -> Iterator[None]:
    """Call `announce` once, if anything inside the block has to be compiled."""
    pending = [announce]

    class Listener(event.Listener):  # type: ignore[misc]
        def on_start(self, _event: Any) -> None:
            if pending:
                pending.pop()()

        def on_end(self, _event: Any) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
