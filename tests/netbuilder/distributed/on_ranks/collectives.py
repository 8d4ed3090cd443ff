"""These hold for any number of ranks, one included."""

import threading
import time
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import workspace
from netbuilder import core, distributed
from netbuilder.distributed import rank, size
from operators import NetError
from operators.mpi import channel
from workspace.current import current


def run(kind, inputs, outputs, **arguments):
    workspace.RunOperatorOnce(core.CreateOperator(kind, inputs, outputs, **arguments))
    return [workspace.FetchBlob(name) for name in outputs]


def join(**blobs):
    run("CreateCommonWorld", [], ["world"])
    for name, value in blobs.items():
        workspace.FeedBlob(name, value)


def tensor_of(number, shape=(6, 2), dtype="f4"):
    return np.asarray(np.arange(np.prod(shape, dtype=int)).reshape(shape) % 7 + 10 * number, dtype)


def total(*arguments):
    return np.sum([tensor_of(r, *arguments) for r in range(size())], axis=0, dtype=tensor_of(0, *arguments).dtype)


def check_allreduce_of_every_type_and_shape():
    for shape in (), (0, 3), (6, 2), (5, 11), (300_000,):
        for dtype in "f2", "f4", "f8", "i1", "u1", "i2", "i4", "i8":
            if shape == (300_000,) and dtype != "f4":
                continue
            join(x=tensor_of(rank(), shape, dtype))
            (y,) = run("Allreduce", ["world", "x"], ["y"])
            assert_array_equal(y, total(shape, dtype), strict=True)
            assert_array_equal(workspace.FetchBlob("x"), tensor_of(rank(), shape, dtype))
            assert_array_equal(run("MPIAllreduce", ["world", "x"], ["x"])[0], y, strict=True)


def check_a_tensor_past_one_piece():
    shape = (6 * size(), 5)
    with mock.patch.object(channel, "_PIECE_BYTES", 28):
        join(x=tensor_of(rank(), shape))
        assert_array_equal(run("Allreduce", ["world", "x"], ["y"])[0], total(shape))
        assert_array_equal(run("ReduceScatter", ["world", "x"], ["y"])[0], np.split(total(shape), size())[rank()])
        for kind in "Broadcast", "BroadcastBucket":
            assert_array_equal(run(kind, ["world", "x"], ["y"], root=size() - 1)[0], tensor_of(size() - 1, shape))
        assert_array_equal(
            run("Reduce", ["world", "x"], ["x"])[0], tensor_of(rank(), shape) if rank() else total(shape)
        )


def check_a_message_past_the_limit_is_refused():
    join(x=tensor_of(rank()))
    with mock.patch.object(channel, "_MOST_BLOCKS", 1), pytest.raises(NetError, match="the limit is 128 GiB"):
        run("SendTensor", ["world", "x"], [], dst=0)


def check_all_ranks_get_the_same_bits():
    join(x=np.random.default_rng(rank()).standard_normal(100_001).astype("f4"))
    assert len({y.tobytes() for y in distributed.gather(run("Allreduce", ["world", "x"], ["x"])[0])}) == 1


def check_several_inputs_are_the_devices_of_a_rank():
    join(a=tensor_of(rank()), b=2 * tensor_of(rank()))
    expected = np.concatenate([(k * tensor_of(r)).ravel() for r in range(size()) for k in (1, 2)])
    assert_array_equal(run("Allgather", ["world", "a", "b"], ["all"])[0], expected)
    assert_array_equal(run("Allreduce", ["world", "a", "b"], ["c", "b"]), [3 * total()] * 2)
    assert_array_equal(run("Broadcast", ["world", "a", "b"], ["a", "b"], root=size() - 1), [tensor_of(size() - 1)] * 2)


def check_broadcast_and_reduce_from_each_root():
    for root in range(size()):
        join(x=tensor_of(rank()), flag=np.array([rank() == root]), y=np.float32([-1]))
        assert_array_equal(run("MPIReduce", ["world", "x"], ["y"], root=root)[0], total() if rank() == root else [-1])
        assert_array_equal(run("MPIBroadcast", ["world", "x"], ["z"], root=root)[0], tensor_of(root))
        assert_array_equal(workspace.FetchBlob("x"), tensor_of(rank()))
        assert run("Broadcast", ["world", "flag"], ["flag"], root=root)[0].all()
        inputs = ["world", "x", "flag"] if rank() == root else ["world"]
        assert_array_equal(run("BroadcastBucket", inputs, ["p", "q"], root=root)[0], tensor_of(root))


def check_ranks_gather_different_numbers_of_rows():
    join(rows=tensor_of(rank(), (rank(), 3)), ids=tensor_of(rank(), (5 - rank(),), "i8"))
    rows, ids = run("MPIAllgather", ["world", "rows", "ids"], ["all_rows", "all_ids"])
    assert_array_equal(rows, np.concatenate([tensor_of(r, (r, 3)) for r in range(size())]), strict=True)
    assert_array_equal(ids, np.concatenate([tensor_of(r, (5 - r,), "i8") for r in range(size())]), strict=True)


