"""A damaged file is read, or refused with an error that names it. A refusal changes no blob."""

import contextlib
import os
import struct
import warnings
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import workspace
from netbuilder import checkpoint, files, utils
from netbuilder.command_line.inputs import read_array
from netbuilder.files import predictor_exporter
from operators import NetError
from operators.proto.caffe2_pb2 import BlobProto, TensorProto
from tests.netbuilder.files import models
from tests.netbuilder.files.test_checkpoints import counting_model
from tests.support.files import CAFFE2_FILES, in_child, leave_address_space, on_linux, once, read_db, write_db

EXAMPLES = int(os.environ.get("NETBUILDER_TEST_DAMAGES", 150))
SPLINTERS = st.sampled_from([b"", b"\xff\xff\xff\x7f", b"\xff" * 9 + b"\x01", bytes(8), b"{", b'"']) | st.binary(
    max_size=3
)
# Each replaces some bytes, at a share of the file's length, with others.
EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.sampled_from([None, 0, 1, 9, 1 << 20]), SPLINTERS), min_size=1, max_size=3
)


def damages(test):
    patient = settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck))
    return patient(given(edits=EDITS)(test))


def write_damaged(data, edits):
    for share, removed, inserted in edits:
        start = len(data) * (share * 7919 % 10_000) // 10_000  # hypothesis favours small numbers
        data = data[:start] + inserted + data[start + (len(inserted) if removed is None else removed) :]
    Path("damaged").write_bytes(data)


@contextlib.contextmanager
def read_or_refused():
    before = models.everything()
    try:
        yield
    except NetError as error:
        assert "'damaged'" in str(error) and len(str(error)) < 700
        assert models.everything() == before


@pytest.mark.parametrize("name", ["init_net.pb", "predict_net.pb", "predict_net.pbtxt"])
@damages
def test_nets(name, edits):
    write_damaged((CAFFE2_FILES / name).read_bytes(), edits)
    with read_or_refused():
        assert all(isinstance(op.type, str) and op.type for op in files.load_net("damaged").op)


@damages
def test_saved_blobs(edits):
    write_damaged((CAFFE2_FILES / "checkpoint.minidb").read_bytes(), edits)
    workspace.ResetWorkspace()
    workspace.FeedBlob("tower/chunked", np.ones(1))
    with read_or_refused():
        once("Load", [], [], db="damaged", db_type="minidb", load_all=1)


@damages
def test_predictors(edits):
    write_damaged((CAFFE2_FILES / "predictor.minidb").read_bytes(), edits)
    workspace.ResetWorkspace()
    with read_or_refused(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of arguments whose names are damaged
        predictor_exporter.prepare_prediction_net("damaged", "minidb")


@damages
def test_records(edits):
    write_damaged((CAFFE2_FILES / "records.minidb").read_bytes(), edits)
    try:
        once("CreateDB", [], "reader", db="damaged", db_type="minidb")
        once("TensorProtosDBInput", "reader", ["bytes", "label"], batch_size=12)
        assert len(workspace.FetchBlob("bytes")) == len(workspace.FetchBlob("label")) == 12
    except NetError as error:
        assert "'damaged'" in str(error)


@damages
def test_arrays(edits):
    np.save("whole.npy", np.arange(6.0).reshape(2, 3))
    write_damaged(Path("whole.npy").read_bytes(), edits)
    with read_or_refused(), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # numpy's, of odd headers
        assert read_array("damaged").nbytes <= os.path.getsize("damaged")


@damages
def test_a_checkpoint_is_never_misread(edits):
    whole = Path(__file__).with_name("version_1.safetensors")
    write_damaged(whole.read_bytes(), edits)
    workspace.ResetWorkspace()
    model = counting_model()
    with read_or_refused():
        notes = checkpoint.restore(model, "damaged")
        workspace.RunNet(model.net)
        assert workspace.FetchBlob("total").tolist() == notes["total_after_the_next_run"]


def test_a_tensor_that_lacks_any_chunk_is_refused():
    records = read_db(CAFFE2_FILES / "checkpoint.minidb")
    for lost in [key for key, _ in records if key.startswith(b"tower/chunked")]:
        kept = (struct.pack("<ii", len(key), len(value)) + key + value for key, value in records if key != lost)
        Path("damaged").write_bytes(b"".join(kept))
        with pytest.raises(NetError, match="'tower/chunked' lacks its elements"):
            once("Load", [], [], db="damaged", db_type="minidb", load_all=1)


def test_declared_sizes_are_checked_first():
    Path("damaged").write_bytes(struct.pack("<ii", 1, 2**31 - 1) + b"kv")
    with pytest.raises(NetError, match="declares 2,147,483,648 bytes, but 2 follow"):
        read_db("damaged")
    tensor = TensorProto(dims=[10**8], data_type=TensorProto.STRING, segment={"begin": 0, "end": 0})
    write_db("damaged", [BlobProto(type="Tensor", tensor=tensor)])
    with pytest.raises(NetError, match=r"declares the shape \[100000000\]"):
        once("Load", [], [], db="damaged", db_type="minidb", load_all=1)


def test_an_array_of_countless_empty_strings_is_refused():
    with open("damaged", "wb") as file:
        np.lib.format.write_array_header_1_0(file, {"descr": "|S0", "fortran_order": False, "shape": (10**12,)})
    with pytest.raises(NetError, match="'damaged': it"):
        read_array("damaged")


@on_linux
@pytest.mark.parametrize("read", [files.load_net, lambda path: utils.ConvertProtoToBinary(BlobProto, path, "out")])
def test_a_file_over_protobufs_limit_is_refused_unread(read):
    def attempt():
        leave_address_space(100 << 20)
        with pytest.raises(NetError, match=r"it has 3,221,225,472 bytes, but .* at most 2,147,483,647"):
            read("damaged")

    Path("damaged").write_bytes(b"\n")
    os.truncate("damaged", 3 << 30)
    assert in_child(attempt) == 0


@on_linux
def test_a_checkpoint_beyond_the_address_space_is_named():
    def attempt():
        leave_address_space(100 << 20)
        with pytest.raises(NetError, match=r"'damaged'.*ulimit -v"):
            checkpoint.restore(model, "damaged")

    checkpoint.save(model := counting_model(), "damaged")
    os.truncate("damaged", 1 << 30)
    assert in_child(attempt) == 0
