"""How kernels that are bound by arithmetic are compiled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax

# XLA leaves half of an AVX-512 register idle unless asked. Other devices ignore the option.
_OPTIONS = {"xla_cpu_prefer_vector_width": 512}


def compiled(*static: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jax.jit` with these static arguments, for a kernel that no other kernel calls."""
    return partial(jax.jit, static_argnames=static, compiler_options=_OPTIONS)
