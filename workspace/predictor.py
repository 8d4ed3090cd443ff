"""Serves a model that is given as an init net and a predict net."""

import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from operators.core.errors import NetError, nearest
from operators.core.files.messages import parse_net
from operators.core.interruptions import freed_at_fork
from operators.core.nets import outputs_of, read_from_outside, written_by
from operators.core.nets.fills import PLACEHOLDER
from operators.proto.caffe2_pb2 import DeviceOption, NetDef
from workspace.current import current
from workspace.graph.protos import as_proto, blob_name
from workspace.graph.retargeting import retargeted
from workspace.serving.following import Followed
from workspace.serving.served_net import ServedNet
from workspace.settings import current_engine, engine
from workspace.store import Workspace


def look_swapped(init_net: NetDef, predict_net: NetDef) -> bool:
    """Whether the init net reads what only the predict net fills in."""
    filled = {name for op in predict_net.op if not op.input for name in op.output}
    return not filled.isdisjoint(read_from_outside(init_net.op))


def _as_net(net: Any, role: str) -> NetDef:
    if not isinstance(net, bytes):
        return as_proto(net, NetDef)
    try:
        return parse_net(net)
    except NetError as problem:
        raise NetError(f"cannot read the {role} net: {problem}") from None


class Predictor:
    """Runs `init_net` once in a workspace of its own, and `predict_net` at each call of `run`.

    Each is a net, a NetDef or its bytes. A `device_option` overrides every device that the nets name. What the
    predict net reads beyond that, and is not fed, it shares with the current workspace.
    """

    def __init__(self, init_net: Any, predict_net: Any, device_option: DeviceOption | None = None) -> None:
        init = retargeted(NetDef() if init_net == b"" else _as_net(init_net, "init"), device_option)
        predict = retargeted(_as_net(predict_net, "predict"), device_option)
        if look_swapped(init, predict):
            raise NetError("the init net and the predict net are swapped: the init net comes first")
        self._inputs = list(predict.external_input or read_from_outside(predict.op))
        self._outputs = outputs_of(predict)
        if unmade := set(self._outputs).difference(self._inputs, written_by([*init.op, *predict.op])):
            raise NetError(f"the predict net lists the output '{min(unmade)}', but no operator writes it")
        self._workspace = Workspace()
        borrowed = set(filter(current().has_blob, read_from_outside(init.op)))
        for name in borrowed:
            self._workspace.store(name, current().read(name))
        self._workspace.run_net_once(init)
        made = set(self._workspace.blobs).difference(borrowed).union(written_by(init.op))
        self._followed = Followed(predict, made, current(), self._workspace, device_option)
        for name in self._inputs:
            self._workspace.create_blob(name)
        last_fills = {name: op.name for op in init.op for name in op.output}
        self._awaited = [name for name in read_from_outside(predict.op) if last_fills.get(name) == PLACEHOLDER]
        self._proto, self._engine = NetDef.FromString(predict.SerializeToString()), current_engine()
        self._fed = set(self._inputs[:1]).difference(self._followed.blobs, self._awaited)
        self._served = self._serve()
        self._running = freed_at_fork(threading.RLock())

    def __str__(self) -> str:
        """The steps of the last run."""
        return str(self._served.net)

    def run(self, inputs: Sequence[Any] | Mapping[Any, Any]) -> list[Any]:
        """The net's external outputs. A list of arrays is matched to its first external inputs."""
        named = inputs if type(inputs) is dict and self._fed.issuperset(inputs) else self._named(inputs)
        with self._running:
            if self._awaited or not self._fed.issuperset(named):
                self._expect(named)
            for name, value in named.items():
                self._workspace.feed_blob(name, value)
            self._followed.refresh()
            self._served.net.run()
            return [self._workspace.fetch_blob(name) for name in self._outputs]

    def _serve(self) -> ServedNet:
        followed = self._followed.blobs
        with engine(self._engine):
            changing = {*self._fed, *self._awaited, *followed}
            return ServedNet(self._proto, self._workspace, changing, {*self._outputs, *followed})

    def _expect(self, names: Collection[str]) -> None:
        """An init net or the workspace may hold an input too, so only a call shows which blobs are inputs."""
        if missing := [name for name in self._awaited if name not in names]:
            raise NetError(
                f"the input '{missing[0]}' has not been given, and the init net only holds its place. "
                "If it is a constant, export it among the parameters"
            )
        self._fed, self._awaited = self._fed.union(names), []
        if any(name in self._served.constants or name in self._followed.blobs for name in names):
            self._served.release()
            self._followed.drop(names)
            self._served = self._serve()

    def _named(self, inputs: Sequence[Any] | Mapping[Any, Any]) -> dict[str, Any]:
        if isinstance(inputs, Mapping):
            named = {blob_name(name): value for name, value in inputs.items()}
            if strange := [name for name in named if name not in self._fed and name not in self._inputs]:
                raise NetError(f"the predict net has no input '{strange[0]}'.{nearest(strange[0], self._inputs)}")
            return named
        if hasattr(inputs, "shape") and len(inputs) != 1:  # its rows would overwrite the weights
            raise NetError("run takes a list of arrays or a dict of them, not one array: pass [array]")
        if len(inputs) > len(self._inputs):
            raise NetError(f"there are {len(inputs)} inputs, but the predict net takes {len(self._inputs)}")
        return dict(zip(self._inputs, inputs))
