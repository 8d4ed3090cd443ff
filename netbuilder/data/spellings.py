"""One value, as people and programs write it. None means missing, and a ValueError says what is due instead."""

import math
import re

import numpy as np

from netbuilder.data import hashing

_MISSING = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"})
_TRUTHS = {"false": 0.0, "true": 1.0}
_SPACED_THOUSANDS = re.compile(r"[-+]?\d{1,3}(\s\d{3})+([.,]\d*)?")
_INTEGER = re.compile(r"([-+]?\d{1,20})(\.0)?")  # pandas writes the integers of a column with gaps as floats
_HEXADECIMAL = re.compile(r"(?:0x)?([0-9a-f]+)")


def _tidy(text: str) -> str | None:
    text = text.strip().lower().replace("\N{MINUS SIGN}", "-")
    if _SPACED_THOUSANDS.fullmatch(text):
        return "".join(text.split())
    return None if text in _MISSING else text


def number(text: str, decimal: str = ".") -> float | None:
    if (tidy := _tidy(text)) is None:
        return None
    if (other := "," if decimal == "." else ".") in tidy and re.fullmatch(r"[-+\d.,e]+", tidy):
        raise ValueError(f"a number with no '{other}' (if that starts a fraction, give Dense decimal='{other}')")
    try:
        return _TRUTHS[tidy] if tidy in _TRUTHS else float(tidy.replace(decimal, "."))
    except ValueError:
        raise ValueError("a number") from None


def is_word(text: str) -> bool:
    """Whether it is neither a number nor a missing one, and so may be a name or a title."""
    try:
        number(text.replace(",", "."))
    except ValueError:
        return True
    return False


def label(text: str) -> float | None:
    try:
        return number(text.replace(",", "."))
    except ValueError:
        return math.inf  # refused along with every other wrong label


def integer(text: str) -> int | None:
    """As its 64 bits. A spreadsheet's 1.2E+18 has lost digits, and is refused."""
    if (tidy := _tidy(text)) is None:
        return None
    if not (match := _INTEGER.fullmatch(tidy)) or not -(2**63) <= int(match[1]) < 2**64:
        raise ValueError("an integer of at most 64 bits")
    return int(match[1]) % 2**64


def hexadecimal(text: str) -> int | None:
    """One of more than 64 bits is hashed as text, in lower case and without leading zeros."""
    if (tidy := text.strip().lower()) in _MISSING:
        return None
    if not (match := _HEXADECIMAL.fullmatch(tidy)):
        raise ValueError("hexadecimal")
    if len(digits := match[1].lstrip("0")) <= 16:
        return int(match[1], 16)
    return int(hashing.of_texts(np.frombuffer(digits.encode(), np.uint8), np.array([0]), np.array([len(digits)]))[0])
