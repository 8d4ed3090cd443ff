"""Int8 nets leave as standard quantised ONNX, which onnxruntime runs and which imports again."""

import numpy as np
import onnx
import pytest

import netbuilder.onnx
import workspace
from netbuilder.onnx import backend
from tests.conformance import check_operators
from tests.conformance import int8_scenarios as scenarios
from tests.support.exporting import feed, kinds, run, session


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_onnxruntime_gives_caffe2s_codes(name, tmp_path):
    for seed in scenarios.SEEDS[:2]:
        case, y = scenarios.built(name, seed)
        feed(case.feeds)
        netbuilder.onnx.export(case.net, tmp_path / "model.onnx", list(case.feeds), y, init_net=case.init)
        found = run(session(tmp_path / "model.onnx"), case.feeds)[y]
        if found.dtype == np.uint8:
            scenarios.check_as_recorded(name, seed, found)
        else:  # as for any other export of floats
            check_operators.compare(y, case.run(y)[0], found)


def test_weights_in_the_workspace_stay_bytes_through_export_import_and_export(tmp_path):
    case, y = scenarios.built("mobile_block", 0)
    wanted, paths = case.run(y).data, [tmp_path / "first.onnx", tmp_path / "second.onnx"]
    netbuilder.onnx.export(case.net, paths[0], outputs=y)
    init, net = backend.onnx_graph_to_caffe2_net(onnx.load(paths[0]))
    workspace.ResetWorkspace()
    netbuilder.onnx.export(net, paths[1], case.feeds, init_net=init)
    for model in map(onnx.load, paths):
        assert (kinds(model).count("QLinearConv"), kinds(model).count("MatMulInteger")) == (3, 1)
        assert all(x.data_type == x.UINT8 for x in model.graph.initializer if len(x.dims) > 1)
        twice = {name: np.concatenate([x, x]) for name, x in case.feeds.items()}
        for found in run(session(model), twice)[y], backend.prepare(model).run(twice)[0]:
            assert np.abs(found.astype(int) - np.concatenate([wanted, wanted])).max() <= 1
