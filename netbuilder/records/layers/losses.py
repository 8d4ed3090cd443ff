"""The losses of a batch. Each takes a Struct with a `label`, and perhaps a `weight` for each example."""

from typing import Any

import numpy as np

from netbuilder.graph.net import Net
from netbuilder.modeling.errors import demand
from netbuilder.records import schema
from netbuilder.records.layers.base import ModelLayer
from netbuilder.records.layers.tags import Tags


def _data(net: Net, field: schema.Scalar, dtype: type = np.float32) -> Any:
    """The field in that type, and out of the gradient's reach."""
    blob = field() if field.dtype.base == dtype else net.Cast(field(), to=schema.data_type_for_dtype(dtype))
    return net.StopGradient(blob)


class _Loss(ModelLayer):
    def __init__(self, model: Any, name: str, input_record: schema.Struct, scores: str, **kwargs: Any) -> None:
        super().__init__(model, name, input_record, **kwargs)
        found = input_record.field_names()
        demand({"label", scores} <= set(found), f"{self.get_type()} takes the fields label and {scores}, not {found}")


class _PerExampleLoss(_Loss):
    """One number for each example, weighted and then averaged or summed."""

    average_loss = True

    def __init__(self, model: Any, name: str, input_record: schema.Struct, scores: str, **kwargs: Any) -> None:
        super().__init__(model, name, input_record, scores, **kwargs)
        self._scores = scores
        self.tags.add(Tags.EXCLUDE_FROM_PREDICTION)
        self.output_schema = self._output()

    def _losses(self, net: Net, scores: Any, label: Any) -> Any:
        raise NotImplementedError

    def add_ops(self, net: Net) -> None:
        scores = net.Flatten(self.input_record[self._scores]())
        label = net.ResizeLike([_data(net, self.input_record.label), scores])
        losses = self._losses(net, scores, label)
        if "weight" in self.input_record:
            losses = net.Mul([losses, net.ResizeLike([_data(net, self.input_record.weight), losses])])
        (net.AveragedLoss if self.average_loss else net.ReduceFrontSum)(losses, self.output_schema())


class BatchMSELoss(_PerExampleLoss):
    """Half the squared distance from `prediction` to `label`."""

    def __init__(self, model: Any, input_record: schema.Struct, name: str = "batch_mse_loss", **kwargs: Any) -> None:
        super().__init__(model, name, input_record, "prediction", **kwargs)

    def _losses(self, net: Net, scores: Any, label: Any) -> Any:
        return net.SquaredL2Distance([label, scores])


class BatchHuberLoss(_PerExampleLoss):
    """Half the squared error of `prediction` up to `delta`, and linear beyond."""

    def __init__(
        self, model: Any, input_record: schema.Struct, name: str = "batch_huber_loss", delta: float = 1.0, **kwargs: Any
    ) -> None:
        super().__init__(model, name, input_record, "prediction", **kwargs)
        demand(delta > 0, f"delta is {delta}, but must be positive")
        self._delta = delta

    def _losses(self, net: Net, scores: Any, label: Any) -> Any:
        error = net.Abs(net.Sub([scores, label]))
        near = net.Clip(error, max=self._delta)
        return net.ReduceBackSum(net.Mul([near, net.Sub([error, net.Scale(near, scale=0.5)])]))


