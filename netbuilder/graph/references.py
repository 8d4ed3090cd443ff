"""References to blobs, and how names given as text get the name scope."""

import types
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from netbuilder.graph.operator_methods import blob_method
from netbuilder.graph.typed_operators import OperatorMethods
from operators.core.registry import catalogue, unknown_operator
from workspace.scope import CurrentNameScope

if TYPE_CHECKING:
    from netbuilder.graph.net import Net as _Net


def _text(name: object) -> str:
    return name.decode() if isinstance(name, bytes) else str(name)


class BlobReference(OperatorMethods):
    """A blob's full name. It equals and hashes like that text, but no name scope is ever added to it."""

    def __init__(self, name: "BlobLike", net: "_Net | None" = None) -> None:
        self._name = _text(name)
        self._from_net = net
        self.meta: dict[str, Any] = {}

    def __str__(self) -> str:
        return self._name

    def __repr__(self) -> str:
        return f'BlobReference("{self._name}")'

    def __hash__(self) -> int:
        return hash(self._name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, (str, bytes, BlobReference)) and self._name == _text(other)

    def __lt__(self, other: "BlobLike") -> bool:
        return self._name < _text(other)

    def __gt__(self, other: "BlobLike") -> bool:
        return self._name > _text(other)

    def __add__(self, suffix: str) -> "BlobReference":
        if not isinstance(suffix, str):
            return NotImplemented
        return BlobReference(self._name + suffix, self._from_net)

    def __radd__(self, prefix: str) -> "BlobReference":
        if not isinstance(prefix, str):
            return NotImplemented
        return BlobReference(prefix + self._name, self._from_net)

    def Net(self) -> "_Net | None":
        return self._from_net

    def GetNameScope(self) -> str:
        return self._name[: self._name.rfind("/") + 1]

    def GetUnscopedName(self) -> str:
        return self._name.rpartition("/")[2]

    def _method(self, op_type: str) -> Callable[..., Any]:
        """`blob.Op(more_inputs, outputs, **arguments)` adds an operator to the blob's net, with the blob first."""
        if op_type not in catalogue():
            raise AttributeError(unknown_operator(op_type))
        if self._from_net is None:
            raise AttributeError(f"'{self._name}' belongs to no net, so use net.{op_type}([blob, ...]) instead")
        return types.MethodType(blob_method(catalogue()[op_type]), self)

    def _followed_by(self, others: Any) -> list[Any]:
        return [self, *as_list(others)]


BlobLike = str | bytes | BlobReference


def ScopedName(name: str | bytes) -> str:
    return CurrentNameScope() + _text(name)


def ScopedBlobReference(name: str | bytes, *args: Any, **kwargs: Any) -> BlobReference:
    return BlobReference(ScopedName(name), *args, **kwargs)


def as_list(blobs: Any) -> list[Any]:
    if blobs is None:
        return []
    if isinstance(blobs, (str, bytes, BlobReference)):
        return [blobs]
    if not isinstance(blobs, Iterable) or hasattr(blobs, "dtype"):
        raise TypeError(f"wanted a blob's name or a list of them, but found {type(blobs).__name__}")
    return list(blobs)


def full_name(blob: BlobLike) -> str:
    if isinstance(blob, BlobReference):
        return str(blob)
    if isinstance(blob, (str, bytes)):
        return ScopedName(blob)
    raise TypeError(f"wanted a blob's name or a BlobReference, but found {type(blob).__name__}")


def full_names(blobs: Any) -> list[str]:
    return [full_name(blob) for blob in as_list(blobs)]
