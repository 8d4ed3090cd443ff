"""Process-wide choices about how nets run."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from operators.core.errors import NetError, nearest

_ENGINES = ("auto", "interpreter", "compiler")
_chosen: str | None = None


def _checked(name: str) -> str:
    if name not in _ENGINES:
        raise NetError(f"there is no engine '{name}': choose from {', '.join(_ENGINES)}.{nearest(name, _ENGINES)}")
    return name


def current_engine() -> str:
    return _chosen or _checked(os.environ.get("NETBUILDER_ENGINE") or "auto")


@contextmanager
def engine(name: str) -> Iterator[None]:
    """Chooses how the nets that are created inside the block will run, overriding NETBUILDER_ENGINE.

    "interpreter" uses reference kernels only; "compiler" compiles at the first run; "auto" compiles a net once it
    has done enough work to repay that.
    """
    global _chosen
    before, _chosen = _chosen, _checked(name)
    try:
        yield
    finally:
        _chosen = before
