"""Net: a NetDef under construction, with a method for every operator."""

import copy
import functools
import types
import zlib
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from netbuilder.graph import cloning
from netbuilder.graph.autodiff.backward import differentiate, seeds_of
from netbuilder.graph.autodiff.results import Gradients
from netbuilder.graph.ledger import Ledger
from netbuilder.graph.names import DefinedBlobs, unique_net_name
from netbuilder.graph.notebook import display_data
from netbuilder.graph.operator_defs import CreateOperator, DeviceOption, python_arguments
from netbuilder.graph.operator_methods import net_method
from netbuilder.graph.records.blobs import NewRecord
from netbuilder.graph.records.building import from_blob_list, from_column_list
from netbuilder.graph.records.fields import Field, Struct
from netbuilder.graph.references import BlobLike, BlobReference, ScopedName, as_list, full_names
from netbuilder.graph.typed_operators import OperatorMethods
from operators.core.errors import NetError, nearest
from operators.core.gradient import GradientSlice
from operators.core.nets import move_to, read_from_outside
from operators.core.registry import catalogue, unknown_operator
from operators.proto import caffe2_pb2
from operators.proto.arguments import MakeArgument, nets_of
from operators.proto.caffe2_pb2 import NetDef, OperatorDef
from workspace.current import current
from workspace.diagnostics.observers import TimeObserver
from workspace.graph import origins
from workspace.scope import NameScope

_CONSTANT_FILLS = {
    "b": "GivenTensorBoolFill",
    "S": "GivenTensorStringFill",
    "U": "GivenTensorStringFill",
    "O": "GivenTensorStringFill",
    "int16": "GivenTensorInt16Fill",
    "int32": "GivenTensorIntFill",
    "int64": "GivenTensorInt64Fill",
}


def _same_blobs(record: Field, other: Field) -> bool:
    return other.has_blobs() and set(record.field_blobs()) == set(other.field_blobs())


def _record_under(prefix: str, blobs: list[BlobReference]) -> Any:
    chosen = [blob for blob in blobs if str(blob).startswith(prefix)]
    return from_column_list([str(blob)[len(prefix) :] for blob in chosen], col_blobs=chosen) if chosen else None


def _moved_to(net: "Net", record: Field | None, names: Mapping[str, Any]) -> Any:
    if record is None:
        return None
    return from_blob_list(record, [BlobReference(names.get(str(blob), blob), net) for blob in record.field_blobs()])


