"""The engines that operators try after those that they name. Of them all, only GREEDY changes a result."""

from collections.abc import Mapping, Sequence

from operators.core.errors import NetError
from operators.core.registry import catalogue, unknown_operator

_by_device: dict[int, list[str]] = {}
_by_operator: dict[int, dict[str, list[str]]] = {}


def _check(op_type: str) -> str:
    if op_type not in catalogue():
        raise NetError(unknown_operator(op_type))
    return op_type


def SetGlobalEnginePref(pref: Mapping[int, Sequence[str]]) -> None:
    """By device type. It holds for the nets that are created afterwards."""
    global _by_device
    _by_device = {device: list(engines) for device, engines in pref.items()}


def SetPerOpEnginePref(pref: Mapping[int, Mapping[str, Sequence[str]]]) -> None:
    """By device type, and then by operator."""
    global _by_operator
    _by_operator = {device: {_check(op): list(ops[op]) for op in ops} for device, ops in pref.items()}


def SetOpEnginePref(op_type: str, pref: Mapping[int, Sequence[str]]) -> None:
    for device, engines in pref.items():
        _by_operator.setdefault(device, {})[_check(op_type)] = list(engines)


def SetEnginePref(per_op: Mapping[int, Mapping[str, Sequence[str]]], for_all: Mapping[int, Sequence[str]]) -> None:
    SetPerOpEnginePref(per_op)
    SetGlobalEnginePref(for_all)


def engines_for(op_type: str, named: str, device_type: int) -> str:
    preferred = [*_by_operator.get(device_type, {}).get(op_type, ()), *_by_device.get(device_type, ())]
    return ",".join(filter(None, [named, *preferred]))