def check_reduce_scatter():
    counts = np.int32([12 - (size() - 1), *[1] * (size() - 1)])
    join(x=tensor_of(rank()), counts=counts)
    assert_array_equal(run("ReduceScatter", ["world", "x"], ["y"])[0], np.split(total(), size())[rank()])
    share = np.split(total().ravel(), np.cumsum(counts))[rank()]
    assert_array_equal(run("ReduceScatter", ["world", "x", "counts"], ["y"])[0], share)
    (x,) = run("ReduceScatter", ["world", "x", "counts"], ["x"])
    assert x.shape == (6, 2) and x.ravel()[: len(share)].tolist() == share.tolist()


def check_a_barrier_waits_for_the_last_rank():
    join()
    time.sleep(0.1 * (rank() == size() - 1))
    arrived = time.time()
    run("Barrier", ["world"], [])
    left = time.time()
    assert left >= max(distributed.gather(arrived))


def check_tensors_go_round_a_ring():
    after, before = (rank() + 1) % size(), (rank() - 1) % size()
    join(x=tensor_of(rank(), (rank() + 1, 50_000)), to=np.int32([after]), tag=np.int32([9]))
    steps = [
        lambda: run("MPISendTensor", ["world", "x", "to", "tag"], []),
        lambda: run("MPIReceiveTensor", ["world"], ["y", "source", "label"]),
    ]
    for step in steps if rank() == 0 else reversed(steps):
        step()
    assert_array_equal(workspace.FetchBlob("y"), tensor_of(before, (before + 1, 50_000)))
    assert workspace.FetchBlobs(["source", "label"]) == [before, 9]


def check_tags_choose_among_messages():
    join(a=np.int32([1, 2]), b=np.int32([3, 4]), column=np.zeros((2, 1), "i4"))
    if rank() == 0:
        for tag, name in enumerate("aba"):
            run("SendTensor", ["world", name], [], dst=size() - 1, tag=tag)
    if rank() == size() - 1:
        assert run("ReceiveTensor", ["world"], ["y", "s", "t"], src=0, tag=1)[0].tolist() == [3, 4]
        assert run("ReceiveTensor", ["world", "column"], ["column"], raw_buffer=True)[0].tolist() == [[1], [2]]
        with pytest.raises(NetError, match=r"'wide' cannot hold the int32\[2\] of rank 0"):
            workspace.FeedBlob("wide", np.zeros(2))
            run("ReceiveTensor", ["world", "wide"], ["wide"], raw_buffer=True)


def check_alltoall_and_its_gradient():
    for splits in None, [[(r + 2 * to) % 3 for to in range(size())] for r in range(size())]:
        table = splits or [[2] * size()] * size()
        sent = [np.split(tensor_of(r, (sum(table[r]), 3)), np.cumsum(table[r])[:-1]) for r in range(size())]
        join(x=np.concatenate(sent[rank()]), splits=np.int32(table[rank()]))
        net = core.Net("exchange")
        y, _ = net.Alltoall(["world", "x", *["splits"] * bool(splits)], ["y", "counts"])
        gradients = net.AddGradientOperators([net.Scale(net.Sqr(y), "loss", scale=rank() + 1.0)])
        workspace.RunNetOnce(net)
        assert_array_equal(workspace.FetchBlob("y"), np.concatenate([runs[rank()] for runs in sent]))
        assert workspace.FetchBlob("counts").tolist() == [counts[rank()] for counts in table]
        expected = np.concatenate([2 * (to + 1) * run for to, run in enumerate(sent[rank()])])
        assert_array_equal(workspace.FetchBlob(gradients["x"]), expected)


def check_a_bucket_is_summed_while_this_thread_does_something_else():
    join(a=tensor_of(rank(), (500_000,)), b=tensor_of(rank(), (3,), "f8"), c=tensor_of(rank(), ()))
    run("StartAllreduce", ["world", "a", "b", "c"], ["pending"])
    pending, end = current().read("pending"), time.monotonic() + 60
    while not np.array_equal(pending.sums[0], total((500_000,))):  # no call of MPI here
        assert time.monotonic() < end
        time.sleep(0.01)
    found = run("FinishAllreduce", ["pending", "a", "b", "c"], ["a", "b", "c"])
    for value, expected in zip(found, [total((500_000,)), total((3,), "f8"), total(())]):
        assert_array_equal(value, expected, strict=True)


def check_a_script_for_gloo_gets_mpi():
    for store, settings in ("File", {"path": "no/such/folder"}), ("Redis", {"host": "localhost", "port": 1}):
        run(f"{store}StoreHandlerCreate", [], ["store"], prefix="run", **settings)
        gloo = {"engine": "GLOO", "transport": "tcp", "interface": "", "timeout_ms": 100_000}
        run("CreateCommonWorld", ["store"], ["gloo"], size=size(), rank=rank(), **gloo)
        workspace.FeedBlob("x", tensor_of(rank()))
        assert_array_equal(run("Allreduce", ["gloo", "x"], ["x"], engine="GLOO")[0], total())
        run("DestroyCommonWorld", ["gloo"], ["gloo"])
        with pytest.raises(NetError, match="'gloo' has been destroyed"):
            run("Barrier", ["gloo"], [])