class Net(OperatorMethods):
    """`net.Op(inputs, outputs, **arguments)` appends an operator and returns references to its outputs."""

    def __init__(self, name_or_proto: str | NetDef, inplace: bool = False) -> None:
        if isinstance(name_or_proto, NetDef):
            self._net = name_or_proto if inplace else copy.deepcopy(name_or_proto)
        else:
            self._net = NetDef(name=name_or_proto)
        self._net.name = unique_net_name(self._net.name)
        self._defined = DefinedBlobs(self._net)
        self._origins = origins.for_net(self._net.name)
        self._last_suffix: dict[tuple[str, str], int] = {}
        self._reserved: set[str] = set()
        self._unnamed = 0
        self.ledger = Ledger()
        self._input_record: Any = None
        self._output_record: Any = None

    def __str__(self) -> str:
        return self._net.name

    def __repr__(self) -> str:
        return f"<Net '{self}': {len(self._net.op)} operators>"

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        return display_data(self._net, repr(self))

    def Name(self) -> str:
        return self._net.name

    def Proto(self) -> NetDef:
        """The NetDef itself, which may be edited."""
        self._defined.maybe_edited = True
        return self._net

    # Operators

    def _method(self, op_type: str) -> Callable[..., Any]:
        if op_type not in catalogue():
            raise AttributeError(unknown_operator(op_type))
        return types.MethodType(net_method(catalogue()[op_type]), self)

    def add_operator(self, op_type: str, /, inputs: Any, outputs: Any = None, **arguments: Any) -> Any:
        """As `net.Op(...)`, but accepts any type: the net may be meant for a runtime with other operators."""
        if outputs is None:
            outputs = self.NextName(op_type)
        elif isinstance(outputs, int):
            outputs = [self.NextName(op_type, position) for position in range(outputs)]
        op = CreateOperator(op_type, inputs, outputs, **arguments)
        self._declare(op.input)
        self._append(op, origins.caller())
        references = tuple(BlobReference(name, self) for name in op.output)
        return references if len(references) > 1 else references[0] if references else None

    def _declare(self, inputs: Iterable[str]) -> None:
        for name in inputs:
            if not self._defined.surely_contains(name):
                self._list_input(name)

    def _list_input(self, name: str) -> None:
        if not self._net.external_input:  # a list must be complete, and a loaded net may have come without one
            self._net.external_input.extend(other for other in read_from_outside(self._net.op) if other != name)
        self._net.external_input.append(name)

    def _append(self, op: OperatorDef, origin: origins.Origin | None) -> None:
        if self._net.external_input:  # a net that lists no inputs is not checked, and must not start to list some
            self._declare(op.input)
        self._net.op.append(op)
        if origin is not None:
            origins.record(op, origin, self._origins)

    def _origin_of(self, op: OperatorDef) -> origins.Origin | None:
        return origins.lookup(origins.key_of(op), self._net.name)

    def extend_ops(self, new_ops: Iterable[OperatorDef]) -> None:
        for op in new_ops:
            self._append(op, self._origin_of(op))

    def Python(  # type: ignore[override]
        self,
        f: Any,
        grad_f: Any = None,
        python_func_type: Any = None,
        pass_workspace: bool = False,
        grad_output_indices: Iterable[int] | None = None,
        grad_input_indices: Iterable[int] | None = None,
    ) -> Callable[..., Any]:
        """`net.Python(f)(inputs, outputs)` appends an operator that calls `f(inputs, outputs)`.

        For a function with state, pass `(builder, args, kwargs)` as `f`. Each operator of each created net then calls
        the builder at its first run, on its own copy of the arguments.
        """
        return functools.partial(
            self.add_operator,
            "Python",
            grad_output_indices=grad_output_indices,
            grad_input_indices=grad_input_indices,
            **python_arguments(f, grad_f, python_func_type, pass_workspace),
        )

    def Const(self, array: ArrayLike, blob_out: BlobLike | None = None, dtype: DTypeLike | None = None) -> Any:
        """A constant tensor. Floats are float32 unless `dtype` asks for float64."""
        values = np.array(array, dtype)
        fill = _CONSTANT_FILLS.get(values.dtype.name) or _CONSTANT_FILLS.get(values.dtype.kind)
        if dtype is not None and values.dtype == np.float64:
            fill = "GivenTensorDoubleFill"
        outputs = 1 if blob_out is None else blob_out
        return self.add_operator(fill or "GivenTensorFill", [], outputs, shape=values.shape, values=values)

    def LogInfo(self, *msg_or_blobs: Any) -> None:
        """Prints, in each run, the text and the values of the blobs that are given."""
        for each in msg_or_blobs:
            self.Print(each if isinstance(each, BlobReference) else self.Const(each, self.NextName("log")), [])

    def AddArgument(self, arg_name: str, arg_value: Any) -> None:
        self._net.arg.append(MakeArgument(arg_name, arg_value))

    # Gradients

    def AddGradientOperators(self, ys: Any, skip: int = 0, *, trained: Iterable[BlobLike] = ()) -> Gradients:
        """Appends the backward pass of `ys`, a list of losses or a mapping from blobs to their gradients.

        Returns each blob's gradient, as a reference or a GradientSlice. The first `skip` operators are left out.
        Raises, and adds nothing, if an operator withholds some of the gradient of a blob in `trained`.
        """
        seeds = seeds_of(ys)
        backward = differentiate(self._net.op[skip:], seeds)
        gradients = Gradients(backward.gradients, backward.withheld, lambda name: BlobReference(name, self))
        gradients.require_whole(trained)
        if backward.kept:
            backward.add_copies(self._net.op, skip)
            self._defined.forget()
        gradients.seeds, here = seeds, origins.caller()
        for op, forward in zip(backward.ops, backward.sources):
            self._append(op, (forward is not None and self._origin_of(forward)) or here)
        return gradients

    def DeduplicateGradientSlices(self, g: GradientSlice, aggregator: str = "sum") -> GradientSlice:
        """Merges the rows of repeated indices."""
        merge = {"sum": "UnsortedSegmentSum", "mean": "UnsortedSegmentMean"}.get(aggregator.lower())
        if merge is None:
            raise ValueError(f"the aggregator '{aggregator}' is not supported: use 'sum' or 'mean'")
        indices, remapping = self.Unique([g.indices], 2, engine="SparseHash")
        return GradientSlice(indices, self.add_operator(merge, [g.values, remapping], 1))

    # Blobs and their names

    def BlobIsDefined(self, blob: BlobLike) -> bool:
        if self._defined.maybe_edited:
            self._defined.forget()
        return str(blob) in self._defined

    def UsesBlob(self, blob: BlobLike) -> bool:
        return str(blob) in self._net.external_input or any(str(blob) in op.input for op in self._net.op)

    def UsedBlobNames(self) -> set[str]:
        names = {name for op in self._net.op for name in (*op.input, *op.output)}
        return names.union(self._net.external_input, self._net.external_output)

    def GetBlobRef(self, blob_name: BlobLike) -> BlobReference:
        if not self.BlobIsDefined(blob_name):
            raise KeyError(self._undefined(str(blob_name)))
        return BlobReference(blob_name, self)

    def _undefined(self, name: str) -> str:
        return f"net '{self}' has no blob '{name}'.{nearest(name, self.UsedBlobNames())}"

    def NextName(self, prefix: str | None = None, output_id: int | None = None) -> str:
        """A name that the net does not define yet, to which the name scope is still to be added."""
        if not prefix:
            self._unnamed += 1
            return f"{self}_blob_{self._unnamed - 1}"
        stem, tail = f"{self}/{prefix}", "" if output_id is None else f":{output_id}"
        key = ScopedName(stem), tail
        number = self._last_suffix.get(key, 1)
        while ScopedName(name := f"{stem}_{number}{tail}" if number > 1 else stem + tail) in self._defined:
            number += 1
        self._last_suffix[key] = number
        return name

    def NextBlob(self, prefix: str = "unnamed") -> BlobReference:
        """A reference to a new name, outside any name scope."""
        name, key = prefix, (prefix, "auto")
        while name in self._reserved or name in self._defined:
            self._last_suffix[key] = self._last_suffix.get(key, -1) + 1
            name = f"{prefix}_auto_{self._last_suffix[key]}"
        self._reserved.add(name)
        return BlobReference(name, self)

    def NextScopedBlob(self, prefix: str = "unnamed") -> BlobReference:
        return self.NextBlob(ScopedName(prefix))

    @property
    def external_inputs(self) -> list[BlobReference]:
        return [BlobReference(name, self) for name in self._net.external_input]

    @property
    def external_outputs(self) -> list[BlobReference]:
        return [BlobReference(name, self) for name in self._net.external_output]

    def is_external_input(self, blob: BlobLike) -> bool:
        return str(blob) in self._net.external_input

    def AddExternalInput(self, *inputs: BlobLike) -> Any:
        """Declares inputs by their full names. Returns a reference, or a list of them for several."""
        references = [BlobReference(blob, self) for blob in inputs]
        for name in map(str, references):
            if name not in self._defined or not self.is_external_input(name):
                self._list_input(name)
        return references[0] if len(references) == 1 else references

    def AddExternalInputs(self, *inputs: BlobLike) -> Any:
        return self.AddExternalInput(*inputs)

    def AddScopedExternalInputs(self, *inputs: str) -> list[BlobReference]:
        return as_list(self.AddExternalInput(*full_names(inputs)))

    def AddExternalOutput(self, *outputs: BlobLike) -> None:
        names = [str(BlobReference(blob)) for blob in outputs]
        for name in names:
            if not self._defined.surely_contains(name):
                raise AssertionError(self._undefined(name))
        self._net.external_output.extend(names)

    def AddExternalOutputs(self, *outputs: BlobLike) -> None:
        self.AddExternalOutput(*outputs)

    def AddScopedExternalOutputs(self, *outputs: str) -> None:
        self.AddExternalOutput(*full_names(outputs))

    # Records

    def input_record(self) -> Any:
        return self._input_record

    def output_record(self) -> Any:
        return self._output_record

    def set_input_record(self, input_record: Field) -> Any:
        """Declares a record's blobs as inputs, and returns it. One without blobs gets new ones, in the net's name."""
        if self._input_record is not None and not _same_blobs(self._input_record, input_record):
            raise AssertionError(f"net '{self}' has another input record already")
        with NameScope(self.Name()):
            self._input_record = input_record.clone() if input_record.has_blobs() else NewRecord(self, input_record)
        self.AddExternalInput(*self._input_record.field_blobs())
        return self._input_record

    def set_output_record(self, record: Field) -> None:
        if self._output_record is not None and not _same_blobs(self._output_record, record):
            raise AssertionError(f"net '{self}' has another output record already")
        self._declare_outputs(record)

    def AppendOutputRecordField(self, field_name: str, record: Field) -> None:
        if self._output_record is None:
            raise AssertionError(f"net '{self}' has no output record: call set_output_record first")
        self._declare_outputs(self._output_record + Struct((field_name, record)))

    def _declare_outputs(self, record: Field) -> None:
        listed = set(self._net.external_output)
        self.AddExternalOutput(*(blob for blob in dict.fromkeys(record.field_blobs()) if blob not in listed))
        self._output_record = record

    def recover_input_record_by_prefix(self, prefix: str) -> None:
        """Makes the input record of a loaded net, from the external inputs whose names begin with `prefix`."""
        if (record := _record_under(prefix, self.external_inputs)) is not None:
            self.set_input_record(record)

    def recover_output_record_by_prefix(self, prefix: str) -> None:
        if (record := _record_under(prefix, self.external_outputs)) is not None:
            self.set_output_record(record)

    # Observers, of the net that the current workspace has created from this one

    def AddObserver(self, observer_type: str) -> TimeObserver:
        if observer_type != "TimeObserver":
            raise NetError(f"the only supported observer is 'TimeObserver', not {observer_type!r}")
        created = current().net(self)
        created.observers.append(TimeObserver(len(created.steps)))
        return created.observers[-1]

    def RemoveObserver(self, observer: TimeObserver) -> None:
        current().net(self).observers.remove(observer)

    def NumObservers(self) -> int:
        return len(current().net(self).observers)

    # Whole nets

    def Clone(
        self,
        name: str,
        blob_remap: Mapping[Any, Any] | None = None,
        op_id_mask: Iterable[int] | None = None,
        remap_funcs: Mapping[str, cloning.Remapper] | None = None,
        keep_schema: bool = True,
        update_external_list: bool = False,
    ) -> "Net":
        """A copy with blobs renamed by `blob_remap`, and with only the operators at the positions in `op_id_mask`."""
        positions = range(len(self._net.op)) if op_id_mask is None else list(op_id_mask)
        net = Net(cloning.clone(self._net, name, blob_remap, positions, remap_funcs, update_external_list), True)
        for op, position in zip(net._net.op, positions):
            if origin := self._origin_of(self._net.op[position]):
                origins.record(op, origin, net._origins)
        if keep_schema:
            names = {str(old): new for old, new in (blob_remap or {}).items()}
            net._input_record, net._output_record = (
                _moved_to(net, record, names) for record in (self._input_record, self._output_record)
            )
        return net

    def ClonePartial(
        self, name: str, inputs: Any, outputs: Any, remap_funcs: Mapping[str, cloning.Remapper] | None = None
    ) -> tuple["Net", list[BlobReference]]:
        """The part that computes `outputs` from `inputs`, a list or a mapping to new names; and its outputs."""
        pairs = inputs.items() if isinstance(inputs, Mapping) else as_list(inputs)
        renames = {str(pair[0]): str(pair[1]) for pair in (p if isinstance(p, tuple) else (p, p) for p in pairs)}
        net = Net(cloning.clone_partial(self._net, name, renames, list(map(str, as_list(outputs))), remap_funcs), True)
        return net, net.external_outputs

    def AppendNet(self, net: "Net", device_option: caffe2_pb2.DeviceOption | None = None) -> "Net":
        self._declare(net._net.external_input)
        self._net.external_output.extend(
            [name for name in net._net.external_output if name not in self._net.external_output]
        )
        for op in list(net._net.op):
            self._append(op, net._origin_of(op))
            if device_option is not None:
                self._net.op[-1].device_option.CopyFrom(device_option)
                move_to(self._net.op[-1], device_option)
        return self

    def RunAllOnGPU(self, gpu_id: int = 0, use_cudnn: bool = False) -> None:
        """Places the operators that have no device of their own, and the nets that they hold."""
        nets = [self._net]
        for net in nets:
            net.device_option.CopyFrom(DeviceOption(caffe2_pb2.CUDA, gpu_id))
            for op in net.op:
                if use_cudnn:
                    op.engine = "CUDNN"
                if not op.HasField("device_option"):
                    nets += nets_of(op)

    def set_rand_seed(self, seed: int = 100, sequence_seed: bool = True, seed_on_op_def: bool = False) -> None:
        """Seeds each operator: with `seed` plus its position, or with a hash of the seed and its definition."""
        if sequence_seed and seed_on_op_def:
            raise ValueError("choose either sequence_seed or seed_on_op_def")
        for position, op in enumerate(self._net.op):
            if not op.HasField("device_option"):
                op.device_option.CopyFrom(self._net.device_option)
            op.device_option.ClearField("random_seed")
            hashed = zlib.crc32(op.SerializeToString(), seed) if seed_on_op_def else seed
            op.device_option.random_seed = seed + position if sequence_seed else hashed
