import itertools
import os
import signal
import sys
import traceback
from pathlib import Path

import numpy as np
import pytest

import workspace
from netbuilder import core, utils
from operators import NetError
from operators.proto.caffe2_pb2 import TensorProtos
from tests.support import ROOT

CAFFE2_FILES = ROOT / "tests" / "conformance" / "files"

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs fork, pipes and limits on memory")


def once(kind, inputs, outputs, **arguments):
    workspace.RunOperatorOnce(core.CreateOperator(kind, inputs, outputs, **arguments))


def record(*arrays):
    return TensorProtos(protos=[utils.NumpyArrayToCaffe2Tensor(np.asarray(array)) for array in arrays])


def write_db(path, values, db_type="minidb"):
    db = core.C.create_db(db_type, path, core.C.Mode.new)
    transaction = db.new_transaction()
    for number, value in enumerate(values):
        transaction.put(f"{number:04}", value if isinstance(value, bytes) else value.SerializeToString())
    transaction.commit()


def read_db(path, db_type="minidb"):
    cursor, found = core.C.create_db(db_type, path, core.C.Mode.read).new_cursor(), []
    while cursor.valid():
        found.append((cursor.key(), cursor.value()))
        cursor.next()
    return found


def in_child(action):
    """The exit status of a forked child: 0, 1 if the action raises, or minus the signal that ended it."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.alarm(60)
        action()
        os._exit(0)
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(1)


def is_refused_in_child(action, message):
    def attempt():
        with pytest.raises(NetError, match=message):
            action()

    return in_child(attempt) == 0


def die_at(call, name="replace"):
    """This process is killed just before that call of a function of `os`, counting from 0."""
    usual, calls = getattr(os, name), itertools.count()
    setattr(os, name, lambda *a, **k: os.kill(os.getpid(), signal.SIGKILL) if next(calls) == call else usual(*a, **k))


def leave_address_space(size):
    import resource

    limit = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize() + size
    resource.setrlimit(resource.RLIMIT_AS, (limit, limit))
