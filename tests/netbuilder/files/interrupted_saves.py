"""Run by test_interrupted_saves.py: saves in forked children that die, or run out of room, part-way."""

import json
import os
import resource
import signal
import sys

import numpy as np

import workspace
from netbuilder import checkpoint, core, files, model_helper
from netbuilder.files import mobile_exporter, predictor_exporter
from operators import NetError
from tests.support.files import once, read_db, write_db

ELEMENTS = 100_000

model = model_helper.ModelHelper("saved")
model.AddParameter(core.BlobReference("w"))
model.net.Mul(["x", "w"], "y")


def weights():
    return workspace.FetchBlob("w")


def loaded(db_type):
    once("Load", [], "w", db="target", db_type=db_type)
    return weights()


def restored():
    checkpoint.restore(model, "target")
    return weights()


def filled():
    workspace.RunNetOnce(files.load_net("target"))
    return weights()


def export():
    meta = predictor_exporter.PredictorExportMeta(model.net, ["w"], ["x"], ["y"], {"x": [1], "y": [1]})
    predictor_exporter.save_to_db("minidb", "target", meta)


WAYS = {
    "checkpoint": (lambda: checkpoint.save(model, "target"), restored),
    "minidb": (lambda: once("Save", "w", [], db="target", db_type="minidb", chunk_size=999), lambda: loaded("minidb")),
    "lmdb": (lambda: once("Save", "w", [], db="target", db_type="lmdb", chunk_size=999), lambda: loaded("lmdb")),
    "net": (lambda: files.save_net(mobile_exporter.Export(workspace, model.net, ["w"])[0], "target"), filled),
    "predictor": (export, lambda: loaded("minidb")),
    "create_db": (
        lambda: write_db("target", [weights().tobytes()]),
        lambda: np.frombuffer(read_db("target")[0][1], "f4"),
    ),
}


def in_child(save, is_fatal):
    """Writing past the limit raises SIGXFSZ, which kills at once; if that is ignored, the write fails instead."""
    if child := os.fork():
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    try:
        signal.signal(signal.SIGXFSZ, signal.SIG_DFL if is_fatal else signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        # LMDB gives up after a short write, so it meets the signal only if a write starts at the limit.
        limit = os.path.getsize("target/data.mdb") if is_fatal and os.path.isdir("target") else 2 * ELEMENTS
        resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit))
        save()
    except NetError as error:
        os._exit(3 if "cannot write 'target'" in str(error) else 4)
    finally:
        os._exit(0)


def trial(way, is_fatal):
    save, load = WAYS[way]
    workspace.FeedBlob("w", np.float32([1, 2]))
    save()
    workspace.FeedBlob("w", np.ones(ELEMENTS, "f4"))
    status, left = in_child(save, is_fatal), sorted(os.listdir())
    workspace.ResetWorkspace()
    previous = load().tolist()
    workspace.FeedBlob("w", np.float32([3]))
    save()
    return {"status": status, "left": left, "previous": previous, "next": load().tolist()}


if __name__ == "__main__":
    outcomes = {}
    for way in WAYS:
        for end in ("killed", "full"):
            os.mkdir(folder := os.path.join(sys.argv[1], f"{way} {end}"))
            os.chdir(folder)
            outcomes[f"{way} {end}"] = trial(way, end == "killed")
    print(json.dumps(outcomes), flush=True)
    transaction = core.C.create_db("minidb", "target", core.C.Mode.new).new_transaction()
    transaction.put("first", "of many")
    raise ValueError("the script fails with a transaction open")
