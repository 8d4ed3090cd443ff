import pytest

import brew
from netbuilder import core, model_helper
from tests.support.summary import wiring


def classifier(is_test=True):
    model = model_helper.ModelHelper("classifier")
    model.ConstantFill([], "offset", shape=[2], value=1.0)
    model.Split("record", ["data", "label"])
    model.StopGradient("data", "data")
    brew.dropout(model, brew.fc(model, "data", "h", 2, 2), "d", is_test=is_test)
    model.LabelCrossEntropy(["d", "label"], "loss")
    model.Add(["d", "offset"], "scores", broadcast=1)
    model.AddGradientOperators(["loss"])
    return model.net.Proto()


def test_keeps_what_lies_between_inputs_and_outputs():
    source, renames = classifier(), {"data": "in", "scores": "out"}
    before = source.SerializeToString()
    net, parameters = model_helper.ExtractPredictorNet(source, ["data"], ["scores"], core.DeviceOption(1, 2), renames)
    assert wiring(net) == [
        "ConstantFill -> offset",
        "FC in h_w h_b -> h",
        "Dropout h -> d _d_mask",
        "Add d offset -> out",
    ]
    assert (net.external_inputs, net.external_outputs, parameters) == (["in", "h_w", "h_b"], ["out"], ["h_w", "h_b"])
    assert {op.device_option.device_id for op in net.Proto().op} == {2}
    assert source.SerializeToString() == before


@pytest.mark.parametrize(
    ("inputs", "outputs", "disabled", "message"),
    [
        (["data"], ["score"], None, "Did you mean 'scores'"),
        (["nothing"], ["scores"], None, "reads any of"),
        (["data"], ["loss"], None, "'loss' cannot be computed"),
        (["data"], ["scores"], ["h_b"], "'scores' cannot be computed"),
    ],
)
def test_outputs_that_cannot_be_had(inputs, outputs, disabled, message):
    with pytest.raises(RuntimeError, match=message):
        model_helper.ExtractPredictorNet(classifier(), inputs, outputs, disabled_inputs=disabled)


def test_a_training_net_is_refused():
    with pytest.raises(RuntimeError, match="Dropout -> 'd' has is_test=0"):
        model_helper.ExtractPredictorNet(classifier(is_test=False), ["data"], ["scores"])