class BatchLRLoss(_PerExampleLoss):
    """The cross-entropy of `logit`. The label targets replace labels above 0.5, and the others.

    With a field `log_variance`, v, an example's loss is (exp(-v) * cross-entropy + uncertainty_penalty * v) / 2.
    """

    def __init__(
        self,
        model: Any,
        input_record: schema.Struct,
        name: str = "batch_lr_loss",
        average_loss: bool = True,
        jsd_weight: float = 0.0,
        pos_label_target: float = 1.0,
        neg_label_target: float = 0.0,
        homotopy_weighting: bool = False,
        log_D_trick: bool = False,
        unjoined_lr_loss: bool = False,
        uncertainty_penalty: float = 1.0,
        focal_gamma: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, "logit", **kwargs)
        if jsd_weight or homotopy_weighting or focal_gamma:
            raise NotImplementedError("BatchLRLoss does not support jsd_weight, homotopy_weighting or focal_gamma")
        demand(0 <= neg_label_target <= pos_label_target <= 1, "the label targets must rise from 0 to 1")
        self.average_loss, self.uncertainty_penalty = average_loss, uncertainty_penalty
        self._targets = float(pos_label_target), float(neg_label_target)
        self._variant = {"log_D_trick": log_D_trick, "unjoined_lr_loss": unjoined_lr_loss}

    def _losses(self, net: Net, scores: Any, label: Any) -> Any:
        if self._targets != (1, 0):
            half, *targets = (net.ConstantFill(label, value=value) for value in (0.5, *self._targets))
            label = net.Where([net.GT([label, half]), *targets])
        losses = net.SigmoidCrossEntropyWithLogits([scores, label], **self._variant)
        if "log_variance" not in self.input_record:
            return losses
        log_variance = net.ResizeLike([self.input_record.log_variance(), losses])
        precision = net.Exp(net.Clip(net.Negative(log_variance), max=88.0))  # float32 overflows beyond
        penalty = net.Scale(log_variance, scale=self.uncertainty_penalty)
        return net.Scale(net.Add([net.Mul([precision, losses]), penalty]), scale=0.5)


class BatchSigmoidCrossEntropyLoss(_Loss):
    """Of the logits in `prediction`, each with a label of its own. No weight is read."""

    def __init__(
        self, model: Any, input_record: schema.Struct, name: str = "batch_sigmoid_cross_entropy_loss", **kwargs: Any
    ) -> None:
        super().__init__(model, name, input_record, "prediction", **kwargs)
        shapes = [field.dtype.shape for field in (input_record.prediction, input_record.label)]
        demand(shapes[0] == shapes[1], f"the prediction and the label must have one shape, not {shapes}")
        self.tags.add(Tags.EXCLUDE_FROM_PREDICTION)
        self.output_schema = self._output(name="loss")

    def add_ops(self, net: Net) -> None:
        inputs = [self.input_record.prediction(), _data(net, self.input_record.label)]
        net.AveragedLoss(net.SigmoidCrossEntropyWithLogits(inputs), self.output_schema())


class BatchSoftmaxLoss(_Loss):
    """Gives the fields `softmax` and `loss`. Row i of `label_smoothing_matrix` is the distribution for class i."""

    def __init__(
        self,
        model: Any,
        input_record: schema.Struct,
        name: str = "batch_softmax_loss",
        label_smoothing_matrix: Any = None,
        label_prob: bool = False,
        scale: float = 1.0,
        average_by_batch_size: bool = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, input_record, "prediction", **kwargs)
        self.label_prob, self._smoothing = label_prob, None
        if label_smoothing_matrix is not None:
            self._smoothing = model.add_global_constant(
                f"{self.name}_label_smoothing_matrix", label_smoothing_matrix, np.float32
            )
        self._settings: dict[str, Any] = {"scale": scale, "average_by_batch_size": average_by_batch_size}
        softmax = schema.Scalar(input_record.prediction.dtype, self.get_next_blob_reference("softmax"))
        self.output_schema = schema.Struct(("softmax", softmax), ("loss", self._output(name="loss")))

    def add_ops(self, net: Net) -> None:
        label = _data(net, self.input_record.label, np.float32 if self.label_prob else np.int32)
        if self._smoothing is not None and self.label_prob:
            label = net.MatMul([label, self._smoothing])
        elif self._smoothing is not None:
            label = net.Gather([self._smoothing, net.FlattenToVec(label)])
        weight = [_data(net, self.input_record.weight)] if "weight" in self.input_record else []
        net.SoftmaxWithLoss(
            [self.input_record.prediction(), label, *weight],
            self.output_schema.field_blobs(),
            label_prob=self.label_prob or self._smoothing is not None,
            **self._settings,
        )
