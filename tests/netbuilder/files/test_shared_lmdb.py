"""A script may hold an LMDB open while its net reads it."""

import types

import lmdb
import numpy as np
import pytest
from caffe2.proto import caffe2_pb2
from caffe2.python import core, utils, workspace


@pytest.fixture
def path(tmp_path):
    with lmdb.open(str(tmp_path)) as environment, environment.begin(write=True) as transaction:
        for number in range(60):
            record = caffe2_pb2.TensorProtos(protos=[utils.NumpyArrayToCaffe2Tensor(np.array(number, np.int32))])
            transaction.put(b"%03d" % number, record.SerializeToString())
    return str(tmp_path)


def batch_of(path):
    if not workspace.HasBlob("reader"):
        workspace.RunOperatorOnce(core.CreateOperator("CreateDB", [], "reader", db=path, db_type="lmdb"))
    workspace.RunOperatorOnce(core.CreateOperator("TensorProtosDBInput", "reader", "numbers", batch_size=20))
    return workspace.FetchBlob("numbers").tolist()


@pytest.mark.parametrize("hold", [lambda e: e, lambda e: {"train": e}, lambda e: types.SimpleNamespace(database=e)])
def test_a_net_reads_what_the_script_has_open(path, hold):
    _holder = hold(lmdb.open(path, readonly=True))
    assert batch_of(path) == list(range(20))


def test_reading_goes_on_after_the_script_closes_its_handle(path):
    with lmdb.open(path) as environment:
        assert batch_of(path) == list(range(20))
        assert environment.stat()["entries"] == 60
    assert batch_of(path) == list(range(20, 40))
