"""What netbuilder raises and warns of."""

import difflib
from collections.abc import Iterable


class NetError(RuntimeError):
    """Something is wrong with a net, a blob or a workspace."""


class BadInput(NetError):
    """A kernel's complaint. The engine adds the operator, the user's line, and the name of the `subject` array."""

    def __init__(self, problem: str, subject: object = None) -> None:
        super().__init__(problem)
        self.subject = subject


class OperatorError(NetError):
    """A complaint that has been tied to its operator, and is ready for the user."""


class NetWarning(UserWarning):
    """A net holds something that has no effect, or that could not be worked out."""


def nearest(name: str, known: Iterable[str]) -> str:
    """A sentence to append to an error, which suggests the name that was probably meant; or nothing."""
    by_lower_case = {candidate.lower(): candidate for candidate in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, n=1)
    return f" Did you mean '{by_lower_case[close[0]]}'?" if close else ""
