"""Padding, packing, masks and decoders, beyond their recorded cases."""

import itertools
from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from operators import NetError
from tests.support.single_operators import floats, gradients_agree, ints

RNG = np.random.default_rng(0)
LENGTHS = ints(3, 0, 2)
ROWS = RNG.standard_normal((5, 2))
ROW = RNG.standard_normal(2)


def batch(*shape):
    return np.random.default_rng(1).standard_normal(shape)


@pytest.mark.parametrize(
    ("name", "inputs", "arguments"),
    [
        ("AddPadding", [ROWS, LENGTHS, ROW], {"padding_width": 2}),
        ("AddPadding", [ROWS, LENGTHS, ROW, -ROW], {"padding_width": 0}),
        ("RemovePadding", [ROWS, ints(3, 2)], {}),
        ("PackSegments", [LENGTHS, ROWS], {"max_length": 2}),
        ("PackSegments", [LENGTHS, ROWS], {"max_length": 0}),
        ("UnpackSegments", [LENGTHS, batch(3, 2, 2)], {"max_length": 2}),
        ("UnpackSegments", [LENGTHS, batch(3, 5, 2)], {}),
        ("UnpackRNNSequence", [batch(5, 3, 2), LENGTHS], {}),
        ("ReversePackedSegs", [batch(4, 3, 2), LENGTHS], {}),
    ],
)
def test_gradients_where_the_lengths_do_not_fill_the_batch(name, inputs, arguments):
    gradients_agree(name, inputs, **arguments)


def test_one_padding_serves_both_ends(run):
    padded, lengths = run("AddPadding", [floats(1, 2), ints(0, 2), np.float32(7)], 2)
    assert (padded.tolist(), lengths.tolist()) == ([7, 7, 7, 1, 2, 7], [2, 4])
    assert run("GatherPadding", [padded, lengths]) == 28
    assert_array_equal(run("RemovePadding", [padded, lengths]), [1, 2])


def test_packing_pads_with_minus_infinity(run):
    packed, present = run("PackSegments", [ints(1, 2), floats(1, 2, 3)], 2, pad_minf=1, return_presence_mask=1)
    assert_array_equal(packed, [[1, -np.inf], [2, 3]])
    assert_array_equal(present, np.isfinite(packed))
    assert run("PackSegments", [ints(), np.zeros((0, 2))]).shape == (0, 0, 2)


def test_position_encoding_follows_each_position(run):
    encoded = run("SinusoidPositionEncoding", [ints([1, 2])], embedding_size=2, alpha=4.0)
    assert_allclose(encoded, [[[np.sin(1), np.cos(0.5)], [np.sin(2), np.cos(1)]]], rtol=1e-6)


def test_wide_beam_equals_summing_over_every_path(run):
    chances = np.random.default_rng(2).dirichlet(np.ones(3), (5, 1))
    totals = Counter()
    for path in itertools.product(range(3), repeat=5):
        labels = tuple(label for label, _ in itertools.groupby(path) if label)
        totals[labels] += chances[range(5), 0, path].prod()
    best, expected = zip(*totals.most_common(4))
    lengths, labels, found = run("CTCBeamSearchDecoder", [chances], 3, beam_width=99, num_candidates=4)
    assert (lengths.tolist(), labels.tolist()) == (list(map(len, best)), list(itertools.chain(*best)))
    assert_allclose(found, expected)


def test_narrow_beam_gives_what_caffe2_gives(run):
    chances = floats([[0.1, 0.8, 0.1]], [[0.1, 0.8, 0.1]], [[0.8, 0.1, 0.1]], [[0.2, 0.4, 0.4]])
    lengths, labels, found = run("CTCBeamSearchDecoder", [chances], 3, beam_width=2, num_candidates=3)
    assert (lengths.tolist(), labels.tolist()) == ([2, 2, 1], [1, 2, 1, 1, 1])
    assert_allclose(found, [0.3504, 0.2608, 0.1712], rtol=1e-5)


def test_viterbi_finds_the_best_of_all_paths(run):
    scores, transitions = batch(5, 3), 2 * batch(3, 3)[::-1]

    def score(path):
        return scores[range(5), path].sum() + transitions[path[:-1], path[1:]].sum()

    assert tuple(run("ViterbiPath", [scores, transitions])) == max(itertools.product(range(3), repeat=5), key=score)
    assert run("ViterbiPath", [scores[:0], transitions]).shape == (0,)


@pytest.mark.parametrize(
    ("name", "inputs", "arguments", "message"),
    [
        ("AddPadding", [ROWS, LENGTHS, np.zeros(3)], {}, r"'x2' has shape \[3\], but must have shape \[2\]"),
        ("AddPadding", [ROWS], {"padding_width": -1}, "padding_width is -1"),
        ("RemovePadding", [ROWS, ints(4, 1)], {}, "'x1' holds 1 at position 1, but the padding alone takes 2"),
        ("RemovePadding", [ROWS], {"padding_width": 3}, "'x0' has 5 rows, but the padding takes 6"),
        ("PackSegments", [LENGTHS, ROWS], {"max_length": 2**45}, "GiB"),
        ("UnpackSegments", [LENGTHS, batch(3, 2)], {}, "'x0' holds 3 at position 0, but .* the 2 steps"),
        ("UnpackSegments", [LENGTHS, batch(3, 3)], {"max_length": 4}, "has 3 steps, but max_length is 4"),
        ("SequenceMask", [ROWS], {"mode": "diagonal"}, "mode is 'diagonal', but must be one of sequence"),
        ("SequenceMask", [ROWS], {"mode": "window"}, "needs a second input"),
        ("SequenceMask", [ROWS, LENGTHS], {"mode": "sequence"}, "has 3 elements, but the mask has 5 rows"),
        ("SwapBestPath", [ROWS[:1], ints(2)], {}, "holds 2 at position 0, but there are 2 labels"),
    ],
)
def test_bad_input_is_named(run, name, inputs, arguments, message):
    with pytest.raises(NetError, match=message):
        run(name, inputs, **arguments)
