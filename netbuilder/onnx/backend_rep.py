"""Gives nets that a script has made or edited the interface of a prepared ONNX model."""

from collections.abc import Mapping, Sequence
from typing import Any

from onnx.backend.base import BackendRep, namedtupledict

import workspace
from operators.core.errors import NetError
from operators.proto.caffe2_pb2 import NetDef

__all__ = ["Caffe2Rep"]


class Caffe2Rep(BackendRep):
    """`uninitialized` names the inputs, in order. The init net runs once, before the first run."""

    def __init__(
        self, init_net: NetDef | None, predict_net: NetDef, workspace: workspace.Workspace, uninitialized: Sequence[str]
    ) -> None:
        self.init_net, self.predict_net = init_net, predict_net
        self.workspace, self.uninitialized = workspace, list(uninitialized)
        self._net: Any = None

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """The outputs, by position or by name, for one array, a list of arrays in order, or a dict of them."""
        if not isinstance(inputs, Mapping):
            listed, names = inputs if isinstance(inputs, (list, tuple)) else [inputs], self.uninitialized
            if len(listed) != len(names):
                raise NetError(f"the net takes the {len(names)} inputs {names}, but was given {len(listed)}")
            inputs = dict(zip(names, listed))
        if self._net is None and self.init_net is not None:
            self.workspace.run_net_once(self.init_net)
        for name, value in inputs.items():
            self.workspace.feed_blob(name, value, self.predict_net.device_option)
        self._net = self._net or self.workspace.create_net(self.predict_net, overwrite=True)
        self._net.run()
        outputs = list(self.predict_net.external_output)
        return namedtupledict("Outputs", outputs)(*map(self.workspace.fetch_blob, outputs))
