"""What the kernels need to know of the processor."""

import os
import platform

from llvmlite import binding

from operators.core.errors import NetError

IS_X86 = platform.machine().lower() in ("x86_64", "amd64")


def _features() -> dict[str, bool]:
    try:
        return dict(binding.get_host_cpu_features())
    except RuntimeError:
        return {}


def _vector_bytes() -> int:
    chosen = os.environ.get("NETBUILDER_VECTOR_BYTES")
    if chosen and chosen not in ("16", "32", "64"):
        raise NetError(f"NETBUILDER_VECTOR_BYTES is '{chosen}', but must be 16, 32 or 64")
    return int(chosen) if chosen else 64 if "avx512f" in FEATURES else 32 if "avx" in FEATURES else 16


FEATURES = {name for name, present in _features().items() if present}
CPU = binding.get_host_cpu_name()
FEATURE_LIST = ",".join("-+"[present] + name for name, present in sorted(_features().items()))
HAS_HALVES = not IS_X86 or "f16c" in FEATURES
IS_AMD = "sse4a" in FEATURES
IS_ZEN_5 = IS_AMD and "avx512vp2intersect" in FEATURES  # or later
VECTOR_BYTES = _vector_bytes()
REGISTERS = 16 if IS_X86 and VECTOR_BYTES < 64 else 32

# The second-level cache can have more misses in flight than the first. That does not pay on Intel's cores before Ice
# Lake, which brought GFNI, nor on Zen 5, whose first level takes enough.
FAR_PREFETCH_LEVEL = 1 if IS_ZEN_5 or (IS_X86 and not IS_AMD and "gfni" not in FEATURES) else 2
