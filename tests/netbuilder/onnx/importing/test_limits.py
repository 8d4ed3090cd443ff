"""Small files that would expand without bound, large files, and data that lies elsewhere."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from netbuilder.onnx import backend
from operators import NetError
from tests.netbuilder.onnx.importing.graphs import parsed

HEAD = '<domain: "local", opset_import: ["": 17, "local": 1]>'


def doubling(depth):
    functions = HEAD + "f0 (a) => (b) { b = Neg(a) }"
    functions += "".join(f"{HEAD} f{n + 1} (a) => (b) {{ t = local.f{n}(a) b = local.f{n}(t) }}" for n in range(depth))
    return parsed(f"m (float[1] x) => (y) {{ y = local.f{depth}(x) }}", functions=functions)


def test_functions_are_counted_before_they_are_expanded():
    assert len(backend.onnx_graph_to_caffe2_net(doubling(5))[1].op) == 32
    for depth in 16, 40:
        with pytest.raises(NetError, match="its functions expand to more than 100,000 nodes"):
            backend.prepare(doubling(depth))


def test_so_are_subgraphs_that_calls_pass_on():
    twice = "t () => (r) { r = If(a) <then_branch: graph = @g, else_branch: graph = @g> }"
    functions = HEAD + "f0 <g> (a) => (b) { b = Not(a) }"
    functions += "".join(f"{HEAD} f{n + 1} <g> (a) => (b) {{ b = local.f{n} <g = {twice}> (a) }}" for n in range(24))
    text = "m (bool x) => (y) { y = local.f24 <g = t () => (r) { r = Not(x) }> (x) }"
    with pytest.raises(NetError, match="expand to more than 100,000 nodes"):
        backend.prepare(parsed(text, functions=functions))


def test_so_are_constants_that_each_call_repeats():
    model = doubling(12)
    table = numpy_helper.from_array(np.ones(2**15, np.float32))
    model.functions[0].node.append(helper.make_node("Constant", [], ["table"], value=table))
    with pytest.raises(NetError, match="expand to more than 268,435,456 bytes"):
        backend.prepare(model)


@pytest.mark.parametrize("is_initializer", [True, False])
def test_a_sparse_tensor_is_measured_before_it_is_filled_in(is_initializer):
    def model_of(size):
        model = parsed("m () => (y) { y = Neg(w) }")
        values, places = numpy_helper.from_array(np.float32([5]), "w"), numpy_helper.from_array(np.int64([1]))
        sparse = helper.make_sparse_tensor(values, places, [size])
        if is_initializer:
            model.graph.sparse_initializer.append(sparse)
        else:
            model.graph.node.insert(0, helper.make_node("Constant", [], ["w"], sparse_value=sparse))
        return model

    assert backend.run_model(model_of(3), []).y.tolist() == [0, -5, 0]
    with pytest.raises(NetError, match="sparse tensors expand to more than"):
        backend.prepare(model_of(2**30))


def test_axes_cannot_double_for_ever():
    nodes = " ".join(f"x{n + 1} = Gather(x{n}, x{n})" for n in range(40))
    with pytest.raises(NetError, match="'x6' has 65 axes, but a tensor has at most 64"):
        backend.prepare(parsed(f"m (int64[1, 1] x0) => (x40) {{ {nodes} }}"))


def test_a_large_tensor_in_a_constant_branch_is_not_computed_at_import():
    branch = "b () => (r) { all = ConstantOfShape(sizes) r = ReduceSum(all) }"
    text = f"m () => (y) {{ y = If(yes) <then_branch = {branch}, else_branch = {branch}> }}"
    _, net = backend.onnx_graph_to_caffe2_net(parsed(text, yes=True, sizes=[100, 100]))
    assert [op.type for op in net.op] == ["ConstantFill", "ReduceSum"]


def test_a_file_past_two_gigabytes_is_refused_unread(tmp_path):
    with open(tmp_path / "model.onnx", "wb") as file:
        file.write(b"\x08\x08")
        file.truncate(2**31)
    with pytest.raises(NetError, match="it has 2,147,483,648 bytes, but an ONNX model holds at most 2 GB"):
        backend.prepare(tmp_path / "model.onnx")


def write_model(path, location, copies=1):
    model = parsed("m () => (y) { y = Identity(w0) }")
    for number in range(copies):
        weight = model.graph.initializer.add(name=f"w{number}", dims=[1], data_type=onnx.TensorProto.FLOAT)
        weight.data_location = onnx.TensorProto.EXTERNAL
        weight.external_data.add(key="location", value=location)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(model.SerializeToString())
    return path


@pytest.mark.parametrize(("target", "location"), [("..", "link/private"), ("../private", "link")])
def test_a_link_does_not_lead_out_of_the_models_folder(tmp_path, target, location):
    np.float32([42]).tofile(tmp_path / "private")
    path = write_model(tmp_path / "model" / "m.onnx", location)
    path.with_name("link").symlink_to(target)
    with pytest.raises(NetError, match=f"it has data in '{location}', outside the model's folder"):
        backend.prepare(path)


def test_a_download_caches_links_into_its_store_are_followed(tmp_path):
    write_model(tmp_path / "store" / "1f", "weights")
    np.float32([42]).tofile(tmp_path / "store" / "2e")
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot" / "m.onnx").symlink_to("../store/1f")
    (tmp_path / "snapshot" / "weights").symlink_to("../store/2e")
    (tmp_path / "latest").symlink_to("snapshot")
    assert backend.run_model(tmp_path / "latest" / "m.onnx", []).y == 42


def test_tensors_may_share_their_data_but_not_without_bound(tmp_path):
    np.float32([42]).tofile(tmp_path / "weights")
    assert backend.run_model(write_model(tmp_path / "m.onnx", "weights", 10), []).y == 42
    (tmp_path / "weights").write_bytes(bytes(2**20))
    with pytest.raises(NetError, match="its tensors overlap"):
        backend.prepare(write_model(tmp_path / "m.onnx", "weights", 300))
