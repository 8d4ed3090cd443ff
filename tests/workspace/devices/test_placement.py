"""Where blobs live, and what is said when they, or a GPU, are not where they must be."""

import sys

import numpy as np
import pytest

import workspace
from netbuilder import core
from operators import catalogue
from operators.cuda import runtime
from operators.cuda.runtime import gpu_holding
from tests import gpu_on_host
from tests.support.gpus import gpu, need_two, stand_in_only
from workspace.current import current

X = np.float32([[-1, 2, 3], [4, -5, 6]])

HOST_ONLY = {
    "strings": "StringEndsWith StringEquals StringJoin StringPrefix StringStartsWith StringSuffix",
    "files and the console": "CreateTextFileReader TextFileReaderRead Print",
    "databases": "CreateBlobsQueueDB CreateDB DBExists ImageInput TensorProtosDBInput",
    "queues": """CloseBlobsQueue CreateBlobsQueue DequeueBlobs EnqueueBlobs SafeDequeueBlobs SafeEnqueueBlobs
        WeightedSampleDequeueBlobs""",
    "counters, locks and clocks": """AtomicIter Iter AtomicFetchAdd AtomicFetchAdd64 CheckAtomicBool CheckCounterDone
        ConditionalSetAtomicBool CountDown CountUp CreateAtomicBool CreateCounter CreateMutex ResetCounter RetrieveCount
        TimerBegin TimerEnd TimerGet TimerGetAndEnd WallClockTime""",
    "containers that are Python objects": """CollectTensor ConcatTensorVector CreateMap CreateTensorVector KeyValueToMap
        MapToKeyValue TensorVectorSize IndexFreeze IndexGet IndexLoad IndexSize IndexStore IntIndexCreate
        LongIndexCreate StringIndexCreate""",
    "the workspace and the interpreter": """CreateScope HasScope FeedBlob GetAllBlobNames RecurrentNetworkBlobFetcher
        Fail ThrowChildThreadException ThrowException Python PythonGradient""",
    "tensors with a scale and a zero point": " ".join(name for name in catalogue() if name.startswith("Int8")),
    "inherently serial": """BoxWithNMSLimit GenerateProposals GenerateProposalsCPP CTCBeamSearchDecoder
        ONNXNonMaxSuppression""",
}


def place_of(name):
    return gpu_holding(current().blob(name).read())


def run(kind, inputs, outputs, device, **arguments):
    workspace.RunOperatorOnce(core.CreateOperator(kind, inputs, outputs, device_option=device, **arguments))


def test_only_these_operators_are_host_only():
    expected = {name for names in HOST_ONLY.values() for name in names.split()}
    assert {name for name, operator in catalogue().items() if operator.host_only} == expected


@pytest.mark.parametrize("value", [X, X.T, X[:0], np.array(2.5), np.array([True]), X.astype(">f4"), X.astype("f2")])
def test_feeding_and_fetching_follow_the_scope(cupy, value):
    with core.DeviceScope(gpu()):
        workspace.FeedBlob("x", value)
    assert place_of("x") == 0
    np.testing.assert_array_equal(workspace.FetchBlob("x"), value)
    workspace.FeedBlob("x", X[0])
    assert (place_of("x"), workspace.FetchBlob("x").tolist()) == (None, X[0].tolist())


def test_strings_stay_on_the_host(cupy):
    workspace.FeedBlob("words", np.array(["a", "b"]), gpu())
    workspace.FeedBlob("text", "c", gpu())
    workspace.FeedBlob("ids", np.int32([1, 1]), gpu())
    run("Gather", ["words", "ids"], "picked", gpu())
    assert (workspace.FetchBlob("picked").tolist(), workspace.FetchBlob("text")) == ([b"b", b"b"], b"c")