def check_a_file_store():
    join(x=tensor_of(rank()), text=b"\xff,")
    run("FileStoreHandlerCreate", [], ["store"], path="store", prefix="a/b")
    run("StoreSet", ["store", "x"], [], blob_name=f"../x{rank()}")
    run("StoreSet", ["store", "text"], [])
    run("StoreWait", ["store"], [], blob_names=[f"../x{r}" for r in range(size())])
    assert_array_equal(run("StoreGet", ["store"], ["y"], blob_name=f"../x{size() - 1}")[0], tensor_of(size() - 1))
    assert run("StoreGet", ["store"], ["copy"], blob_name="text") == [b"\xff,"]
    (count,) = run("StoreAdd", ["store"], ["count"], blob_name="n", add_value=2)
    assert sorted(np.concatenate(distributed.gather(count))) == list(range(2, 2 * size() + 1, 2))


def check_threads_run_collectives_on_cloned_worlds():
    join(a=np.ones(1), b=np.ones(2))
    run("CloneCommonWorld", ["world"], ["other"])
    sums = [core.CreateOperator("Allreduce", [world, x], x) for world, x in (("world", "a"), ("other", "b"))]
    threads = [threading.Thread(target=workspace.RunOperatorMultiple, args=(op, 5)) for op in sums]
    for thread in threads[:: -1 if rank() else 1]:
        thread.start()
    for thread in threads:
        thread.join()
    assert [workspace.FetchBlob(x).tolist() for x in "ab"] == [[size() ** 5], [size() ** 5] * 2]


def check_a_dag_net_keeps_its_collectives_in_order():
    join(a=np.ones(1), b=np.ones(1))
    run("CloneCommonWorld", ["world"], ["other"])
    net = core.Net("both")
    net.Proto().type, net.Proto().num_workers = "dag", 2
    net.Python(lambda inputs, outputs: time.sleep(0.05 * (rank() == 0)))(["a"], [])
    net.Allreduce(["world", "a"], "a")
    net.Allreduce(["other", "b"], "b")
    workspace.CreateNet(net)
    workspace.RunNet(net, 3)
    assert workspace.FetchBlobs(["a", "b"]) == [size() ** 3] * 2


def check_mismatches_are_errors_after_which_the_world_still_works():
    if size() == 1:
        return
    join(x=tensor_of(0, (6, 2 + (rank() == 1))), y=tensor_of(0, (6, 2), "f8" if rank() == 1 else "f4"))
    for kind in "Allreduce", "Broadcast", "Reduce", "Allgather", "MPIAllgather", "ReduceScatter", "Alltoall":
        with pytest.raises(NetError, match=r"ranks disagree.*float32\[\d, 2\].*float32\[\d, 3\]"):
            run(kind, ["world", "x"], ["z"])
    with pytest.raises(NetError, match=r"Ranks? 0.*: an allreduce of float32\[6, 2\]; rank 1: an allreduce of float64"):
        run("Allreduce", ["world", "y"], ["y"])
    with pytest.raises(NetError, match="rank 1: a barrier"):
        run("Barrier", ["world"], []) if rank() == 1 else run("Allreduce", ["world", "x"], ["x"])
    run("StartAllreduce", ["world", "x"], ["pending"])
    with pytest.raises(NetError, match=r"rank 1: an allreduce of float32\[6, 3\]"):
        run("FinishAllreduce", ["pending", "x"], ["x"])
    workspace.FeedBlob("x", tensor_of(rank()))
    assert_array_equal(run("Allreduce", ["world", "x"], ["x"])[0], total())


def check_bad_input():
    join(x=tensor_of(0, (7,)), words=np.array(["a"]), flags=np.array([True]), wrong=np.int32([99] * size()))
    for kind, inputs, arguments, message in [
        ("Allreduce", ["x", "x"], {}, "'x' is float32.7., but must be made by CreateCommonWorld"),
        ("Allreduce", ["world", "flags"], {}, "cannot be summed"),
        ("Broadcast", ["world", "words"], {}, "only numbers can be sent"),
        ("Broadcast", ["world", "x"], {"root": size()}, f"'root' is {size()}, but the ranks are 0 to"),
        ("Alltoall", ["world", "x", "wrong"], {}, "must share 7 rows"),
        ("ReceiveTensor", ["world"], {"src": rank()}, "it would wait for ever"),
        ("CreateCommonWorld", [], {"size": 5}, "start it with `mpiexec -n 5 python"),
        ("CreateCommonWorld", [], {"rank": 5}, f"this is rank {rank()}"),
    ]:
        with pytest.raises(NetError, match=message):
            run(kind, inputs, ["y"], **arguments)
