"""How an object in a blob, such as a counter, is saved and restored."""

from collections.abc import Callable
from typing import Any, Protocol, runtime_checkable

State = dict[str, Any]  # of what JSON can hold, bytes and arrays


@runtime_checkable
class Stateful(Protocol):
    """Checkpoints record the class's name beside the state, so that name must not change."""

    def state(self) -> State:
        """What has changed since the init net made the object."""

    def loader(self, state: State) -> Callable[[], object]:
        """Nothing changes until the result is called, which cannot fail.

        If the state does not fit, it raises BadInput with words that continue "what was saved ...".
        """