class Foreign:
    """Another library's tensor."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__


@pytest.mark.parametrize(("wrap", "waits"), [(lambda array: array, 0), (Foreign, 2)])
def test_device_arrays_are_fed_without_the_host(cupy, wrap, waits):
    source = cupy.asarray(X)
    with gpu_on_host.counting() as counted:
        workspace.FeedBlob("scoped", wrap(source.T), gpu())
        workspace.FeedBlob("unscoped", wrap(source))
    assert counted.syncs <= waits and counted.uploads == 0
    workspace.FeedBlob("on_cpu", wrap(source), core.DeviceOption(0))
    source.fill(0)
    assert [place_of(name) for name in ("scoped", "unscoped", "on_cpu")] == [0, 0, None]
    np.testing.assert_equal(workspace.FetchBlobs(["scoped", "unscoped", "on_cpu"]), [X.T, X, X])


def test_a_host_tensor_is_fed_through_dlpack(cupy):
    workspace.FeedBlob("x", Foreign(X), gpu())
    np.testing.assert_array_equal(workspace.FetchBlob("x"), X)


@pytest.mark.parametrize(
    ("fed", "runs", "message"),
    [
        (None, 0, "'x' is on the CPU, but the operator runs on GPU 0: .* CopyCPUToGPU"),
        (0, None, "'x' is on GPU 0, but the operator runs on the CPU: .* CopyGPUToCPU"),
        (1, 0, "'x' is on GPU 1, but the operator runs on GPU 0: .* Copy"),
    ],
)
def test_a_blob_on_the_wrong_device_is_named(cupy, fed, runs, message):
    if fed == 1:
        need_two(cupy)
    workspace.FeedBlob("x", X, core.DeviceOption(0) if fed is None else gpu(fed))
    net = core.Net("wrong")
    net.Relu("x", "y", device_option=None if runs is None else gpu(runs))
    with pytest.raises(RuntimeError, match=message):
        workspace.RunNetOnce(net)


@pytest.mark.parametrize("engine", ["auto", "interpreter"])
def test_a_blob_fed_with_no_device_goes_where_it_is_read(cupy, engine):
    net = core.Net("both")
    net.Scale("x", "there", scale=2.0, device_option=gpu())
    net.Scale("x", "here", scale=3.0)
    net.Scale("x", "again", scale=4.0, device_option=gpu())
    with workspace.engine(engine):
        workspace.CreateNet(net, input_blobs=["x"])
    for x in (X, -X, X[0]):
        workspace.FeedBlob("x", x)
        workspace.RunNet(net)
        np.testing.assert_equal(workspace.FetchBlobs(["x", "there", "here", "again"]), [x, 2 * x, 3 * x, 4 * x])
    assert (place_of("there"), place_of("here")) == (0, None)
    with pytest.raises(RuntimeError, match="'here' is on the CPU"):
        run("Relu", "here", "y", gpu())


@pytest.mark.parametrize("fed", [None, 0])
def test_a_counter_stays_where_it_was_put(cupy, fed):
    workspace.FeedBlob("step", np.int64([4]), None if fed is None else gpu())
    run("Iter", "step", "step", gpu())
    run("LearningRate", "step", "rate", gpu(), base_lr=1.0, policy="step", stepsize=5, gamma=0.5)
    assert (place_of("step"), place_of("rate"), workspace.FetchBlob("rate")) == (fed, 0, 0.5)


def test_an_absurd_shape_is_refused(cupy):
    with pytest.raises(RuntimeError, match="more than the GPU has free"):
        run("ConstantFill", [], "y", gpu(), shape=[2**30, 2**30])


def assert_refused(message, number=0):
    with pytest.raises(RuntimeError, match=message):
        workspace.FeedBlob("x", X, gpu(number))
    with pytest.raises(RuntimeError, match=message):
        run("ConstantFill", [], "y", gpu(number), shape=[1])
    assert workspace.Blobs() == []


def test_without_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)
    assert (workspace.NumGpuDevices(), workspace.has_gpu_support) == (0, False)
    assert_refused(r"CuPy, which is not installed: pip install 'cupy-cuda12x")


@stand_in_only
def test_without_a_driver(cupy, monkeypatch):
    def fail():
        raise cupy.cuda.runtime.CUDARuntimeError("cudaErrorInsufficientDriver")

    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", fail)
    assert_refused("no usable NVIDIA driver")


@stand_in_only
def test_without_a_card(cupy):
    assert (workspace.NumGpuDevices(), workspace.has_gpu_support) == (2, True)
    with gpu_on_host.configured(devices=0):
        assert workspace.NumGpuDevices() == 0
        assert_refused("found no GPU")


def test_without_that_card(cupy):
    assert_refused("there is no GPU 99: this process sees", 99)


@pytest.fixture
def unchecked(monkeypatch):
    monkeypatch.setattr(runtime, "_check_usable", runtime._check_usable.__wrapped__)


@stand_in_only
def test_without_nvrtc(cupy, unchecked, monkeypatch):
    def fail():
        raise RuntimeError('Failure finding "libnvrtc.so.13"\n  listdir')

    monkeypatch.setattr(cupy.cuda.nvrtc, "getVersion", fail)
    assert_refused(r'cannot load NVRTC or cuBLAS \(Failure finding "libnvrtc.so.13"\): pip install .*\[ctk\]')


@stand_in_only
def test_without_cublas(cupy, unchecked, monkeypatch):
    def fail(module, name):
        raise ImportError('Failure finding "libcublasLt.so.13"')

    monkeypatch.delattr(cupy.cuda, "cublas")
    monkeypatch.setattr(type(cupy.cuda), "__getattr__", fail)
    assert_refused("cannot load NVRTC or cuBLAS .*libcublasLt")


@stand_in_only
@pytest.mark.parametrize(("version", "card", "oldest"), [(12, "61", "7.0"), (13, "70", "7.5")])
def test_a_card_that_is_too_old(cupy, unchecked, monkeypatch, version, card, oldest):
    monkeypatch.setattr(cupy.cuda.nvrtc, "getVersion", lambda: (version, 0))
    monkeypatch.setattr(cupy.cuda.Device, "compute_capability", card)
    assert_refused(f"compute capability {card[0]}.{card[1]}, but CUDA {version} needs {oldest}")
