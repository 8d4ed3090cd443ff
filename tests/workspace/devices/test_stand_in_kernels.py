"""Kernel text on the host: correct kernels give numpy's numbers, and each planted fault is caught."""

import numpy as np
import pytest

from tests import gpu_on_host
from tests.gpu_on_host import CompileException, GpuFault, nvrtc

SOURCE = r"""
#include <cuda_fp16.h>
typedef long long int64_t;
#define KERNEL extern "C" __global__ void
#define INDEX (blockIdx.x * (int64_t)blockDim.x + threadIdx.x)

KERNEL shifted(const float* __restrict__ x, float* __restrict__ y, int n, int shift) {
  if (INDEX < n) y[INDEX] = x[INDEX + shift];
}
KERNEL __launch_bounds__(96) block_sum(const float* x, float* total, int n, bool wait) {
  __shared__ float partial[3];
  float value = INDEX < n ? x[INDEX] : 0;
  for (int step = 16; step; step /= 2) value += __shfl_down_sync(~0u, value, step);
  if (threadIdx.x % 32 == 0) partial[threadIdx.x / 32] = value;
  if (wait) __syncthreads();
  if (threadIdx.x == 0) atomicAdd(total, partial[0] + partial[1] + partial[2]);
}
KERNEL warp_tour(int* out) {
  int lane = threadIdx.x;
  out[lane] = __shfl_sync(~0u, lane, 3, 8);
  out[32 + lane] = __shfl_up_sync(~0u, lane, 2);
  out[64 + lane] = __shfl_xor_sync(lane < 16 ? 0xffffu : 0xffff0000u, lane, 1);
  out[96 + lane] = __ballot_sync(~0u, lane % 8 == 0);
}
KERNEL coordinates(int* out) {
  int x = INDEX, y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
  out[(z * gridDim.y * blockDim.y + y) * gridDim.x * blockDim.x + x] = 100 * z + 10 * y + x;
}
KERNEL mirrored(float* x) {
  extern __shared__ float staged[];
  staged[threadIdx.x] = x[threadIdx.x];
  __syncthreads();
  x[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}
struct Tables { float* rows[2]; float scale; int width; };
KERNEL scale_by_struct(Tables tables) { tables.rows[blockIdx.x][threadIdx.x] *= tables.scale; }
KERNEL negate_by_address(float* const* rows) { rows[blockIdx.x][threadIdx.x] *= -1; }
template <class T> __global__ void softplus(T* x) { x[INDEX] = T(log1pf(expf(float(x[INDEX])))); }

KERNEL early_exit() { if (threadIdx.x == 5) return; __syncthreads(); }
KERNEL lonely_shuffle(int* x) { if (threadIdx.x < 16) *x = __shfl_down_sync(~0u, 1, 1); __syncthreads(); }
KERNEL shared_overrun(int* x) { __shared__ int few[4]; few[threadIdx.x] = 1; __syncthreads(); *x = few[0]; }
KERNEL vector_load(const float* x, float* y) { *y = reinterpret_cast<const float4*>(x)->w; }
"""
TEMPLATES = ("softplus<float>", "softplus<double>", "softplus<__half>")
TABLES = np.dtype([("rows", "u8", 2), ("scale", "f4"), ("width", "i4")])
i32 = np.int32


@pytest.fixture(params=[False, True], ids=["forward", "reverse"])
def cupy(request):
    with gpu_on_host.installed(reverse=request.param) as module:
        yield module


@pytest.fixture
def launch(cupy):
    module = cupy.RawModule(code=SOURCE, name_expressions=TEMPLATES)
    return lambda name, grid, block, *args, **options: module.get_function(name)(grid, block, args, **options)


def test_nvrtc_compiles_the_same_text(cupy):
    cubins = nvrtc.compile_all(SOURCE, name_expressions=TEMPLATES)
    assert list(cubins) == ["sm_80", "sm_90"]
    assert all(cubin.startswith(b"\x7fELF") and b"softplus" in cubin for cubin in cubins.values())


def test_both_compilers_refuse_what_cuda_lacks(cupy):
    source = 'extern "C" __global__ void k(float* x) { atomicMax(x, 1.f); }'
    with pytest.raises(CompileException, match="atomicMax"):
        nvrtc.compile_all(source)
    with pytest.raises(CompileException, match="atomicMax"):
        cupy.RawKernel(source, "k").compile()


def test_a_kernel_needs_c_linkage(cupy):
    with pytest.raises(RuntimeError, match="NOT_FOUND"):
        cupy.RawKernel("__global__ void k() {}", "k").compile()


def test_shuffles_barriers_and_atomics_make_a_sum(cupy, launch):
    total = cupy.zeros(1, "f4")
    with gpu_on_host.counting() as counted:
        launch("block_sum", (11,), (96,), cupy.arange(1000, dtype="f4"), total, i32(1000), True)
    assert (counted.launches, counted.kernels, counted.syncs) == (1, ["block_sum"], 0)
    assert total.item() == 499500


