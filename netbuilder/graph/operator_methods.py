"""The functions behind `net.Op` and `blob.Op`, documented from the operator's schema for `help()` and completion."""

import functools
import inspect
import textwrap
from collections.abc import Callable
from typing import Any

from operators.core.gradient import gradient_kind
from operators.core.registry import MANY, Operator
from operators.core.schema import REQUIRED, wanted_of

Method = Callable[..., Any]

_Parameter = inspect.Parameter

# What the letters of the kernels' formulas stand for.
_WORDS = {
    "x": "the data",
    "w": "the weights",
    "h": "the hidden state",
    "c": "the cell state",
    "dy": "the output's gradient",
    "grad": "the parameter's gradient",
    "lr": "the learning rate",
    "rois": "regions of images",
    "world": "the ranks' common world",
}


@functools.cache
def net_method(operator: Operator) -> Method:
    def method(net: Any, /, inputs: Any, outputs: Any = None, **arguments: Any) -> Any:
        return net.add_operator(operator.name, inputs, outputs, **arguments)

    return _documented(method, operator)


@functools.cache
def blob_method(operator: Operator) -> Method:
    def method(blob: Any, /, inputs: Any = None, outputs: Any = None, **arguments: Any) -> Any:
        return blob.Net().add_operator(operator.name, blob._followed_by(inputs), outputs, **arguments)

    return _documented(method, operator)


def _documented(method: Any, operator: Operator) -> Method:
    *leading, others = (p.replace(annotation=p.empty) for p in inspect.signature(method).parameters.values())
    taken = {parameter.name for parameter in (*leading, others)}
    arguments = [
        _Parameter(name, _Parameter.KEYWORD_ONLY, default=setting.default)
        for name, setting in operator.schema.settings.items()
        if name not in taken
    ]
    method.__signature__ = inspect.Signature([*leading, *arguments, others])
    method.__name__ = method.__qualname__ = operator.name
    method.__doc__ = _description(operator)
    return method


def _description(operator: Operator) -> str:
    sections = [
        inspect.getdoc(operator.kernel),
        _section("Inputs", _inputs(operator)),
        _section("Outputs", _outputs(operator)),
        _section("Arguments", _arguments(operator)),
        f"It has {'a' if gradient_kind(operator) == 'given' else 'no'} gradient.",
    ]
    return "\n\n".join(filter(None, sections))


def _section(title: str, lines: list[str]) -> str:
    return "\n    ".join([f"{title}:", *lines]) if lines else f"{title}: none"


def _inputs(operator: Operator) -> list[str]:
    lines, parameters = [], inspect.signature(operator.kernel).parameters
    words = {**_WORDS, "b": "the bias"} if "w" in parameters else _WORDS
    for parameter, accepts in zip(parameters.values(), operator.schema.inputs):
        meaning = f"{words[parameter.name]}, " if parameter.name in words else ""
        how_many = "any number, each " if parameter.kind is parameter.VAR_POSITIONAL else ""
        optional = "" if parameter.default is REQUIRED else " (optional)"
        lines.append(f"{parameter.name}: {meaning}{how_many}{accepts.wanted if accepts else 'a blob'}{optional}")
    return lines


def _outputs(operator: Operator) -> list[str]:
    if isinstance(operator.outputs, str):
        names = operator.outputs.replace("?...", "...").split()
        return [name.replace("?", " (optional)").replace("...", " (any number)") for name in names]
    least, most = operator.output_range
    if most <= 1:
        return [] if most == 0 else ["the result" if least else "the result (optional)"]
    return [str(least) if least == most else f"{least} or more" if most == MANY else f"{least} to {most}"]


def _arguments(operator: Operator) -> list[str]:
    lines = []
    for name, (kind, default) in operator.schema.settings.items():
        note = "required" if default is REQUIRED else "optional" if default is None else f"default {default!r}"
        lines.append(f"{name}: {wanted_of(kind)} ({note})")
    if operator.more_arguments:
        lines += textwrap.wrap("and these: " + operator.more_arguments.replace("|", " | "), 100)
    return lines
