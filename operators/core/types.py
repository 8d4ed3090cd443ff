"""The annotations from which an operator's schema is read."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

from numpy.typing import NDArray


@dataclass(frozen=True)
class Accepts:
    """What an input must be."""

    wanted: str
    kinds: str  # numpy's dtype.kind letters
    agrees: bool = False  # all such inputs of an operator have one dtype
    single: bool = False


Shape: TypeAlias = tuple[int, ...]

# Inputs. One annotated with anything else, such as `object`, is handed over unchecked.
Array: TypeAlias = Annotated[NDArray[Any], Accepts("a tensor", "biufO")]
Alike: TypeAlias = Annotated[NDArray[Any], Accepts("a tensor", "biufO", agrees=True)]
Number: TypeAlias = Annotated[NDArray[Any], Accepts("a tensor of numbers", "biuf", agrees=True)]
Real: TypeAlias = Annotated[NDArray[Any], Accepts("a floating-point tensor", "f", agrees=True)]
AnyReal: TypeAlias = Annotated[NDArray[Any], Accepts("a floating-point tensor", "f")]
Rate: TypeAlias = Annotated[NDArray[Any], Accepts("one floating-point number", "f", single=True)]
Index: TypeAlias = Annotated[NDArray[Any], Accepts("an integer tensor", "iu")]
Mask: TypeAlias = Annotated[NDArray[Any], Accepts("a bool tensor", "b")]
Text: TypeAlias = Annotated[NDArray[Any], Accepts("a tensor of strings", "O")]

# Arguments, beside int, float, bool, str, bytes and NetDef. One annotated `Any` arrives as `value_of` gives it.
Ints: TypeAlias = tuple[int, ...]
Floats: TypeAlias = tuple[float, ...]
Strings: TypeAlias = tuple[str, ...]