def test_warp_operations(cupy, launch):
    out, lane = cupy.empty((4, 32), "i4"), np.arange(32)
    launch("warp_tour", (1,), (32,), out)
    expected = [lane // 8 * 8 + 3, np.where(lane < 2, lane, lane - 2), lane ^ 1, np.full(32, 0x01010101)]
    np.testing.assert_array_equal(out.get(), expected)


def test_three_dimensional_grids(cupy, launch):
    out = cupy.empty((4, 6, 6), "i4")
    launch("coordinates", (2, 3, 2), (3, 2, 2), out)
    np.testing.assert_array_equal(out.get(), np.fromfunction(lambda z, y, x: 100 * z + 10 * y + x, out.shape))


def test_dynamic_shared_memory(cupy, launch):
    x = cupy.arange(40, dtype="f4")
    launch("mirrored", (1,), (40,), x, shared_mem=160)
    assert x.tolist() == list(range(39, -1, -1))


@pytest.mark.parametrize(("name", "dtype"), list(zip(TEMPLATES, ("f4", "f8", "f2"))))
def test_templates_and_maths(cupy, launch, name, dtype):
    values = np.linspace(-3, 3, 7).astype(dtype)
    x = cupy.asarray(values)
    launch(name, (1,), (7,), x)
    np.testing.assert_allclose(x.get(), np.logaddexp(0, values.astype("f8")).astype(dtype), rtol=1e-6)


def test_several_tables_in_one_launch(cupy, launch):
    a, b = cupy.ones(3, "f4"), cupy.full(3, 2, "f4")
    tables = np.array([([a.data.ptr, b.data.ptr], 2, 3)], TABLES)
    launch("scale_by_struct", (2,), (3,), tables)
    launch("negate_by_address", (2,), (3,), cupy.asarray(tables["rows"][0]))
    assert (a.tolist(), b.tolist()) == ([-2] * 3, [-4] * 3)
    with pytest.raises(GpuFault, match="not the address of live device memory"):
        launch("negate_by_address", (1,), (1,), cupy.array([tables.ctypes.data]))
    with pytest.raises(GpuFault, match="struct of 24 bytes"):
        launch("scale_by_struct", (2,), (3,), np.zeros(1, [("rows", "u8", 2), ("scale", "f4")]))
    with cupy.cuda.Device(1), pytest.raises(GpuFault, match="on device 0"):
        launch("scale_by_struct", (2,), (3,), tables)
    launch("scale_by_struct", (2,), (3,), tables)
    with cupy.cuda.Device(1), pytest.raises(GpuFault, match="still be writing"):
        a.copy()


@pytest.mark.parametrize(("shift", "reverse"), [(1, False), (-1, True)], ids=["overrun", "underrun"])
def test_access_out_of_bounds(cupy, launch, shift, reverse):
    with gpu_on_host.configured(reverse=reverse):
        x, y = cupy.ones(10, "f4"), cupy.empty(10, "f4")
        with pytest.raises(GpuFault, match="out of bounds"):
            launch("shifted", (1,), (32,), x, y, i32(10), i32(shift))
        y = cupy.empty(10, "f4")
        launch("shifted", (1,), (32,), x, y, i32(9), i32(0))
    np.testing.assert_array_equal(y.get(), [1] * 9 + [np.nan])  # It recovers, and unwritten output shows.


def test_a_missing_barrier_reads_nan(cupy, launch):
    with gpu_on_host.configured(reverse=False):
        total = cupy.zeros(1, "f4")
        launch("block_sum", (1,), (96,), cupy.ones(96, "f4"), total, i32(96), False)
    assert np.isnan(total.item())


def test_faults_inside_a_block(cupy, launch):
    with pytest.raises(GpuFault, match="barrier"):
        launch("early_exit", (1,), (8,))
    with pytest.raises(GpuFault, match="warp operation"):
        launch("lonely_shuffle", (1,), (32,), cupy.zeros(1, "i4"))
    with pytest.raises(GpuFault, match="fixed-size array"):
        launch("shared_overrun", (1,), (5,), cupy.zeros(1, "i4"))
    with pytest.raises(GpuFault, match="misaligned"):
        launch("vector_load", (1,), (1,), cupy.zeros(8, "f4")[1:], cupy.zeros(1, "f4"))


def test_wrong_arguments(cupy, launch):
    x = cupy.ones(4, "f4")
    for error, message, arguments in [
        (GpuFault, "must be int32", (x, x, 4, i32(0))),
        (GpuFault, "must be a pointer to float32", (x.astype("f8"), x, i32(4), i32(0))),
        (TypeError, "numpy.ndarray of shape", (x.get(), x, i32(4), i32(0))),
        (GpuFault, "but is a numpy.ndarray", (x.get()[:1], x, i32(1), i32(0))),
        (GpuFault, "not C-contiguous", (x[::2], x, i32(2), i32(0))),
        (GpuFault, "takes 4 arguments", (x, x)),
    ]:
        with pytest.raises(error, match=message):
            launch("shifted", (1,), (4,), *arguments)
    with pytest.raises(RuntimeError, match="cannot launch"):
        launch("shifted", (0,), (4,), x, x, i32(0), i32(0))
