"""What a card's check tries first: each library that we lean on, by itself."""

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import BadInput
from operators.cuda import nccl
from tests.support.device_comparison import assert_same_as_cpu, references
from tests.support.gpus import ON_CARD, gpu

X = np.arange(24, dtype=np.float32).reshape(2, 3, 4) / 7


def test_a_generated_kernel(cupy):
    net = core.Net("kernel")
    net.Softmax("x", "y")
    assert_same_as_cpu(net, [{"x": X}])
    assert not references()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_cublas(cupy, dtype):
    net = core.Net("products")
    net.MatMul(["w", "v"], "plain", trans_a=1)
    net.BatchMatMul(["x", "x"], "stacked", trans_b=1)
    blobs = {"x": X, "w": X.reshape(4, 6), "v": X.reshape(-1)[:20].reshape(4, 5)}
    assert_same_as_cpu(net, [{name: value.astype(dtype) for name, value in blobs.items()}])
    assert not references()


def test_nccl_with_one_rank(cupy):
    try:
        nccl.binding()
    except BadInput:
        pytest.skip("NCCL is not installed")
    workspace.FeedBlob("x", X, gpu())
    workspace.RunOperatorOnce(core.CreateOperator("NCCLAllreduce", "x", "y", device_option=gpu()))
    np.testing.assert_array_equal(workspace.FetchBlob("y"), X)


@pytest.mark.skipif(not ON_CARD, reason="PyTorch needs a real GPU")
def test_dlpack_from_pytorch_on_a_side_stream(cupy):
    torch = pytest.importorskip("torch")
    with torch.cuda.stream(torch.cuda.Stream()):
        batch = torch.zeros(1 << 24, device="cuda")
        for _ in range(200):  # long enough for a copy that does not wait to come too early
            batch += 1
        workspace.FeedBlob("x", batch, gpu())
        batch.fill_(-1)
    assert (workspace.FetchBlob("x") == 200).all()
