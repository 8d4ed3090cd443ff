"""The benchmark's GPU engine on the stand-in, for `benchmarks/compare.py --engines tests.gpu_on_host.engine`."""

import importlib
from typing import Any

from . import install


def trainer(spec: Any, weights: Any, example: Any, threads: int, variant: str) -> Any:
    install(devices=1)
    return importlib.import_module("caffe2_engine").trainer(spec, weights, example, threads, "cuda")
