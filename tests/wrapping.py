"""How the tests and the benchmark watch what a run gives its kernels."""

import sys
from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import jax

_JITTED = type(jax.jit(abs))


def is_kernel(value):
    return isinstance(value, _JITTED)


@contextmanager
def wrapped(chosen, wrap):
    """Wrap the chosen functions wherever gpucnv names them.

    Import its modules first: one imported meanwhile would keep the wrappers that it found.
    """
    with ExitStack() as stack:
        for module in [each for name, each in sys.modules.items() if name.startswith("gpucnv.")]:
            for name, value in list(vars(module).items()):
                if chosen(value):
                    stack.enter_context(patch.object(module, name, wrap(value)))
        yield
