"""An imported model in a workspace of its own."""

import threading
from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx.backend.base import BackendRep, namedtupledict

from netbuilder.onnx.importing.element_types import (
    STRING,
    WIDE_UNSIGNED,
    as_declared,
    carried,
    carrier,
    declared_dtype,
    feedable,
)
from netbuilder.onnx.importing.program import Value
from netbuilder.onnx.importing.translator import Translation
from netbuilder.onnx.workspace import Workspace
from operators import Array, NetError
from operators.core.errors import nearest
from operators.core.interruptions import freed_at_fork
from operators.proto.caffe2_pb2 import NetDef
from workspace.serving.served_net import ServedNet
from workspace.settings import current_engine, engine

_WIDENING = {"b": "b", "i": "biu", "u": "biu", "f": "biufV"}  # what may be fed as each kind


def _converted(name: str, given: Any, wanted: Value) -> Array:
    array, dtype = np.asarray(given), declared_dtype(wanted.elem_type)
    if wanted.rank is not None and array.ndim != wanted.rank:
        raise NetError(f"the input '{name}' has shape {list(array.shape)}, but must have {wanted.rank} dimensions")
    allowed = "OSUT" if wanted.elem_type == STRING else _WIDENING[carrier(wanted.elem_type).kind]
    if array.dtype != dtype and array.size and array.dtype.kind not in allowed:
        raise NetError(f"the input '{name}' is {array.dtype}, but must be {dtype}")
    typed = array if wanted.elem_type == STRING else array.astype(dtype, copy=False)
    if typed is not array and wanted.kind in "iu" and not np.array_equal(typed, array):
        raise NetError(f"the input '{name}' holds numbers that {dtype} cannot")
    return feedable(carried(typed, wanted.elem_type))


def _plain_form(wanted: Value) -> tuple[np.dtype[Any], int | None] | None:
    """The dtype and the rank of an input that is fed as it is."""
    dtype = declared_dtype(wanted.elem_type)
    is_plain = dtype == carrier(wanted.elem_type) and dtype.kind != "O" and dtype not in WIDE_UNSIGNED
    return (dtype, wanted.rank) if is_plain else None


class Caffe2Rep(BackendRep):
    """What `prepare` gives. It is served as a Predictor is, and `uninitialized` names the inputs."""

    def __init__(self, translation: Translation) -> None:
        self._translation = translation
        self.predict_net: NetDef = translation.predict_net
        self.uninitialized = list(translation.inputs)
        self._workspace, self._engine, self._device = Workspace(), current_engine(), self.predict_net.device_option
        self._outputs = namedtupledict("Outputs", list(self.predict_net.external_output))
        self._running = freed_at_fork(threading.RLock())
        self._lend(translation.constants)
        for name in self.uninitialized:
            self._workspace.create_blob(name)
        self._forms = {name: _plain_form(value) for name, value in translation.inputs.items()}
        self._fed, self._has_run = set(self.uninitialized), False
        self._served: ServedNet | None = None
        self._serve()

    def __str__(self) -> str:
        """The steps of the last run."""
        return str(self._net)

    def _serve(self) -> None:
        with engine(self._engine):
            self._served = ServedNet(self.predict_net, self._workspace, self._fed, self.predict_net.external_output)
        self._net = self._served.net

    @property
    def workspace(self) -> Workspace:
        """Every blob, to fetch or to feed. From then on the net runs as any other does, which is slower."""
        with self._running:
            if self._served is not None:
                self._served.release()
                self._fill(self._translation.constants)
                with engine(self._engine):
                    self._served, self._net = None, self._workspace.create_net(self.predict_net)
                if self._has_run:
                    self._net.run()  # the inner blobs were dropped
        return self._workspace

    @property
    def init_net(self) -> NetDef:
        """Made when first asked for: the weights reach the workspace without it."""
        return self._translation.init_net

    def _feed(self, name: str, array: Array) -> None:
        self._workspace.feed_blob(name, array, self._device)

    def _lend(self, constants: Mapping[str, Value]) -> None:
        """Without a copy, where the net runs on the host."""
        for name, value in constants.items():
            array = None if value.array is None else feedable(value.array)
            is_plain = (
                array is not None and array.dtype.kind != "O" and array.flags.c_contiguous and array.flags.aligned
            )
            if array is not None and is_plain and not self._device.device_type:
                self._workspace.create_blob(name).replace(lent := array.view())
                lent.setflags(write=False)
            elif array is not None:
                self._feed(name, array)

    def _fill(self, constants: Mapping[str, Value]) -> None:
        for name, value in constants.items():
            if value.array is not None:
                if (
                    isinstance((blob := self._workspace.blob(name)).value, np.ndarray)
                    and not blob.value.flags.writeable
                ):
                    blob.replace(None)
                self._feed(name, feedable(value.array))

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name, for one array, a list of arrays in order, or a dict of them."""
        arrays = inputs
        if not self._are_ready(inputs):
            arrays = {name: _converted(name, given, self._wanted(name)) for name, given in self._named(inputs).items()}
        constants = self._translation.constants
        with self._running:
            if self._served is not None and not self._fed.issuperset(arrays):
                self._fed.update(arrays)
                self._served.release()
                self._fill({name: constants[name] for name in arrays if name in constants})
                self._serve()
            try:
                self._has_run = False
                for name, array in arrays.items():
                    self._feed(name, array)
                self._net.run()
                self._has_run = True
                results = [(self._workspace.fetch_blob(v.name), v.elem_type) for v in self._translation.outputs]
            finally:
                if len(arrays) > len(self.uninitialized):
                    self._fill({name: constants[name] for name in arrays if name in constants})
        return self._outputs(*(as_declared(*result) for result in results))

    def _are_ready(self, inputs: Any) -> bool:
        """Whether they are just the model's inputs, and need no conversion."""
        if type(inputs) is not dict or inputs.keys() != self._forms.keys():
            return False
        return all(type(x) is np.ndarray and (x.dtype, x.ndim) == self._forms[name] for name, x in inputs.items())

    def _named(self, inputs: Any) -> Mapping[str, Any]:
        names = self.uninitialized
        if not isinstance(inputs, Mapping):
            listed = inputs if isinstance(inputs, (list, tuple)) else [inputs]
            if len(listed) != len(names):
                raise NetError(f"the model takes the {len(names)} inputs {names}, but was given {len(listed)}")
            return dict(zip(names, listed))
        for name in inputs:
            self._wanted(name)
        if missing := [name for name in names if name not in inputs]:
            raise NetError(f"these inputs of the model are missing: {', '.join(missing)}")
        return inputs

    def _wanted(self, name: str) -> Value:
        inputs, constant = self._translation.inputs, self._translation.constants.get(name)
        if name in inputs:
            return inputs[name]
        if name not in self._translation.defaults:
            raise NetError(f"the model has no input '{name}'.{nearest(name, inputs)}")
        if constant is None or constant.is_built_in:
            raise NetError(f"the default of '{name}' is built into the net: give prepare another in raw_values_dict")
        return constant
