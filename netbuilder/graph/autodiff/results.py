"""The gradients as the user gets them: by reference, and never one that lacks a share."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

from netbuilder.graph.references import BlobReference
from operators.core.errors import NetError
from operators.core.gradient import BlobGradient, GradientSlice, Withheld


def each_name(gradient: Any, convert: Callable[[Any], Any]) -> Any:
    return GradientSlice(*map(convert, gradient)) if isinstance(gradient, GradientSlice) else convert(gradient)


class Gradients(dict[Any, Any]):
    """Each blob's gradient. Asking for one of which an operator withholds some or all raises, with the reason."""

    def __init__(
        self,
        found: Mapping[str, BlobGradient] | None = None,
        withheld: Mapping[str, Withheld] | None = None,
        refer: Callable[[str], BlobReference] = BlobReference,
    ) -> None:
        super().__init__({refer(name): each_name(gradient, refer) for name, gradient in (found or {}).items()})
        self.withheld = dict(withheld or {})
        self.seeds: dict[str, BlobGradient | None] = {}  # the losses, each with the gradient that it was given

    def require_whole(self, blobs: Iterable[Any]) -> None:
        for name in map(str, blobs):
            if name in self.withheld:
                raise NetError(f"cannot give the gradient of '{name}': {self.withheld[name].reason}")

    def __getitem__(self, blob: Any) -> Any:
        self.require_whole([blob])
        return super().__getitem__(blob)

    def get(self, blob: Any, default: Any = None) -> Any:
        self.require_whole([blob] if blob in self else [])
        return super().get(blob, default)
