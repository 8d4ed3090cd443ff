"""Why an operator is left to its reference kernel."""

SIZED_BY_VALUES = "a size depends on the values of an input"


class Declined(Exception):
    """The message completes "it is not compiled, because ...", and the printed plan shows it."""


class NotYetComputed(Declined):
    """The operator needs a value before the native call that makes it. It can begin the next call."""


class Misfit(Declined, ValueError):
    """numpy would refuse these shapes."""


def fit(condition: object, otherwise: str) -> None:
    if not condition:
        raise Misfit(otherwise)


def need(condition: object, otherwise: str) -> None:
    if not condition:
        raise Declined(otherwise)
