"""The runtime operators, which have no recorded cases."""

import time

import numpy as np
import pytest

import workspace
from netbuilder import core
from netbuilder.core import DataType


def run(kind, inputs=(), outputs=("y",), **arguments):
    """Feeds the inputs that are arrays, and returns the outputs as lists."""
    names = [each if isinstance(each, str) else f"x{i}" for i, each in enumerate(inputs)]
    for name, value in zip(names, inputs):
        if not isinstance(value, str):
            workspace.FeedBlob(name, np.asarray(value))
    workspace.RunOperatorOnce(core.CreateOperator(kind, names, outputs, **arguments))
    results = [value if isinstance(value, bytes) else value.tolist() for value in workspace.FetchBlobs(outputs)]
    return results[0] if len(results) == 1 else results


def test_counters():
    run("CreateCounter", [], ["c"], init_count=1)
    kinds = "CheckCounterDone CountDown CheckCounterDone CountDown RetrieveCount CountUp ResetCounter RetrieveCount"
    assert [run(kind, ["c"]) for kind in kinds.split()] == [False, False, True, True, -1, -1, 0, 0]
    with pytest.raises(RuntimeError, match=r"'x0' is int64\[\], but must be made by CreateCounter"):
        run("CountUp", [3])


def test_an_atomic_bool_is_only_ever_set():
    run("CreateAtomicBool", [], ["flag"])
    seen = []
    for condition in False, True, False:
        run("ConditionalSetAtomicBool", ["flag", condition], [])
        seen += run("CheckAtomicBool", ["flag"])
    assert seen == [False, True, True]


def test_a_queue_copies_records_and_drains_once_closed():
    run("CreateBlobsQueue", [], ["q"], capacity=3)
    with pytest.raises(RuntimeError, match=r"'q' stayed empty for 0\.01 s"):
        run("DequeueBlobs", ["q"], timeout_secs=0.01)
    for value in 1, 2, 3:
        run("EnqueueBlobs", ["q", [value]], ["x1"])
    run("CloseBlobsQueue", ["q"], [])
    assert run("SafeEnqueueBlobs", ["q", [4]], ["x1", "closed"]) == [[4], True]
    taken = [run("SafeDequeueBlobs", ["q"], ["y", "closed"], num_records=2) for _ in range(3)]
    assert taken == [[[1, 2], False], [[3], False], [[3], True]]
    with pytest.raises(RuntimeError, match="'q' is closed and empty"):
        run("DequeueBlobs", ["q"])
    with pytest.raises(RuntimeError, match="'q' has 1 blobs in a record, but the operator has 2"):
        run("DequeueBlobs", ["q"], ["a", "b"])


def test_weighted_sampling_skips_queues_without_weight():
    for name in "pq":
        run("CreateBlobsQueue", [], [name], num_blobs=2)
        run("EnqueueBlobs", [name, [ord(name)], [0]], ["x1", "x2"])
    found = run("WeightedSampleDequeueBlobs", ["p", "q"], ["a", "b", "closed"], weights=[0.0, 2.0], table_idx_blob=1)
    assert found == [[ord("q")], [1], False]


def test_print_and_summarize(tmp_path, capsys):
    workspace.ResetWorkspace(tmp_path)
    workspace.FeedBlob("a/x", np.array([[1, 2], [3, 4.5]], np.float32))
    net = core.Net("watch")
    net.Print("a/x", [], limit=2, to_file=1, every_n=2)
    net.Summarize("a/x", "summary", to_file=1)
    workspace.CreateNet(net)
    workspace.RunNet(net, 3)
    assert (tmp_path / "a_x.log").read_text() == "Tensor a/x of type float. Dims: (2,2,): 1,2\n" * 2
    assert (tmp_path / "a_x.summary").read_text() == "1 4.5 2.625 1.49304\n" * 3
    run("Print", [["naïve"]], [])
    assert capsys.readouterr().err == "Tensor x0 of type string. Dims: (1,): naïve\n"


def test_timers_and_the_clock():
    before = time.time_ns()
    run("TimerBegin", [], ["timer"])
    assert 0 < run("TimerGet", ["timer"]) <= run("TimerGetAndEnd", ["timer"])[0]
    assert before <= run("WallClockTime") <= time.time_ns()
    with pytest.raises(RuntimeError, match="stopped already"):
        run("TimerEnd", ["timer"], [])


def test_blob_operators():
    assert run("FeedBlob", [], ["text"], value="hello") == b"hello"
    assert run("AsyncNetBarrier", [[1], [2]], ["x0", "y"]) == [[1], [2]]
    assert run("Free", ["x0"], ["x0"]) == b"x0 is empty, not a tensor"
    assert run("GetAllBlobNames") == [b"text", b"x0", b"x1", b"y"]
    with pytest.raises(RuntimeError, match="boom"):
        run("ThrowException", [], [], message="boom")


