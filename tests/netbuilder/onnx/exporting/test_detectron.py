import numpy as np
import pytest

from operators import catalogue
from operators.proto.caffe2_pb2 import NetDef
from tests.support.exporting import assert_same_as_net, exported, session
from tests.support.vision_samples import DETECTRON


@pytest.mark.parametrize(
    "sample",
    DETECTRON,
    ids=lambda sample: sample.kind,
)
def test_detectrons_operators(sample):
    op, inputs = sample.operator(), sample.feeds(np.float32)
    outputs = op.output[: catalogue()[op.type].results]
    net = NetDef(op=[op], external_output=outputs)
    running = session(exported(net, inputs))
    doubled = inputs | {name: np.concatenate([inputs[name]] * 2) for name in sample.batched}
    for batch in inputs, doubled:
        assert list(assert_same_as_net(running, net, batch)) == outputs
