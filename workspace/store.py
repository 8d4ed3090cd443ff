"""A workspace: named blobs, and the nets that have been created over them."""

from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from operators.core.errors import NetError, nearest
from operators.proto.caffe2_pb2 import DeviceOption, ExecutionStep, NetDef, OperatorDef, PlanDef
from workspace.blob import Blob
from workspace.devices import faults
from workspace.graph.nodes import decode_operator
from workspace.graph.protos import GetNetName, as_proto, blob_name
from workspace.interpreter import Step
from workspace.net import CreatedNet, check_inputs_exist
from workspace.resuming import Progress, resume
from workspace.scheduling.plans import run_plan
from workspace.settings import current_engine


class Workspace:
    """With a `parent`, it sees the parent's blobs too, and keeps new ones to itself."""

    current: ClassVar[Any]  # set in current.py

    def __init__(self, parent: "Workspace | None" = None, root_folder: str = ".") -> None:
        self.parent = parent
        self.root_folder = root_folder
        self.blobs: dict[str, Blob] = {}
        self.nets: dict[str, CreatedNet] = {}
        self.awaited: dict[str, Progress] = {}  # from a checkpoint, for nets that have not been created yet

    def __repr__(self) -> str:
        return f"<Workspace: {len(self.blobs)} blobs, {len(self.nets)} nets>"

    def _find(self, name: str) -> Blob | None:
        blob = self.blobs.get(name)
        return self.parent._find(name) if blob is None and self.parent is not None else blob

    def blob_names(self, include_shared: bool = True) -> list[str]:
        return sorted({*self.blobs, *(self.parent.blob_names() if self.parent and include_shared else ())})

    def has_blob(self, name: Any) -> bool:
        return self._find(blob_name(name)) is not None

    def blob(self, name: Any) -> Blob:
        blob = self._find(name := blob_name(name))
        if blob is None:
            raise NetError(f"there is no blob '{name}' in the workspace.{nearest(name, self.blob_names())}")
        return blob

    def create_blob(self, name: Any) -> Blob:
        """The blob of that name, made empty if there is none."""
        return self._find(name := blob_name(name)) or self.blobs.setdefault(name, Blob(name))

    def remove_blob(self, name: Any) -> bool:
        return self.blobs.pop(blob_name(name), None) is not None

    def feed_blob(self, name: Any, arg: Any, device_option: DeviceOption | None = None) -> bool:
        if known := (type(name) is str and self.blobs.get(name)) or self._find(name := blob_name(name)):
            return known.feed(arg, device_option)
        blob = Blob(name)
        blob.feed(arg, device_option)  # first, so that a refused value leaves no blob behind
        return self.blobs.setdefault(name, blob) is blob or self.blobs[name].feed(arg, device_option)

    def fetch_blob(self, name: Any) -> Any:
        return self.blob(name).fetch()

    def read(self, name: str) -> Any:
        return self.blob(name).read()

    def store(self, name: str, value: Any) -> None:
        self.create_blob(name).store(value)

    def child(self, forwarded: Mapping[str, str] | None = None) -> "Workspace":
        """A new workspace that sees all of these blobs, or only those that `forwarded` maps its own names to."""
        child = Workspace(self if forwarded is None else None, self.root_folder)
        child.blobs.update({inner: self.blob(outer) for inner, outer in (forwarded or {}).items()})
        return child

    def bind(self, net: NetDef) -> CreatedNet:
        return CreatedNet(net, self)

    def create_net(self, net: Any, overwrite: bool = False, input_blobs: Iterable[Any] | None = None) -> CreatedNet:
        proto = as_proto(net, NetDef)
        if proto.name in self.nets and not overwrite:
            raise NetError(f"the net '{proto.name}' has been created already: pass overwrite=True to replace it")
        for name in input_blobs or ():
            self.create_blob(name)
        created = self.nets[proto.name] = CreatedNet(proto, self)
        created.source = proto
        if proto.name in self.awaited:
            resume(created, self.awaited.pop(proto.name))
        return created

    def net(self, net: Any) -> CreatedNet:
        name = GetNetName(net)
        if name not in self.nets:
            raise NetError(
                f"there is no net '{name}' in the workspace: call CreateNet first.{nearest(name, self.nets)}"
            )
        return self.nets[name]

    def run_net_once(self, net: Any) -> None:
        CreatedNet(as_proto(net, NetDef), self).run(may_compile=current_engine() == "compiler")

    def run_operator(self, op: Any, times: int = 1) -> None:
        node = decode_operator(as_proto(op, OperatorDef))
        check_inputs_exist([node], self)
        step = Step(node, self)
        if node.gpu is not None:
            faults.raise_any()
        with np.errstate(all="ignore"):
            for _ in range(times):
                step.run()

    def run(self, obj: Any) -> None:
        """Runs an operator, a net, an execution step or a plan once."""
        proto = obj.Proto() if hasattr(obj, "Proto") else obj
        if isinstance(proto, OperatorDef):
            self.run_operator(obj)
        elif isinstance(proto, (ExecutionStep, PlanDef)):
            run_plan(obj, self)
        else:
            self.run_net_once(obj)
