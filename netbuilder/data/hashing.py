"""MurmurHash64A with the seed 0, on whole columns at once. Trained tables are laid out by it: never change it."""

import numpy as np

from operators.core.types import Array

_FACTOR, _SHIFT = np.uint64(0xC6A4A7935BD1E995), np.uint64(47)
_WORD = 8
_LOW_BYTES = np.array([(1 << 8 * count) - 1 for count in range(_WORD)], np.uint64)


def _with_word(states: Array | np.uint64, words: Array) -> Array:
    mixed = words * _FACTOR
    mixed ^= mixed >> _SHIFT
    mixed *= _FACTOR
    mixed ^= states
    mixed *= _FACTOR
    return mixed


def _finished(states: Array) -> Array:
    states ^= states >> _SHIFT
    states *= _FACTOR
    states ^= states >> _SHIFT
    return states


def of_words(words: Array) -> Array:
    """The hash of each uint64's eight bytes, the lowest first."""
    return _finished(_with_word(np.uint64(_WORD * int(_FACTOR) % 2**64), words))


def _chosen(among: Array) -> Array | slice:
    return slice(None) if among.all() else np.flatnonzero(among)


def of_texts(data: Array, starts: Array, lengths: Array) -> Array:
    """The hash of each `data[start : start + length]`."""
    padded = np.concatenate([data, np.zeros(_WORD, np.uint8)])
    word_at = np.ndarray(len(data) + 1, "V8", padded, strides=(1,))  # numpy gathers unaligned integers slowly
    states = lengths.astype(np.uint64) * _FACTOR
    longer = _chosen(lengths >= _WORD)
    for done in range(0, int(lengths.max(initial=0)) - _WORD + 1, _WORD):
        if done and not (still := lengths[longer] >= done + _WORD).all():
            longer = np.flatnonzero(still) if isinstance(longer, slice) else longer[still]
        states[longer] = _with_word(states[longer], word_at[starts[longer] + done].view("<u8"))
    left = lengths & (_WORD - 1)
    uneven = _chosen(left > 0)
    tails = word_at[(starts + lengths - left)[uneven]].view("<u8") & _LOW_BYTES[left[uneven]]
    states[uneven] = (states[uneven] ^ tails) * _FACTOR
    return _finished(states)


def into_rows(hashes: Array, rows: int) -> Array:
    """`hashes % rows`: numpy divides by a constant much faster than it finds the remainder."""
    return hashes - hashes // np.uint64(rows) * np.uint64(rows)
