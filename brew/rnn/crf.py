"""A linear-chain conditional random field over one sequence of scores, of shape [steps, classes].

Two further classes, `num_classes` and the next, stand for the start and the end of the sequence.
"""

from typing import Any

from brew.helpers.common import Blob
from netbuilder.control_flow.recurrent import recurrent_net
from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DataType
from netbuilder.graph.references import BlobReference
from netbuilder.modeling.model_helper import ModelHelper

__all__ = ["CRFWithLoss", "apply_crf", "crf_update_predictions"]

_IMPOSSIBLE = -1000.0


def _log_sum_exp(net: Net, rows: Blob) -> BlobReference:
    peak = net.StopGradient(net.ReduceFrontMax(rows))
    return net.Add([net.Log(net.ReduceFrontSum(net.Exp(net.Sub([rows, peak])))), peak])


class CRFWithLoss:
    """Adds the parameter `transitions`, in which [i, j] is the score of class j right after class i."""

    def __init__(self, model: ModelHelper, num_classes: int, transitions_blob: Any = None) -> None:
        self.model, self.num_classes, self.num_classes_padded = model, num_classes, num_classes + 2
        shape = [self.num_classes_padded] * 2
        if transitions_blob is None:
            transitions_blob = model.param_init_net.UniformFill([], "crf_transitions", shape=shape, min=-1.0, max=1.0)
        self.transitions = BlobReference(transitions_blob, model.net)
        if self.transitions not in model.params:
            model.AddParameter(self.transitions)

    def crf_loss(self, predictions: Blob, labels: Blob, seq_lengths: None = None) -> BlobReference:
        """The negative log-likelihood of the labels."""
        if seq_lengths is not None:
            raise NotImplementedError("crf_loss takes one sequence, so it does not support seq_lengths")
        net, init_net, classes = self.model.net, self.model.param_init_net, self.num_classes_padded
        scores = self.pad_predictions(predictions, init_net, net, self.num_classes)
        path = self.pad_labels(labels, init_net, net, self.num_classes)
        chosen = net.OneHot([path, init_net.Const([classes], dtype="int64")])
        before, after = net.Slice(chosen, starts=[0, 0], ends=[-2, -1]), net.Slice(chosen, starts=[1, 0], ends=[-1, -1])
        moves = net.MatMul([before, after], trans_a=1)
        terms = [net.SumElements(net.Mul(pair)) for pair in ([scores, chosen], [self.transitions, moves])]
        first = net.Slice(scores, starts=[0, 0], ends=[1, -1])
        rest = net.ExpandDims(net.Slice(scores, starts=[1, 0], ends=[-1, -1]), dims=[1])
        every_path = _log_sum_exp(net, net.FlattenToVec(self.build_crf_net(rest, first, self.transitions)))
        return net.Sub([every_path, net.Sum(terms)], net.NextScopedBlob("crf_loss"))

    def build_crf_net(self, input_blob: Blob, initial_state: Blob, transitions: Blob) -> BlobReference:
        """For scores of shape [steps, 1, classes], the log of the total over the paths that end in each class."""
        step, scope = Net("crf_step"), self.model.net.NextScopedBlob("crf_net")
        scores, before, after = (scope + name for name in ("/input_t", "/cell_t_prev", "/cell_t"))
        column, _ = step.Reshape(before, 2, shape=[self.num_classes_padded, 1])
        step.Add([scores, _log_sum_exp(step, step.Add([column, transitions]))], after)
        sequence, state = [(scores, input_blob)], [(before, initial_state)]
        return recurrent_net(self.model.net, step, sequence, state, {before: after}, None, str(scope), (1,))[1]

    def update_predictions(self, classes: Blob) -> BlobReference:
        return crf_update_predictions(self.model, self, classes)

    @staticmethod
    def pad_labels(labels: Blob, init_net: Net, net: Net, num_classes: int) -> BlobReference:
        start, end = (init_net.Const([label], dtype="int64") for label in (num_classes, num_classes + 1))
        return net.Concat([start, net.Cast(labels, to=DataType.INT64), end], 2, axis=0)[0]

    @staticmethod
    def pad_predictions(predictions: Blob, init_net: Net, net: Net, num_classes: int) -> BlobReference:
        others = [_IMPOSSIBLE] * num_classes
        start, end = init_net.Const([[*others, 0.0, _IMPOSSIBLE]]), init_net.Const([[*others, _IMPOSSIBLE, 0.0]])
        border = net.ConstantFill(net.ReduceBackSum(predictions), extra_shape=[2], value=_IMPOSSIBLE)
        return net.Concat([start, net.Concat([predictions, border], 2, axis=1)[0], end], 2, axis=0)[0]


def apply_crf(init_net: Net, net: Net, transitions: Blob, predictions: Blob, num_classes: int) -> BlobReference:
    """The scores, swapped within each row so that the best path's class has the highest."""
    padded = CRFWithLoss.pad_predictions(predictions, init_net, net, num_classes)
    swapped = net.SwapBestPath([padded, net.ViterbiPath([padded, transitions])])
    return net.Slice(swapped, starts=[1, 0], ends=[-2, num_classes])


def crf_update_predictions(model: ModelHelper, crf_with_loss: CRFWithLoss, classes: Blob) -> BlobReference:
    return apply_crf(model.param_init_net, model.net, crf_with_loss.transitions, classes, crf_with_loss.num_classes)
