"""Sums across the GPUs of one machine, built from copies and additions so that it needs no NCCL."""

from collections.abc import Sequence

from netbuilder.graph.net import Net
from netbuilder.graph.operator_defs import DeviceOption
from netbuilder.graph.references import BlobLike, BlobReference, full_names
from operators.core.errors import NetError
from operators.proto import caffe2_pb2

__all__ = [
    "Allreduce",
    "Allreduce2",
    "Allreduce4",
    "Allreduce4Group2",
    "Allreduce8",
    "AllreduceFallback",
    "OnCPU",
    "OnGPU",
]


def OnGPU(gpu_id: int) -> caffe2_pb2.DeviceOption:
    return DeviceOption(caffe2_pb2.CUDA, gpu_id)


def OnCPU() -> caffe2_pb2.DeviceOption:
    return caffe2_pb2.DeviceOption(device_type=caffe2_pb2.CPU)


def Allreduce(
    net: Net, blobs: Sequence[BlobLike], reduced_affix: str = "_reduced", gpu_indices: Sequence[int] | None = None
) -> list[BlobReference]:
    """Gives each blob's GPU the sum of all the blobs, under that blob's name plus the affix.

    Blob i is on the GPU `gpu_indices[i]`, by default GPU i.
    """
    gpus = range(len(blobs)) if gpu_indices is None else gpu_indices
    if len(gpus) != len(blobs) or not blobs:
        raise NetError(f"Allreduce needs a GPU for each blob, but has {len(blobs)} blobs and {len(gpus)} GPUs")
    first, *others = parts = [BlobReference(name, net) for name in full_names(list(blobs))]
    sums, home = [part + reduced_affix for part in parts], OnGPU(gpus[0])
    if reduced_affix:
        net.Copy(first, sums[0], device_option=home)
    for part in others:
        arrived = net.Copy(part, sums[0] + "_temp_copy", device_option=home)
        net.Add([arrived, sums[0]], sums[0], device_option=home)
    for total, gpu in zip(sums[1:], gpus[1:]):
        net.Copy(sums[0], total, device_option=OnGPU(gpu))
    return sums


# Caffe2 has a schedule for each number of GPUs, which adds across devices through peer access. One serves them all.
Allreduce2 = Allreduce4 = Allreduce4Group2 = Allreduce8 = AllreduceFallback = Allreduce
