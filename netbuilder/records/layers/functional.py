"""The layer that any operator, or any function that adds operators, can be."""

from collections.abc import Callable, Iterable
from typing import Any

from netbuilder.graph.net import Net
from netbuilder.modeling.errors import demand
from netbuilder.records import schema
from netbuilder.records.layers.base import ModelLayer
from operators.core.arrays import placeholder
from operators.core.tensor_protos import dtype_of
from workspace.graph.nodes import decode_net
from workspace.graph.shapes import Inference
from workspace.scope import NameScope


class Functional(ModelLayer):
    """Calls `function(net, input_record, output_record, **kwargs)`.

    The outputs are a count, a name, a list of names, or a record that has blobs. Their types and shapes are
    `output_dtypes`, or else are worked out, and are left open where they cannot be.
    """

    def __init__(
        self,
        model: Any,
        input_record: Any,
        output_names_or_num: Any,
        function: Callable[..., Any],
        name: str = "functional",
        output_dtypes: Any = None,
        tags: Iterable[str] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(model, name, schema.as_record(input_record), tags=tags)
        self._function, self.kwargs = function, kwargs
        self.output_schema = self._record_of(output_names_or_num)
        outputs = self.output_schema.all_scalars()
        if output_dtypes is None:
            self._infer([output for output in outputs if output.dtype.base.kind == "V"])
            return
        dtypes = output_dtypes if isinstance(output_dtypes, list) else [output_dtypes] * len(outputs)
        demand(len(dtypes) == len(outputs), f"{len(outputs)} outputs cannot have {len(dtypes)} output_dtypes")
        for output, dtype in zip(outputs, dtypes):
            output.set_type(dtype)

    def _record_of(self, outputs: Any) -> Any:
        if isinstance(outputs, schema.Field):
            return outputs
        if isinstance(outputs, int):
            struct = schema.RawTuple(outputs)
        else:
            struct = schema.Struct(*((name, None) for name in ([outputs] if isinstance(outputs, str) else outputs)))
        with NameScope(self.name, reset=True):
            record = schema.NewRecord(self.model.net, struct)
        return record[0].clone() if isinstance(outputs, str) or outputs == 1 else record

    def _infer(self, outputs: list[schema.Scalar]) -> None:
        """Follows a batch of no examples, so that the batch's axis is the one of size 0."""
        rehearsal, inference = Net(f"{self.name}_shapes"), Inference()
        constants = self.model.global_constant_initializers
        for scalar in self.input_record.all_scalars():
            if scalar.get() in constants:
                rehearsal.extend_ops([constants[scalar.get()]])
            elif scalar.dtype.base.kind != "V":
                dtype = dtype_of(schema.data_type_for_dtype(scalar.dtype))
                inference.assume(str(scalar.get()), placeholder((0, *scalar.dtype.shape), dtype))
        self.add_ops(rehearsal)
        for node in decode_net(rehearsal.Proto()):
            inference.follow(node)
        for output in outputs:
            value = inference.blobs.get(str(output.get()))
            if value is not None and value.shape[:1] in ((), (0,)):
                output.set_type((value.dtype, value.shape[1:]))

    def add_ops(self, net: Net) -> None:
        self._function(net, self.input_record, self.output_schema, **self.kwargs)
