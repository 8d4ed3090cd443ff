"""Nets to ONNX models, under Caffe2's names. `netbuilder.onnx.export` does the same from a model to a file."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, MutableMapping
from typing import Any

import onnx

from netbuilder.onnx.exporting import boundary, weights
from netbuilder.onnx.exporting.conversion import OPSETS, ExportError, Options, convert
from netbuilder.onnx.exporting.placeholders import Origins
from netbuilder.onnx.exporting.protos import LARGEST_MESSAGE
from operators.core.arrays import is_array
from operators.core.nets import inner_ops, read_from_outside, written_by
from operators.core.nets.declarations import Declared
from operators.proto.caffe2_pb2 import NetDef
from workspace.graph.protos import as_proto, blob_name

__all__ = [
    "Caffe2Frontend",
    "caffe2_init_net_to_initializer",
    "caffe2_net_to_onnx_graph",
    "caffe2_net_to_onnx_model",
    "ssa_rewrite",
]


def _declared(value_info: Any) -> dict[str, Declared]:
    if not isinstance(value_info, Mapping):
        raise ExportError(f"value_info is a {type(value_info).__name__}, but must map names to (type, shape)")
    for name, entry in value_info.items():
        if not isinstance(entry, (tuple, list)) or len(entry) != 2:
            raise ExportError(f"value_info gives {entry!r:.60} for '{name}', but must give (type, shape)")
    return {blob_name(name): boundary.declared(blob_name(name), *entry) for name, entry in value_info.items()}


class Caffe2Frontend:
    target_opset_version = OPSETS[0]  # the oldest; a net that needs a later one gets it

    @classmethod
    def caffe2_net_to_onnx_model(
        cls,
        predict_net: Any,
        init_net: Any = None,
        value_info: Mapping[Any, Any] | None = None,
        *,
        opset: int | None = None,
        dynamic_batch: bool = True,
    ) -> onnx.ModelProto:
        """`value_info` maps each input to (ONNX element type, shape). The net's other blobs become weights.

        Those come from the init net, or else from the current workspace. A blob that the net overwrites for its next
        run is an input, and the output `<name>_updated`.
        """
        net, init = as_proto(predict_net, NetDef), None if init_net is None else as_proto(init_net, NetDef)
        options = Options(opset, dynamic_batch, least_opset=cls.target_opset_version)
        inputs = _declared({} if value_info is None else value_info)
        draft = convert(net, init, inputs, Origins(None if init is None else init.op), options)
        if draft.size > LARGEST_MESSAGE:
            for name in inputs:
                draft.arrays.pop(name, None)  # a weight that is listed as an input can do without its default
        if draft.size > LARGEST_MESSAGE:
            raise ExportError(
                f"net '{net.name}' takes {draft.size / 2**30:.1f} GiB, but one ONNX message holds 2: "
                "netbuilder.onnx.export writes the weights to a second file"
            )
        return draft.whole()

    @classmethod
    def caffe2_net_to_onnx_graph(
        cls, predict_net: Any, init_net: Any = None, value_info: Mapping[Any, Any] | None = None
    ) -> onnx.GraphProto:
        """The graph of `caffe2_net_to_onnx_model`, for the opset `target_opset_version`."""
        return cls.caffe2_net_to_onnx_model(predict_net, init_net, value_info, opset=cls.target_opset_version).graph

    @classmethod
    def caffe2_init_net_to_initializer(cls, init_net: Any) -> list[onnx.TensorProto]:
        """Every tensor that the net makes."""
        net = as_proto(init_net, NetDef)
        made = weights.made_by(net, written_by(net.op))
        return [onnx.numpy_helper.from_array(value, name) for name, value in made.items() if is_array(value)]

    @classmethod
    def ssa_rewrite(cls, net: NetDef, init_net: NetDef | None, value_info: MutableMapping[str, Any] | None) -> None:
        """Renames the blobs of `net` in place so that each is written once. Exporting does not need this.

        What the net reads from outside keeps its name, so `init_net` and `value_info` still apply.
        """
        if holder := next((op.type for op in net.op if inner_ops(op)), None):
            raise ExportError(f"ssa_rewrite cannot rename the blobs within {holder}: export the net as it is")
        taken = {*net.external_input, *(name for op in net.op for name in (*op.input, *op.output))}
        outside, left = set(read_from_outside(net.op)), Counter(name for op in net.op for name in op.output)
        latest: dict[str, str] = {}
        numbers = defaultdict[str, Iterator[int]](lambda: itertools.count(1))
        for op in net.op:
            op.input[:] = [latest.get(name, name) for name in op.input]
            for position, name in enumerate(op.output):
                left[name] -= 1
                spellings = (f"{name}_{number}" for number in numbers[name])
                new = next(new for new in spellings if new not in taken) if left[name] or name in outside else name
                latest[name] = op.output[position] = new
                taken.add(new)
        net.external_output[:] = [latest.get(name, name) for name in net.external_output]


caffe2_net_to_onnx_model = Caffe2Frontend.caffe2_net_to_onnx_model
caffe2_net_to_onnx_graph = Caffe2Frontend.caffe2_net_to_onnx_graph
caffe2_init_net_to_initializer = Caffe2Frontend.caffe2_init_net_to_initializer
ssa_rewrite = Caffe2Frontend.ssa_rewrite
