"""The best label sequence for a matrix of scores: CTC decoders, in which class 0 is the blank, and Viterbi."""

from collections import defaultdict

import numpy as np

from operators import Array, Index, Real, operator
from operators.core.arrays import namespace, placeholder
from operators.core.checks import check_indices, check_rank, check_shape, require
from operators.core.gradient import no_gradient
from operators.core.primitives import steps_of
from operators.math.declare import gradient_of
from operators.sequence.packing import check_steps

Prefix = tuple[int, ...]


def _sequence_lengths(scores: Array, lengths: Array | None) -> Array:
    check_rank(scores, 3)
    steps, batch, classes = scores.shape
    require(classes, "has no classes", scores)
    if lengths is None:
        return namespace(scores).full(batch, steps)
    check_shape(lengths, (batch,))
    check_steps(lengths, steps)
    return lengths


@operator("CTCGreedyDecoder", outputs="lengths labels", sized_by=(0, 1))
def ctc_greedy_decoder(
    scores: Real, lengths: Index | None = None, *, merge_repeated: bool = True
) -> tuple[Array, Array]:
    """The best class at each step of [steps, sequences, classes], without blanks: lengths, and then labels."""
    lengths = _sequence_lengths(scores, lengths)
    best = scores.argmax(2).T
    kept = (best != 0) & (namespace(scores).arange(len(scores)) < lengths.reshape(-1, 1))
    if merge_repeated:
        kept[:, 1:] &= best[:, 1:] != best[:, :-1]
    return kept.sum(1).astype(np.int32), best[kept].astype(np.int32)


class _Paths:
    """The probability of each prefix after some steps, split by whether its path ends in a blank."""

    def __init__(self) -> None:
        self.blank: defaultdict[Prefix, float] = defaultdict(float)
        self.label: defaultdict[Prefix, float] = defaultdict(float)

    def total(self, prefix: Prefix) -> float:
        return self.blank.get(prefix, 0.0) + self.label.get(prefix, 0.0)

    def best(self, count: int) -> list[Prefix]:
        return sorted(sorted(self.blank.keys() | self.label.keys()), key=self.total, reverse=True)[:count]

    def advanced(self, beam: list[Prefix], chances: list[float], classes: list[int]) -> "_Paths":
        after, in_beam = _Paths(), set(beam)
        for prefix in beam:
            for label in classes:
                if label == 0:
                    after.blank[prefix] += chances[0] * self.total(prefix)
                    continue
                longer = (*prefix, label)
                if prefix[-1:] == (label,):  # a repeat is a new label only after a blank
                    after.label[longer] += chances[label] * self.blank[prefix]
                    after.label[prefix] += chances[label] * self.label[prefix]
                else:
                    after.label[longer] += chances[label] * self.total(prefix)
                if longer not in in_beam:  # it may have just dropped out, and what it had then still counts
                    after.blank[longer] += chances[0] * self.total(longer)
                    after.label[longer] += chances[label] * self.label.get(longer, 0.0)
        return after


def _beam_search(steps: Array, width: int, count: int, threshold: float) -> list[tuple[Prefix, float]]:
    paths = _Paths()
    paths.blank[()] = 1.0
    for chances in steps:
        likely = np.flatnonzero(chances > threshold).tolist() or list(range(len(chances)))
        paths = paths.advanced(paths.best(width), chances.tolist(), likely)
    ranked = [(prefix, paths.total(prefix)) for prefix in paths.best(count)]
    return ranked + [((), 0.0)] * (count - len(ranked))


@operator("CTCBeamSearchDecoder", outputs="lengths labels probabilities?", sized_by=(0, 1), host_only=True)
def ctc_beam_search_decoder(
    chances: Real,
    lengths: Index | None = None,
    *,
    beam_width: int = 10,
    num_candidates: int = 1,
    prune_threshold: float = 0.001,
) -> tuple[Array, Array, Array]:
    """Prefix beam search over [steps, sequences, classes] probabilities: lengths, labels and their probabilities."""
    require(min(beam_width, num_candidates) >= 1, "beam_width and num_candidates must be at least 1")
    found: list[tuple[Prefix, float]] = []
    for sequence, length in enumerate(_sequence_lengths(chances, lengths).tolist()):
        found += _beam_search(chances[:length, sequence], beam_width, num_candidates, prune_threshold)
    return (
        np.array([len(prefix) for prefix, _ in found], np.int32),
        np.array([label for prefix, _ in found for label in prefix], np.int32),
        np.array([chance for _, chance in found], chances.dtype),
    )


@operator(
    "ViterbiPath", gradient_maker=no_gradient, shape=lambda scores, transitions: placeholder(scores.shape[:1], np.int32)
)
def viterbi_path(scores: Real, transitions: Real) -> Array:
    """The labels that maximise the sum of `scores[step, label]` and `transitions[label, next label]`."""
    check_rank(scores, 2)
    steps, labels = scores.shape
    check_shape(transitions, (labels, labels))
    if not steps:
        return namespace(scores).zeros(0, np.int32)
    require(labels, "has no labels", scores)
    best, came_from = scores[0], []
    for step in steps_of(scores)[1:]:
        candidates = best.reshape(-1, 1) + transitions
        came_from.append(candidates.argmax(0))
        best = candidates.max(0) + scores[step]
    backwards = [best.argmax().reshape(1)]
    for previous in reversed(came_from):
        backwards.append(previous[backwards[-1]])
    return np.concatenate(backwards[::-1]).astype(np.int32)


def _swapped(x: Array, scores: Array, path: Array) -> Array:
    check_rank(scores, 2)
    check_shape(path, scores.shape[:1])
    check_indices(path, scores.shape[1], "labels")
    steps, best, swapped = namespace(scores).arange(scores.shape[0]), scores.argmax(1), x.copy()
    swapped[steps, best] = x[steps, path]
    swapped[steps, path] = x[steps, best]
    return swapped


@operator("SwapBestPath", shape=lambda scores, path: scores)
def swap_best_path(scores: Real, path: Index) -> Array:
    """In each row, swaps the best score with that of the path's label."""
    return _swapped(scores, scores, path)


@gradient_of(swap_best_path, shape=lambda dy, scores, path: dy)
def swap_best_path_gradient(dy: Real, scores: Real, path: Index) -> Array:
    check_shape(dy, scores.shape)
    return _swapped(dy, scores, path)
