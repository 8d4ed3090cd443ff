"""Assemble the modules that stand in for `cupy` and `cupyx`."""

import functools
import importlib.machinery
from types import ModuleType
from typing import Any

import numpy as np

from . import creation, cublas, dlpack, functions, generator, indexing, machine, methods, nccl, real, special, transfers
from . import streams as cuda
from .arrays import ndarray
from .kernels import RawKernel, RawModule
from .memory import MemoryPool
from .ufuncs import from_formula, ufunc


class _Module(ModuleType):
    """Holds the given names; others are mirrored from `in_numpy` on first use, if the real module has them too."""

    def __init__(self, name: str, names: dict[str, Any], in_numpy: ModuleType | None = None) -> None:
        super().__init__(name)
        self.__path__: list[str] = []
        self.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        self._in_numpy = in_numpy
        vars(self).update(names)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self.__name__.endswith(("nccl", "cublas")):  # These need their libraries to import.
            raise AttributeError(f"tests.gpu_on_host has no {self.__name__}.{name}")
        in_cupy = real.module(self.__name__)
        theirs, numpys = getattr(in_cupy, name, None), getattr(self._in_numpy, name, None)
        if self._in_numpy and name in vars(in_cupy) and theirs is numpys:
            value = numpys  # Dtypes, constants and a few helpers are numpy's own objects in CuPy.
        elif theirs is None or not callable(numpys) or isinstance(numpys, type) or name in functions.NOT_MODELLED:
            raise real.missing(in_cupy, self.__name__, name)
        elif isinstance(numpys, np.ufunc) or isinstance(theirs, real.module().ufunc):
            value = ufunc(numpys)
        else:
            value = functions.mirror(name, theirs, numpys)
        setattr(self, name, value)
        return value


def _device_properties(device: int) -> dict[str, Any]:
    processors = cuda.Device(device).attributes["MultiProcessorCount"]
    return {"name": b"GPU on host", "major": 8, "minor": 0, "multiProcessorCount": processors, "warpSize": 32}


def _can_access_peer(device: int, peerDevice: int) -> int:
    return int(machine.check_device(device) != machine.check_device(peerDevice))


def _is_available() -> bool:
    return machine.settings.devices > 0


def _get_array_module(*args: Any) -> ModuleType:
    return build()["cupy"] if any(isinstance(arg, ndarray) for arg in args) else np


def _pick(module: ModuleType, names: str) -> dict[str, Any]:
    return {name: getattr(module, name) for name in names.split()}


def _top_level() -> dict[str, Any]:
    return {
        "__version__": real.module().__version__,
        "ndarray": ndarray,
        "ufunc": ufunc,
        "RawKernel": RawKernel,
        "RawModule": RawModule,
        "is_available": _is_available,
        "get_array_module": _get_array_module,
        "get_default_memory_pool": lambda: MemoryPool(),
        "from_dlpack": dlpack.from_dlpack,
        "asanyarray": creation.asarray,
        "copy": lambda a, order="K": creation.copy(a, order),
        "astype": lambda x, dtype, /, *, copy=True: creation.astype(x, dtype, copy=copy),
        **_pick(creation, "array asarray asnumpy copyto empty empty_like"),
        **_pick(indexing, "put put_along_axis"),
    }


def _cuda() -> dict[str, dict[str, Any]]:
    return {
        "cupy.cuda": {
            "is_available": _is_available,
            "get_cublas_handle": cublas.get_cublas_handle,
            "get_device_id": machine.current_device,
            **_pick(cuda, "Device Event Stream get_current_stream get_elapsed_time"),
            **_pick(transfers, "MemoryPointer PinnedMemoryPointer alloc alloc_pinned_memory"),
        },
        "cupy.cuda.runtime": {
            "is_hip": False,
            "CUDARuntimeError": machine.CUDARuntimeError,
            "getDeviceCount": machine.device_count,
            "getDevice": machine.current_device,
            "setDevice": machine.set_device,
            "getDeviceProperties": _device_properties,
            "pointerGetAttributes": transfers.pointer_attributes,
            "runtimeGetVersion": lambda: 13000,
            "deviceCanAccessPeer": _can_access_peer,
            "deviceSynchronize": lambda: cuda.Device().synchronize(),
        },
        "cupy.cuda.nvrtc": {"getVersion": lambda: (13, 0)},
        "cupy.cuda.cublas": cublas.FUNCTIONS,
        "cupy.cuda.compiler": {"CompileException": machine.CompileException},
        "cupy.cuda.nccl": {
            "available": True,
            **nccl.CONSTANTS,
            **_pick(nccl, "NcclCommunicator NcclError get_unique_id groupEnd groupStart"),
        },
    }


@functools.cache
def build() -> dict[str, ModuleType]:
    """The stand-in's modules by name: the same objects at every call, since importers keep them."""
    bit_generators = dict.fromkeys(("XORWOW", "MRG32k3a", "Philox4x3210"), generator.XORWOW)
    cupyx = {"rsqrt": from_formula("rsqrt", lambda x: 1 / np.sqrt(x)), **_pick(transfers, "empty_pinned zeros_pinned")}
    listed = [
        _Module("cupy", _top_level(), np),
        _Module("cupy.linalg", {}, np.linalg),
        _Module("cupy.fft", {}, np.fft),
        _Module("cupy.exceptions", {}, np.exceptions),
        _Module("cupy.lib", {}),
        _Module("cupy.lib.stride_tricks", {}, np.lib.stride_tricks),
        _Module("cupy.random", {**bit_generators, **_pick(generator, "Generator default_rng")}),
        *(_Module(name, names) for name, names in _cuda().items()),
        _Module("cupyx", cupyx),
        _Module("cupyx.scipy", {}),
        _Module("cupyx.scipy.special", special.FUNCTIONS),
    ]
    modules: dict[str, ModuleType] = {module.__name__: module for module in listed}
    for name, module in modules.items():
        parent, _, child = name.rpartition(".")
        if parent:
            setattr(modules[parent], child, module)
    modules["cupy.linalg"].matmul = modules["cupy"].matmul
    methods.attach(modules["cupy"], modules["cupyx.scipy.special"])
    return modules
