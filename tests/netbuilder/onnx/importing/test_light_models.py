import pytest

from tests.netbuilder.onnx.importing import light_models


@pytest.mark.parametrize("name", ["squeezenet", "shufflenet", "inception_v1", "inception_v2", "densenet121"])
def test_agrees_with_onnxruntime(name):
    assert light_models.largest_error(name) < light_models.TOLERANCE