def test_an_index_numbers_keys_and_refuses_whole_batches():
    run("StringIndexCreate", [], ["index"], max_elements=4)
    assert run("IndexGet", ["index", [["b", "a"], ["b", "b"]]]) == [[1, 2], [1, 1]]
    with pytest.raises(RuntimeError, match="would have 4 keys, but has room for 3"):
        run("IndexGet", ["index", ["c", "d"]])
    assert (run("IndexStore", ["index"]), run("IndexSize", ["index"])) == ([b"b", b"a"], 3)
    run("IndexLoad", ["index", ["unknown", "z"]], ["index"], skip_first_entry=1)
    run("IndexFreeze", ["index"], ["index"])
    assert run("IndexGet", ["index", ["a", "z"]]) == [0, 1]
    with pytest.raises(RuntimeError, match="the index has string keys"):
        run("IndexGet", ["index", [1]])


def test_maps():
    run("KeyValueToMap", [[3, 1, 3], [5, 6, 7]], ["map"])
    assert run("MapToKeyValue", ["map"], ["k", "v"]) == [[1, 3], [6, 5]]
    run("CreateMap", [], ["map"])
    assert run("MapToKeyValue", ["map"], ["k", "v"]) == [[], []]


def test_tensor_vectors_keep_a_matching_sample():
    net = core.Net("collect")
    workspace.FeedBlob("n", np.array([0]))
    for name in "ab":
        run("CreateTensorVector", [], [name])
    net.Add(["n", net.Const([1])], "n")
    net.CollectTensor(["a", "b", "n", net.Negative("n")], ["a", "b"], num_to_collect=50, random_seed=1)
    workspace.CreateNet(net)
    workspace.RunNet(net, 500)
    a, b = (np.array(run("ConcatTensorVector", [name])) for name in "ab")
    assert run("TensorVectorSize", ["a"]) == len(set(a)) == 50
    assert (a == -b).all() and 200 < a.mean() < 300


def open_reader(path, content, **arguments):
    path.write_bytes(content)
    types = [DataType.STRING, DataType.FLOAT]
    run("CreateTextFileReader", [], ["reader"], filename=str(path), field_types=types, **arguments)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("text", ["é\t1.5\n\t2\n", "é\t1.5\r\n\t2", "é\t1.5\r\n\t2\r\n\r\n", "é\t1.5\t\n \n\t\n\t2"])
def test_text_files_read_alike_however_they_were_saved(tmp_path, text, encoding):
    open_reader(tmp_path / "rows.txt", text.encode(encoding), num_passes=2)
    e = "é".encode()
    batches = [run("TextFileReaderRead", ["reader"], ["a", "b"], batch_size=3) for _ in range(3)]
    assert batches == [[[e, b"", e], [1.5, 2, 1.5]], [[b""], [2]], [[], []]]


@pytest.mark.parametrize("line, problem", [(b"b\tx", "has 'x' where float32 is due"), (b"b", "has 1 fields")])
def test_a_bad_line_is_named_and_loses_no_rows(tmp_path, line, problem):
    open_reader(tmp_path / "rows.txt", b"a\t1\n" + line)
    with pytest.raises(RuntimeError, match=f"line 2 of .* {problem}"):
        run("TextFileReaderRead", ["reader"], ["a", "b"], batch_size=2)
    assert run("TextFileReaderRead", ["reader"], ["a", "b"]) == [[b"a"], [1]]


def test_an_empty_number_in_a_text_file_is_zero(tmp_path):
    open_reader(tmp_path / "rows.txt", b"a\t\nb\t \nc\t2\n")
    assert run("TextFileReaderRead", ["reader"], ["a", "b"], batch_size=3) == [[b"a", b"b", b"c"], [0, 0, 2]]


def test_a_missing_text_file_is_named(tmp_path):
    with pytest.raises(RuntimeError, match=r"cannot read .*absent"):
        run("CreateTextFileReader", filename=str(tmp_path / "absent"), field_types=[DataType.FLOAT])


def test_onnx_while_reads_outer_blobs_and_collects_rows():
    body = core.Net("body")
    body.AddExternalInputs("turn", "going", "x")
    body.Mul(["x", "factor"], "next")
    body.Proto().external_output.extend(["going", "next", "turn"])
    workspace.FeedBlob("factor", np.array([2, 3]))
    found = run("ONNXWhile", [3, False, [1, 1]], ["y", "turns"], body=body.Proto(), has_trip_count=1)
    assert found == [[8, 27], [0, 1, 2]]
    assert not workspace.HasBlob("next")


def test_a_condition_must_be_one_bool():
    with pytest.raises(RuntimeError, match=r"the condition 'x0' is bool\[2\], but must be one bool"):
        run("If", [[True, False]], [], then_net=core.Net("empty").Proto())


def test_recurrent_links_share_and_add_rows():
    workspace.FeedBlob("rows", np.array([[1.0], [2], [3]]))
    assert run("rnn_internal_apply_link", [[1], "rows"], ["view", "rows"], offset=1, window=1)[0] == [[3]]
    run("rnn_internal_accumulate_gradient_input", [[1], [[10.0], [20]], "rows"], ["rows"], offset=1)
    assert workspace.FetchBlob("view") == [[23]]
    with pytest.raises(RuntimeError, match="'rows' has no rows 3 to 3"):
        run("rnn_internal_apply_link", [[2], "rows"], ["view", "rows"], offset=1, window=1)
