"""The blobs that a Predictor takes from the workspace in which it was made, and goes on following."""

from collections.abc import Collection

from operators.core.arrays import is_array
from operators.core.nets import flow_of
from operators.cuda.runtime import gpu_holding
from operators.proto.caffe2_pb2 import DeviceOption, NetDef
from workspace.blob import Blob
from workspace.graph.nodes import gpu_of
from workspace.store import Workspace


class Followed:
    """Each is one blob in both workspaces. If `device` takes the net away from a blob, it is copied for each run."""

    def __init__(
        self, net: NetDef, made: Collection[str], source: Workspace, own: Workspace, device: DeviceOption | None
    ) -> None:
        self._own, flow = own, flow_of(net.op)
        self.blobs = {name: source.blob(name) for name in flow.requires if name not in made and source.has_blob(name)}
        self._copied: dict[str, Blob] = {}
        for name, blob in self.blobs.items():
            if device is None or not is_array(value := blob.read()) or gpu_holding(value) == gpu_of(device):
                own.blobs[name] = blob
            elif name in flow.writes:  # a fresh copy would undo what the last run did
                own.store(name, value)
            else:
                own.create_blob(name)
                self._copied[name] = blob

    def refresh(self) -> None:
        for name, blob in self._copied.items():
            self._own.store(name, blob.read())

    def drop(self, names: Collection[str]) -> None:
        """Gives the Predictor blobs of its own in their place, since what it is fed is nobody else's business."""
        for name in self.blobs.keys() & names:
            del self.blobs[name]
            self._copied.pop(name, None)
            self._own.blobs[name] = Blob(name)
