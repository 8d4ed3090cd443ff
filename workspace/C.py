"""The names that scripts reach through `workspace.C`, Caffe2's native module."""

from operators.storage.database import DB, Cursor, Mode, Transaction, create_db
from operators.storage.records import registered_dbs
from workspace.api import Blobs as blobs
from workspace.api import DeserializeBlob as deserialize_blob
from workspace.api import GlobalInit as global_init
from workspace.api import Nets as nets
from workspace.api import RegisteredOperators as registered_operators
from workspace.api import SerializeBlob as serialize_blob
from workspace.benchmark import BenchmarkNet as benchmark_net
from workspace.blob import Blob
from workspace.devices.gpus import NumGpuDevices as num_cuda_devices
from workspace.devices.gpus import build_flag as _build_flag
from workspace.graph.schemas import OpSchema
from workspace.predictor import Predictor
from workspace.scheduling.plans import BackgroundPlan
from workspace.store import Workspace

__all__ = [
    "DB",
    "BackgroundPlan",
    "Blob",
    "Cursor",
    "Mode",
    "OpSchema",
    "Predictor",
    "Transaction",
    "Workspace",
    "benchmark_net",
    "blobs",
    "create_db",
    "deserialize_blob",
    "global_init",
    "nets",
    "num_cuda_devices",
    "registered_dbs",
    "registered_operators",
    "serialize_blob",
]


def __getattr__(name: str) -> bool:
    return _build_flag(__name__, name)
